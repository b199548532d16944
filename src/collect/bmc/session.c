/* SPDX-License-Identifier: MIT */
#include "collect/bmc/session.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/name.h"
#include "base/text.h"

#include <string.h>

#define TIMEOUT_NS (30 * PJ_SECOND)
#define MAX_BODY_BYTES (1 << 20)
#define MAX_PASSWORD_BYTES 1024
#define MAX_REDIRECTS 3

/* A busy BMC may refuse a good password. One that has worked gets one more try, this much later. */
#define SECOND_TRY_NS (600 * PJ_SECOND)

static int fail_as_refused(struct pj_bmc_query *query)
{
    if (!query->redfish.user[0])
        return PJ_FAIL(&query->error, -EACCES,
                       "it requires a login. Set RedfishUser and RedfishPasswordFile");
    return PJ_FAIL(
        &query->error, -EACCES,
        "it refuses the account. So as not to lock that, this password is not tried "
        "again%s. Check RedfishUser and its role, and correct %.200s, which is read again",
        query->redfish.refused_until_ns == UINT64_MAX ? "" : " but once, in ten minutes",
        query->redfish.password_file);
}

static int read_password(struct pj_session *session)
{
    struct pj_bmc_query *query = session->query;
    const char *path = query->redfish.password_file;

    int err = pj_file_read_whole(path, MAX_PASSWORD_BYTES, &session->secret);

    /* The path is not shown: it may be a password that was given in its place. */
    if (err < 0)
        return PJ_FAIL(&query->error, -EACCES,
                       "cannot read the file that RedfishPasswordFile names: %s. It must be a "
                       "small file with the password in it",
                       pj_strerror(err));

    session->password = pj_trim_file(session->secret);
    if (!*session->password || strpbrk(session->password, "\r\n\xfe\xff"))
        return PJ_FAIL(&query->error, -EACCES,
                       "%.200s must hold the password on one line, in UTF-8, and nothing else",
                       path);
    return 0;
}

int pj_session_open(struct pj_session *session)
{
    struct pj_redfish *redfish = &session->query->redfish;

    int err = redfish->user[0] ? read_password(session) : 0;
    if (err < 0)
        return err;

    uint32_t hash = pj_hash(PJ_HASH_START, session->password ?: "");
    if (hash != redfish->password_hash) {
        redfish->password_hash = hash;
        redfish->has_worked = false;
        redfish->refused_until_ns = 0;
    }
    return pj_now_ns() < redfish->refused_until_ns ? fail_as_refused(session->query) : 0;
}

void pj_session_close(struct pj_session *session)
{
    if (session->secret)
        explicit_bzero(session->secret, strlen(session->secret));
    free(session->secret);
}

/* The path in a link, or NULL if it leads to another host. */
static const char *path_in(const struct pj_redfish *redfish, const char *link)
{
    size_t length = strlen(redfish->origin);

    if (strncasecmp(link, redfish->origin, length) == 0)
        link = pj_skip_prefix(link + length, ":443") ?: link + length;
    return link[0] == '/' && link[1] != '/' ? link : NULL;
}

struct body {
    char *text;
    size_t length, capacity;
};

static int take_bytes(void *context, const char *bytes, size_t length)
{
    struct body *body = context;

    if (body->length + length > MAX_BODY_BYTES)
        return -EFBIG;
    if (PJ_RESERVE(body->text, body->capacity, body->length + length + 1) < 0)
        return -ENOMEM;
    memcpy(body->text + body->length, bytes, length);
    body->length += length;
    return 0;
}

/* Returns 0 for any HTTP status, and sets `*out` only for a 200. */
static int request(const struct pj_session *session, const char *path,
                   struct pj_http_answer *answer, json_t **out)
{
    struct pj_bmc_query *query = session->query;
    const struct pj_redfish *redfish = &query->redfish;
    struct body body = {0};
    char url[PJ_URL_SIZE];
    struct pj_error why = {""};

    pj_format(url, sizeof url, "%s%.*s", redfish->origin, (int)strcspn(path, "#"), path);

    int err = pj_http_get(
        &(struct pj_http_request){.url = url,
                                  .accept = "application/json",
                                  .ca_file = redfish->ca_file[0] ? redfish->ca_file : NULL,
                                  .user = session->password ? redfish->user : NULL,
                                  .password = session->password,
                                  .is_insecure = redfish->is_insecure,
                                  .timeout_ns = TIMEOUT_NS,
                                  .is_slow = true,
                                  .stop_fd = query->stop_fd,
                                  .take = take_bytes,
                                  .context = &body},
        answer, &why);
    if (err == 0 && answer->status == 200)
        err = pj_json_parse(body.text ? pj_trim_file(body.text) : "", JSON_DECODE_INT_AS_REAL,
                            PJ_SMALL_TREE_BYTES, out);
    free(body.text);

    if (err == -EKEYREJECTED)
        return PJ_FAIL(&query->error, err,
                       "%.300s. Set RedfishCAFile to its certificate, and RedfishURL to a name in "
                       "that; or else RedfishInsecure true",
                       why.text);
    if (err == -EINVAL || err == -EFBIG)
        return PJ_FAIL(&query->error, err,
                       "its answer is not JSON of up to 1 MiB. Check that RedfishURL is a BMC's");
    if (err < 0)
        return PJ_FAIL(&query->error, err, "%.300s. Check RedfishURL, and the BMC's health",
                       why.text[0] ? why.text : pj_strerror(err));
    return 0;
}

static bool leads_to_login(const struct pj_http_answer *answer)
{
    return answer->status / 100 == 3 && strcasestr(answer->location, "login");
}

static int explain_status(const struct pj_session *session, const struct pj_http_answer *answer)
{
    struct pj_bmc_query *query = session->query;
    struct pj_redfish *redfish = &query->redfish;
    long status = answer->status;

    if (status == 401 || (status == 403 && !session->is_let_in) || leads_to_login(answer)) {
        redfish->refused_until_ns = redfish->has_worked ? pj_now_ns() + SECOND_TRY_NS : UINT64_MAX;
        redfish->has_worked = false;
        return fail_as_refused(query);
    }

    int err = status == 429 || status == 503 ? -EBUSY : -EREMOTEIO;
    query->retry_after_ns = answer->retry_after_ns;
    return PJ_FAIL(&query->error, status == 404 ? -ENOENT : err,
                   "it answers with status %ld. Check RedfishURL, and the BMC's health", status);
}

/* What the BMC says is never logged, since it could repeat the password. */
int pj_session_get(struct pj_session *session, const char *link, json_t **out)
{
    struct pj_bmc_query *query = session->query;
    struct pj_http_answer answer;
    char next[PJ_URL_SIZE];

    pj_format(next, sizeof next, "%s", link);
    for (int i = 0; i <= MAX_REDIRECTS; i++) {
        const char *path = path_in(&query->redfish, pj_trim(next));
        if (!path)
            return PJ_FAIL(&query->error, -EXDEV,
                           "it links or redirects to another host, which is never followed. Set "
                           "RedfishURL to the name that the BMC gives itself");

        int err = request(session, path, &answer, out);
        session->is_let_in |= *out && strcmp(link, PJ_REDFISH_ROOT) != 0;
        if (err < 0 || answer.status == 200)
            return err;
        if (answer.status / 100 != 3 || !answer.location[0] || leads_to_login(&answer))
            break;
        memcpy(next, answer.location, sizeof next);
    }
    return explain_status(session, &answer);
}
