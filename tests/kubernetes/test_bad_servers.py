"""What no real API server can be made to do, from a stand-in."""

import http.server
import json
import ssl
import threading
import time

import pytest
from harness import FAULTY, PRELOAD, runtimes, wait_for
from harness.cluster import make_certificate
from harness.runtimes import container_id, pod_cgroup, pod_uid

POD = {"metadata": {"uid": pod_uid("api"), "namespace": "shop", "name": "api", "labels": {"team": "web"}}}


def listing(*pods):
    return json.dumps({"metadata": {"resourceVersion": "7"}, "items": pods}).encode()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((time.monotonic(), self.path, self.headers))
        try:
            (self.server.watch if "watch=true" in self.path else self.server.list)(self)
        except OSError:
            pass

    def answer(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def hang(self):
        self.server.is_over.wait()

    def log_message(self, *_):
        pass


def flood(handler):
    handler.answer(b'{"items": [{"a": "')
    while not handler.server.is_over.wait(0.01):
        handler.wfile.write(b"x" * 500_000)


def good_list(handler):
    handler.answer(listing(POD))


def good_watch(handler):
    handler.answer()
    handler.hang()


@pytest.fixture
def server(tmp_path):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.is_over, server.list, server.watch = [], threading.Event(), good_list, good_watch
    yield server
    server.is_over.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def start(server, collectd, cgroups, host_root, tmp_path):
    runtimes.containerd(host_root, container_id("app"), "shop", "api", "app")
    cgroups.make(pod_cgroup("api", container_id("app")))
    cgroups.start(pod_cgroup("api", container_id("app")), "spin", 120, 0.05)
    (tmp_path / "token").write_text("hunter2")
    certificate, key = make_certificate(tmp_path, "server")

    def start(scheme="https", **more):
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        return collectd(
            Engine="Groups",
            GroupBy=("team", "label:team"),
            LabelWait=1,
            Kubernetes=True,
            KubernetesURL=f"{scheme}://127.0.0.1:{server.server_port}/",
            KubernetesTokenFile=tmp_path / "token",
            KubernetesCAFile=certificate,
            KubernetesNode="node",
            **more,
        )

    return start


def busy_teams(daemon):
    last = daemon.wait(2)
    assert last["cgroup/k8s_shop_api_app/gauge-cpus"] > 0
    return {team for team in last.names("by_team") if last[f"by_team/{team}/gauge-cpus"] > 0}


@pytest.mark.parametrize(
    "answer, words",
    [
        (lambda h: h.answer(b"<html>Log in, hunter2</html>"), "not what Kubernetes gives"),
        (lambda h: h.answer(b'{"items": [{"metadata": 7}]'), "not what Kubernetes gives"),
        (lambda h: h.answer(b'{"metadata": {"resourceVersion": "1&x=\\r\\n"}}'), "not what Kubernetes gives"),
        (lambda h: h.answer(b'{"a":' * 100_000), "not what Kubernetes gives"),
        (lambda h: h.answer(), "not what Kubernetes gives"),
        (lambda h: h.answer(b"hunter2", 500), "status 500"),
        (lambda h: h.answer(status=302, Location="/elsewhere"), "status 302"),
        (lambda h: h.wfile.write(b"\0\xff not HTTP"), "Check KubernetesURL"),
        (Handler.hang, "no answer in 15 s"),
    ],
    ids=["html", "wrong types", "version", "nested", "empty", "error", "redirect", "not http", "silent"],
)
def test_a_bad_list_costs_only_labels_and_one_message(server, start, answer, words):
    server.list = answer
    daemon = start()
    daemon.until_logged(words)
    daemon.wait(5)
    assert busy_teams(daemon) == {"unassigned"}
    assert len(daemon.complaints()) == 1 and "hunter2" not in daemon.log
    assert all(path.startswith("/api/v1/pods?resourceVersion=0&") for _, path, _ in server.requests)


@pytest.mark.parametrize(
    "answer",
    [
        lambda h: h.answer(b'{"type": "ADDED", "object": []}\n'),
        lambda h: (h.answer(), time.sleep(2.2), h.wfile.write(b"rubbish")),
        lambda h: h.answer(),
        lambda h: h.answer(status=403),
    ],
    ids=["rubbish", "late rubbish", "ends at once", "forbidden"],
)
def test_after_a_bad_watch_known_pods_keep_their_labels_and_tries_grow_rarer(server, start, answer):
    server.watch = answer
    daemon = start()
    watches = wait_for(lambda: (seen := [t for t, url, _ in server.requests if "watch" in url])[2:] and seen, "tries")
    assert watches[1] - watches[0] >= 1 and watches[2] - watches[1] >= 2
    assert busy_teams(daemon) == {"web"} and len(daemon.messages("Kubernetes API")) == 1


def test_a_watch_resumes_where_it_ended_and_lists_again_only_when_it_must(server, start):
    def watch(handler):
        events = [("BOOKMARK", {"metadata": {"resourceVersion": "9"}}), ("ERROR", {"code": 410})]
        handler.answer()
        if len(server.requests) > 3:
            return handler.hang()
        time.sleep(1.2)
        handler.wfile.write(json.dumps(dict(zip(("type", "object"), events[len(server.requests) - 2]))).encode())

    server.watch = watch
    daemon = start()
    wait_for(lambda: len(server.requests) == 5, "a second list")
    assert [path.split("=")[1].split("&")[0] for _, path, _ in server.requests] == ["0", "7", "9", "0", "7"]
    assert not daemon.complaints()


@pytest.mark.parametrize("call", [1, 2], ids=["into the feed", "out of it"])
def test_a_change_of_label_is_not_lost_when_memory_for_its_copy_is_short(server, start, tmp_path, call):
    short = tmp_path / "short"
    moved = {"metadata": {**POD["metadata"], "labels": {"team": "db"}, "resourceVersion": "8"}}

    def watch(handler):
        handler.answer()
        wait_for(short.exists, "the shortage")
        handler.wfile.write(json.dumps({"type": "MODIFIED", "object": moved}).encode())
        handler.hang()

    server.watch = watch
    daemon = start(plugin_dir=FAULTY, env={"FAULT_AT": call, "FAULT_ONLY": "json_deep_copy", "FAULT_WHILE": short})
    wait_for(lambda: busy_teams(daemon) == {"web"}, "the first label")
    short.touch()
    daemon.until_logged("failing json_deep_copy")
    wait_for(lambda: busy_teams(daemon) == {"db"}, "the second label")


def test_a_request_to_slow_down_is_obeyed(server, start):
    server.list = lambda handler: handler.answer(status=429, Retry_After="4")
    start()
    wait_for(lambda: len(server.requests) > 1, "a second try")
    assert server.requests[1][0] - server.requests[0][0] >= 4


def test_an_endless_answer_takes_bounded_memory_and_does_not_delay_a_stop(server, start):
    server.list = flood
    daemon = start()
    daemon.wait(3)
    before = daemon.resident_kb()
    daemon.wait(8)
    assert busy_teams(daemon) == {"unassigned"}
    if not PRELOAD:  # a sanitizer keeps freed memory
        assert daemon.resident_kb() - before < 20_000
    daemon.stop()


@pytest.mark.parametrize("scheme, sent", [("https", "Bearer hunter2"), ("http", None)])
def test_the_token_goes_only_over_tls(server, start, scheme, sent):
    assert busy_teams(start(scheme)) == {"web"}
    assert {headers["Authorization"] for _, _, headers in server.requests} == {sent}


def test_outside_a_pod_it_says_what_to_set_and_counts_all_the_same(collectd, cgroups):
    cgroups.make("a")
    daemon = collectd(Kubernetes=True, env={"KUBERNETES_SERVICE_HOST": ""})
    assert daemon.last.names() == {"a"} and len(daemon.messages("warning.*set KubernetesURL")) == 1
