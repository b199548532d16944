/* SPDX-License-Identifier: MIT */
#include "base/http.h"

#include "pj_config.h"

#ifdef HAVE_LIBCURL

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#include <curl/curl.h>
#include <string.h>

#define FIRST_ANSWER_S 15
#define KEEPALIVE_S 30L
#define TICK_MS 1000

PJ_DEFINE_CLEANUP(CURL *, curl_easy_cleanup)
PJ_DEFINE_CLEANUP(CURLM *, curl_multi_cleanup)
PJ_DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)

struct transfer {
    const struct pj_http_request *request;
    struct pj_http_answer *answer;
    CURL *easy;
    int err;
    char why[CURL_ERROR_SIZE];
};

/* It is never undone, because other plugins may use the library too. */
int pj_http_init(struct pj_error *error)
{
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? 0 : PJ_NO_MEMORY(error);
}

/* Keeps the Location header. libcurl cannot tell it, because on_bytes() ends a redirect early. */
static size_t on_header(char *bytes, size_t one, size_t length, void *context)
{
    struct pj_http_answer *answer = context;
    size_t skipped = strlen("Location:");

    if (length > skipped && strncasecmp(bytes, "Location:", skipped) == 0)
        pj_format(answer->location, sizeof answer->location, "%.*s", (int)(length - skipped),
                  bytes + skipped);
    return length;
}

static bool is_granted(struct transfer *transfer)
{
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &transfer->answer->status);
    return transfer->answer->status == 200;
}

/* The body of a refusal is of no use, and need not end. */
static size_t on_bytes(char *bytes, size_t one, size_t length, void *context)
{
    struct transfer *transfer = context;

    if (!is_granted(transfer))
        return 0;
    transfer->err = transfer->request->take(transfer->request->context, bytes, length);
    return transfer->err < 0 ? 0 : length;
}

static bool set_up(struct transfer *transfer, const struct curl_slist *headers)
{
    const struct pj_http_request *request = transfer->request;
    CURL *easy = transfer->easy;

    if (request->token && strncasecmp(request->url, "https:", strlen("https:")) == 0 &&
        (curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) ||
         curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, request->token)))
        return false;
    if (request->user && (curl_easy_setopt(easy, CURLOPT_USERNAME, request->user) ||
                          curl_easy_setopt(easy, CURLOPT_PASSWORD, request->password)))
        return false;
    if (request->is_insecure) {
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (request->ca_file) {
        if (curl_easy_setopt(easy, CURLOPT_CAINFO, request->ca_file))
            return false;
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }

    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_S / 6);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(request->timeout_ns / PJ_MILLISECOND));
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->why);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer->answer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    return !curl_easy_setopt(easy, CURLOPT_URL, request->url) &&
           !curl_easy_setopt(easy, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
}

static int conclude(struct transfer *transfer, CURLcode code, struct pj_error *error)
{
    struct pj_http_answer *answer = transfer->answer;
    curl_off_t seconds = 0;

    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
    answer->retry_after_ns = seconds > 0 && seconds < INT32_MAX ? (uint64_t)seconds * PJ_SECOND : 0;
    if (code == CURLE_OK || transfer->err < 0 || (answer->status != 0 && answer->status != 200))
        return transfer->err;

    bool is_untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    return PJ_FAIL(error, is_untrusted ? -EKEYREJECTED : -EIO, "%s",
                   transfer->why[0] ? transfer->why : curl_easy_strerror(code));
}

/* Not curl_easy_perform(), which cannot be stopped at once. */
static int perform(struct transfer *transfer, CURLM *multi, struct pj_error *error)
{
    const struct pj_http_request *request = transfer->request;
    struct curl_waitfd stop = {.fd = request->stop_fd, .events = CURL_WAIT_POLLIN};
    uint64_t deadline_ns = pj_now_ns() + FIRST_ANSWER_S * PJ_SECOND;
    int n_running, n_queued;

    while (curl_multi_perform(multi, &n_running) == CURLM_OK) {
        const CURLMsg *done = curl_multi_info_read(multi, &n_queued);

        if (is_granted(transfer) && !done)
            transfer->err = request->take(request->context, "", 0);
        if (done || transfer->err < 0)
            return conclude(transfer, done ? done->data.result : CURLE_OK, error);
        if (transfer->answer->status == 0 && !request->is_slow && pj_now_ns() >= deadline_ns)
            return PJ_FAIL(error, -EIO, "no answer in %d s", FIRST_ANSWER_S);
        if (curl_multi_poll(multi, &stop, 1, TICK_MS, NULL) != CURLM_OK)
            break;
        if (stop.revents)
            return -ECANCELED;
    }
    return PJ_NO_MEMORY(error);
}

int pj_http_get(const struct pj_http_request *request, struct pj_http_answer *answer,
                struct pj_error *error)
{
    struct transfer transfer = {.request = request, .answer = answer};
    char accept[256];

    *answer = (struct pj_http_answer){0};
    pj_format(accept, sizeof accept, "Accept: %s", request->accept);

    PJ_AUTO(curl_slist_free_all) struct curl_slist *headers = curl_slist_append(NULL, accept);
    PJ_AUTO(curl_multi_cleanup) CURLM *multi = curl_multi_init();
    PJ_AUTO(curl_easy_cleanup) CURL *easy = transfer.easy = curl_easy_init();
    if (!headers || !multi || !easy || !set_up(&transfer, headers) ||
        curl_multi_add_handle(multi, easy) != CURLM_OK)
        return PJ_NO_MEMORY(error);

    int err = perform(&transfer, multi, error);
    curl_multi_remove_handle(multi, easy);
    return err;
}

#else

int pj_http_init(struct pj_error *error)
{
    return PJ_FAIL(
        error, -ENOSYS,
        "this perfjoule was built without libcurl. Install libcurl4-openssl-dev (Debian) or "
        "libcurl-devel (Fedora), and build it again");
}

int pj_http_get(const struct pj_http_request *request, struct pj_http_answer *answer,
                struct pj_error *error)
{
    return pj_http_init(error);
}

#endif
