/* SPDX-License-Identifier: MIT */
#include "track/kubernetes/server.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/utsname.h>

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"
#define MAX_TOKEN_BYTES (64 << 10)

/* The kubelet too puts the host's name in lower case. */
static int find_node(const struct pj_options *options, struct pj_api_server *server,
                     struct pj_error *error)
{
    const char *name = options->kubernetes_node ?: getenv("NODE_NAME");
    struct utsname host;

    if ((!name || !*name) && uname(&host) == 0)
        name = host.nodename;
    if (!name || !pj_is_host_name(name))
        return PJ_FAIL(error, -EINVAL, "\"%.100s\" cannot be a node's name. Set KubernetesNode",
                       name ?: "");

    for (size_t i = 0; name[i]; i++)
        server->node[i] = (char)tolower(name[i]);
    return 0;
}

int pj_api_server_find(const struct pj_options *options, struct pj_api_server *server,
                       struct pj_error *error)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");

    *server = (struct pj_api_server){0};
    stpcpy(server->token_file, options->kubernetes_token_file ?: SERVICE_ACCOUNT "/token");
    stpcpy(server->ca_file, options->kubernetes_ca_file ?: SERVICE_ACCOUNT "/ca.crt");

    if (options->kubernetes_url)
        stpcpy(server->url, options->kubernetes_url);
    else if (host && *host)
        pj_format(server->url, sizeof server->url,
                  strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port ?: "443");
    else
        return PJ_FAIL(
            error, -ENOENT,
            "this is not a pod, so set KubernetesURL, KubernetesTokenFile and KubernetesCAFile");

    if (pj_skip_prefix(server->url, "http:"))
        server->token_file[0] = server->ca_file[0] = '\0';
    return find_node(options, server, error) ?: pj_http_init(error);
}

/* The kubelet replaces it about once an hour. `*token` points into `*text`. */
static int read_token(const char *path, char **text, const char **token, struct pj_error *error)
{
    int err = pj_file_read_whole(path, MAX_TOKEN_BYTES, text);
    if (err < 0)
        return PJ_FAIL(error, -EACCES,
                       "cannot read the token in %.200s: %s. Give the pod a service account, or "
                       "set KubernetesTokenFile",
                       path, pj_strerror(err));

    const char *end = *token = pj_trim_file(*text);
    while (*end > ' ' && *end <= '~')
        end++;
    if (*end || end == *token)
        return PJ_FAIL(error, -EACCES,
                       "%.200s must hold one token and nothing else. Check KubernetesTokenFile",
                       path);
    return 0;
}

static int explain_status(const struct pj_api_server *server, long status, struct pj_error *error)
{
    switch (status) {
    case 401:
        return PJ_FAIL(
            error, -EACCES,
            "it does not accept the token in %.200s (401). Renew it, or set KubernetesTokenFile",
            server->token_file[0] ? server->token_file : "no file");
    case 403:
        return PJ_FAIL(error, -EACCES,
                       "it forbids that (403). Let the account list and watch them, as "
                       "contrib/kubernetes/daemonset.yaml does");
    case 410: /* too old */
    case 504: /* too new, after a restore */
        return PJ_FAIL(error, -ESTALE, "it answers with status %ld. Check its health", status);
    default:
        return PJ_FAIL(error, -EIO,
                       "it answers with status %ld. Check its health, and KubernetesURL", status);
    }
}

int pj_api_server_get(const struct pj_api_server *server, struct pj_http_request request,
                      uint64_t *retry_after_ns, struct pj_error *error)
{
    PJ_AUTO_FREE char *token_text = NULL;
    struct pj_http_answer answer;
    struct pj_error why = {""};
    char url[PJ_URL_SIZE];

    if (server->token_file[0] &&
        read_token(server->token_file, &token_text, &request.token, error) < 0)
        return -EACCES;

    pj_format(url, sizeof url, "%s%s", server->url, request.url);
    request.url = url;
    request.ca_file = server->ca_file[0] ? server->ca_file : NULL;

    int err = pj_http_get(&request, &answer, &why);
    *retry_after_ns = answer.retry_after_ns;
    if (err == -EKEYREJECTED)
        return PJ_FAIL(error, err,
                       "%.300s. Set KubernetesCAFile to the cluster's authority, and KubernetesURL "
                       "to a name in its certificate",
                       why.text);
    if (err == -EIO)
        return PJ_FAIL(error, err, "%.300s. Check KubernetesURL, and the network's policies",
                       why.text);
    return err < 0 || answer.status == 200 ? err : explain_status(server, answer.status, error);
}
