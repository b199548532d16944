/* SPDX-License-Identifier: MIT */
#include "endpoint/server.h"

#include "pj_config.h"

#ifdef HAVE_MICROHTTPD

#include "base/cleanup.h"
#include "base/text.h"
#include "base/thread.h"
#include "config/address.h"

#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* A connection carries one request, and is cut after this long however it is getting on. */
#define CONNECTION_NS (30 * PJ_SECOND)
#define MAX_CONNECTIONS 16

#define ACCEPT_PAUSE_NS (100 * PJ_MILLISECOND)

/* libmicrohttpd keeps a connection's request, and each piece of the answer, in this much. */
#define CONNECTION_BYTES ((size_t)64 << 10)

struct pj_server {
    uint64_t patience_ns;
    struct MHD_Daemon *daemon;
    pthread_t thread;
    int listen_fd, stop_fd;

    /* It is only ever held for a few assignments, and guards these two. */
    pthread_mutex_t lock;
    struct pj_page *page;
    struct pj_scrapers scrapers;

    /* A deadline of 0 marks a free place. */
    struct connection {
        int fd;
        uint64_t deadline_ns;
    } connections[MAX_CONNECTIONS];
};

struct scrape {
    uint32_t scraper;
    struct pj_page *page;
    struct pj_page_reader reader;
};

void pj_server_publish(struct pj_server *server, struct pj_page *page)
{
    pthread_mutex_lock(&server->lock);
    struct pj_page *previous = server->page;
    server->page = page;
    pthread_mutex_unlock(&server->lock);

    pj_page_unref(previous);
}

uint64_t pj_server_done_ns(struct pj_server *server, uint64_t now_ns)
{
    pthread_mutex_lock(&server->lock);
    uint64_t done_ns = pj_scrapers_done_ns(&server->scrapers, now_ns);
    pthread_mutex_unlock(&server->lock);
    return done_ns;
}

static bool is_sweeping(struct pj_server *server)
{
    pthread_mutex_lock(&server->lock);
    uint64_t swept_ns = server->page->time_ns;
    pthread_mutex_unlock(&server->lock);
    return pj_now_ns() < swept_ns + server->patience_ns;
}

/* A scraper is known by its address and its program. */
static uint32_t identify(struct MHD_Connection *connection)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    const char *agent =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_USER_AGENT);
    char host[NI_MAXHOST] = "";

    getnameinfo(peer, sizeof(union pj_address), host, sizeof host, NULL, 0, NI_NUMERICHOST);
    return pj_hash(pj_hash(PJ_HASH_START, host), agent ?: "");
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
                               struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;

    bool is_queued =
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                "text/plain; version=0.0.4; charset=utf-8") == MHD_YES &&
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close") == MHD_YES &&
        MHD_queue_response(connection, status, response) == MHD_YES;
    MHD_destroy_response(response);
    return is_queued ? MHD_YES : MHD_NO;
}

static enum MHD_Result say(struct MHD_Connection *connection, unsigned status, const char *text)
{
    return respond(
        connection, status,
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT));
}

static ssize_t read_page(void *reader, uint64_t position, char *buffer, size_t size)
{
    return (ssize_t)pj_page_read(reader, buffer, size) ?: MHD_CONTENT_READER_END_OF_STREAM;
}

static enum MHD_Result begin_scrape(struct pj_server *server, struct MHD_Connection *connection,
                                    void **request)
{
    struct scrape *scrape = malloc(sizeof *scrape);
    if (!scrape)
        return MHD_NO;

    *request = scrape;
    scrape->scraper = identify(connection);

    pthread_mutex_lock(&server->lock);
    scrape->page = pj_page_ref(server->page);
    struct pj_seen seen =
        pj_scrapers_find(&server->scrapers, scrape->scraper, scrape->page->time_ns);
    pthread_mutex_unlock(&server->lock);

    pj_page_begin(&scrape->reader, scrape->page, seen);
    return respond(connection, MHD_HTTP_OK,
                   MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, CONNECTION_BYTES, read_page,
                                                     &scrape->reader, NULL));
}

/* It answers as soon as it has the headers, so no request's body is ever read. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **request)
{
    bool is_get = strcmp(method, MHD_HTTP_METHOD_GET) == 0;
    bool is_metrics = strcmp(path, "/metrics") == 0;

    if (!is_metrics && strcmp(path, "/healthz") != 0)
        return say(connection, MHD_HTTP_NOT_FOUND, "perfjoule serves /metrics and /healthz\n");
    if (!is_get && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return say(connection, MHD_HTTP_NOT_IMPLEMENTED, "only GET and HEAD are served\n");

    /* Counters that stand still would read as a host at rest. */
    if (!is_sweeping(server))
        return say(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "sweeps have stopped: see the log\n");
    if (is_metrics && is_get)
        return begin_scrape(server, connection, request);
    return say(connection, MHD_HTTP_OK, "ok\n");
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **request,
                           enum MHD_RequestTerminationCode why)
{
    PJ_AUTO_FREE struct scrape *scrape = PJ_TAKE(*request);
    struct pj_server *server = context;

    if (!scrape)
        return;
    if (why == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
        pthread_mutex_lock(&server->lock);
        pj_scrapers_note(&server->scrapers, scrape->scraper, scrape->page->time_ns);
        pthread_mutex_unlock(&server->lock);
    }
    pj_page_unref(scrape->page);
}

/* libmicrohttpd then finds it ended, and closes it. */
static void cut(struct connection *connection)
{
    if (connection->deadline_ns > 0)
        shutdown(connection->fd, SHUT_RDWR);
    connection->deadline_ns = 0;
}

/* If no place is free, the oldest connection gives way, so idle ones cannot keep a scraper out. */
static void on_connection(void *context, struct MHD_Connection *connection, void **unused,
                          enum MHD_ConnectionNotificationCode change)
{
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct pj_server *server = context;
    struct connection *oldest = server->connections;

    for (struct connection *c = oldest; c < server->connections + MAX_CONNECTIONS; c++) {
        if (c->fd == fd)
            c->deadline_ns = 0;
        if (c->deadline_ns < oldest->deadline_ns)
            oldest = c;
    }
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        cut(oldest);
        *oldest = (struct connection){fd, pj_now_ns() + CONNECTION_NS};
    }
}

/* libmicrohttpd's own time-out is for silence, so a client that drips bytes would outlast it.
 * Returns the milliseconds until something is next due, or -1. */
static int cut_overdue(struct pj_server *server)
{
    MHD_UNSIGNED_LONG_LONG wait_ms = INT_MAX;

    MHD_get_timeout(server->daemon, &wait_ms);
    for (struct connection *c = server->connections; c < server->connections + MAX_CONNECTIONS;
         c++) {
        if (c->deadline_ns == 0)
            continue;

        uint64_t left_ns = pj_ns_until(c->deadline_ns);
        if (left_ns == 0)
            cut(c);
        wait_ms = MIN(wait_ms, left_ns / PJ_MILLISECOND + 1);
    }
    return wait_ms < INT_MAX ? (int)wait_ms : -1;
}

/* libmicrohttpd could listen itself, but it would not say why that failed, and it would spin while
 * there is no descriptor for a connection. */
static int open_socket(struct pj_server *server, const char *text)
{
    union pj_address address;
    int yes = 1;

    if (!pj_address_parse(text, &address))
        return -EINVAL;

    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    server->listen_fd = fd;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) < 0 ||
        bind(fd, &address.any, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return 0;
}

static void accept_one(struct pj_server *server)
{
    union pj_address peer;
    socklen_t length = sizeof peer;

    int fd = accept4(server->listen_fd, &peer.any, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0)
        MHD_add_connection(server->daemon, fd, &peer.any, length);
    else if (errno != EAGAIN && errno != ECONNABORTED)
        pj_sleep_ns(ACCEPT_PAUSE_NS); /* the connection is still waiting */
}

static void *serve(void *context)
{
    struct pj_server *server = context;
    int epoll_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    struct pollfd fds[] = {{.fd = server->stop_fd, .events = POLLIN},
                           {.fd = server->listen_fd, .events = POLLIN},
                           {.fd = epoll_fd, .events = POLLIN}};

    while (!fds[0].revents) {
        if (poll(fds, PJ_LENGTH(fds), cut_overdue(server)) > 0 && fds[1].revents)
            accept_one(server);
        MHD_run(server->daemon);
    }
    return NULL;
}

static void free_server(struct pj_server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    pj_page_unref(server->page);
    pj_close_cleanup(&server->listen_fd);
    pj_close_cleanup(&server->stop_fd);
    pthread_mutex_destroy(&server->lock);
    free(server);
}

PJ_DEFINE_CLEANUP(struct pj_server *, free_server)

static int start_serving(struct pj_server *server, const char *address)
{
    server->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (server->stop_fd < 0)
        return -errno;

    server->page = pj_page_new(pj_now_ns(), 0, 0);
    if (!server->page)
        return -ENOMEM;

    int err = open_socket(server, address);
    if (err < 0)
        return err;

    /* Its own limit leaves room for connections that have been cut and are not yet closed. */
    /* clang-format off */
    server->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
        on_request, server,
        MHD_OPTION_CONNECTION_LIMIT, 2U * MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon)
        return -ENOMEM;
    return pj_thread_start(&server->thread, "perfjoule http", serve, server);
}

int pj_server_start(const char *address, uint64_t patience_ns, struct pj_server **out,
                    struct pj_error *error)
{
    PJ_AUTO(free_server) struct pj_server *server = calloc(1, sizeof *server);
    if (!server)
        return PJ_NO_MEMORY(error);

    server->patience_ns = patience_ns;
    server->listen_fd = -1;
    pthread_mutex_init(&server->lock, NULL);

    int err = start_serving(server, address);
    if (err == -EADDRINUSE)
        return PJ_FAIL(error, err,
                       "another program has that port. Stop it if it is a second perfjoule, or "
                       "else choose another port");
    if (err == -EADDRNOTAVAIL)
        return PJ_FAIL(error, err,
                       "this host has no such address. Choose one that `ip address` lists");
    if (err < 0)
        return PJ_FAIL(error, err, "%s", pj_strerror(err));

    *out = PJ_TAKE(server);
    return 0;
}

void pj_server_stop(struct pj_server *server)
{
    eventfd_write(server->stop_fd, 1);
    pthread_join(server->thread, NULL);
    free_server(server);
}

#else

int pj_server_start(const char *address, uint64_t patience_ns, struct pj_server **out,
                    struct pj_error *error)
{
    return PJ_FAIL(error, -ENOSYS,
                   "this perfjoule was built without libmicrohttpd. Install libmicrohttpd-dev "
                   "(Debian) or libmicrohttpd-devel (Fedora), and build it again");
}

/* No server ever starts, so these are never called. */
void pj_server_stop(struct pj_server *server)
{
}

void pj_server_publish(struct pj_server *server, struct pj_page *page)
{
}

uint64_t pj_server_done_ns(struct pj_server *server, uint64_t now_ns)
{
    return now_ns;
}

#endif
