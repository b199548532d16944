"""A real etcd and kube-apiserver on loopback, with RBAC on and the shipped manifests applied."""

import json
import os
import ssl
import subprocess
import urllib.error
import urllib.request

from . import CACHES, SOURCE, free_port, wait_for
from .outcomes import need_from_conda_forge

BINARIES = CACHES / "kubernetes/bin"
MANIFESTS = SOURCE / "contrib/kubernetes/daemonset.yaml"
CHART = SOURCE / "contrib/helm/perfjoule"
ACCOUNT = "system:serviceaccount:perfjoule:perfjoule"
SERVICE_ADDRESS = "10.96.0.1"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "users": [ACCOUNT]}, {"level": "None"}],
}


def make_certificate(directory, name, addresses=("127.0.0.1", SERVICE_ADDRESS)):
    """One that signs itself. Returns its file and its key's."""
    files = directory / f"{name}.crt", directory / f"{name}.key"
    names = ",".join(f"IP:{address}" for address in addresses)
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
        + ["-addext", f"subjectAltName={names}", "-out", files[0], "-keyout", files[1]],
        check=True,
        capture_output=True,
    )
    return files


class Cluster:
    def __init__(self, directory):
        need_from_conda_forge("kubernetes")
        self.directory, self.processes = directory, {}
        self.port, self.etcd = free_port(), f"http://127.0.0.1:{free_port()}"
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca, self.key = make_certificate(directory, "server")
        self.tls = ssl.create_default_context(cafile=self.ca)
        self.admin_token = os.urandom(16).hex()
        (directory / "tokens").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        (directory / "audit-policy").write_text(json.dumps(AUDIT_POLICY))
        self.kubeconfig = self.write_kubeconfig(directory / "kubeconfig", self.url)

    def write_kubeconfig(self, path, url):
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "it", "cluster": {"server": url, "certificate-authority": str(self.ca)}}],
            "users": [{"name": "it", "user": {"token": self.admin_token}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }
        path.write_text(json.dumps(config))
        path.chmod(0o600)
        return path

    def spawn(self, program, **flags):
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        with (self.directory / f"{program}.log").open("ab") as log:
            self.processes[program] = subprocess.Popen([BINARIES / program, *words], stdout=log, stderr=log)

    def start(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self.spawn(
            "etcd",
            data_dir=self.directory / "etcd",
            unsafe_no_fsync="true",
            listen_client_urls=self.etcd,
            advertise_client_urls=self.etcd,
            listen_peer_urls=peer,
        )
        self.start_server()
        self.kubectl("apply", "-f", MANIFESTS)

    def start_server(self):
        self.spawn(
            "kube-apiserver",
            etcd_servers=self.etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range=f"{SERVICE_ADDRESS}/24",
            tls_cert_file=self.ca,
            tls_private_key_file=self.key,
            token_auth_file=self.directory / "tokens",
            authorization_mode="RBAC",
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=self.key,
            service_account_signing_key_file=self.key,
            audit_policy_file=self.directory / "audit-policy",
            audit_log_path=self.directory / "audit",
        )
        wait_for(self.is_ready, lambda: (self.directory / "kube-apiserver.log").read_text()[-3000:], 120, step=0.2)

    def is_ready(self):
        try:
            return self.call("GET", "/api/v1/namespaces/default") and self.request("GET", "/readyz")
        except urllib.error.URLError:
            return False

    def kill(self, program):
        process = self.processes.pop(program)
        process.kill()
        process.wait()

    def close(self):
        for program in list(self.processes):
            self.kill(program)

    def request(self, method, path, body=None):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self.admin_token}", "Content-Type": f"application/{kind}"}
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), headers, method=method)
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        )
        with opener.open(request, timeout=30) as answer:
            return answer.read()

    def call(self, method, path, body=None):
        return json.loads(self.request(method, path, body))

    def kubectl(self, *words, input=None):
        command = [BINARIES / "kubectl", "--kubeconfig", self.kubeconfig, "--cache-dir", self.directory, *words]
        result = subprocess.run(command, input=input, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def helm(self, *words):
        env = {"HOME": self.directory, "KUBECONFIG": self.kubeconfig}
        return subprocess.check_output([BINARIES / "helm", *words], env=env, stderr=subprocess.STDOUT, text=True)

    def install_chart(self, name, values):
        """In a namespace of the same name."""
        (self.directory / "values.json").write_text(json.dumps(values))
        flags = ["-n", name, "--create-namespace", "--reset-values", "-f", self.directory / "values.json"]
        self.helm("upgrade", "--install", name, CHART, *flags)

    def token(self, account="perfjoule", space="perfjoule"):
        path = f"/api/v1/namespaces/{space}/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {}})["status"]["token"]

    def namespace(self, name, **labels):
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        if "kube-controller-manager" not in self.processes:
            self.call("POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})

    def requests_of_the_plugin(self):
        events = map(json.loads, (self.directory / "audit").read_text().splitlines())
        return [event for event in events if event["stage"] == "RequestReceived"]
