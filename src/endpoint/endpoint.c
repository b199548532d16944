/* SPDX-License-Identifier: MIT */
#include "endpoint/endpoint.h"

#include "base/cleanup.h"
#include "endpoint/registry.h"
#include "endpoint/server.h"

#include <math.h>

/* The daemon counts as hung after so many intervals without a sweep, but never sooner than this. */
#define PATIENCE_INTERVALS 3
#define MIN_PATIENCE_S 30

struct endpoint {
    const struct pj_options *options;
    const struct pj_log *log;
    struct pj_registry *registry;
    struct pj_server *server; /* NULL until the address can be had */
    struct pj_fault deaf, short_of_memory, unscraped;
};

/* Metering goes on without a server, and each sweep tries again. */
static void start_server(struct endpoint *endpoint)
{
    const struct pj_options *options = endpoint->options;
    double patience_s = fmax(PATIENCE_INTERVALS * options->interval_s, MIN_PATIENCE_S);
    struct pj_error error;

    int err =
        pj_server_start(options->listen, (uint64_t)(patience_s * 1e9), &endpoint->server, &error);
    if (err < 0)
        pj_fault_raise(&endpoint->deaf, endpoint->log, "cannot listen on %s: %s", options->listen,
                       error.text);
    else
        pj_log(endpoint->log, PJ_INFO, "/metrics is served on %s", options->listen);
}

static void *open_endpoint(const struct pj_options *options, const struct pj_log *log)
{
    PJ_AUTO_FREE struct endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (!endpoint)
        return NULL;

    *endpoint =
        (struct endpoint){.options = options, .log = log, .registry = pj_registry_new(options)};
    if (!endpoint->registry)
        return NULL;

    start_server(endpoint);
    return PJ_TAKE(endpoint);
}

static void forget_what_is_scraped(struct endpoint *endpoint, uint64_t now_ns)
{
    if (pj_registry_forget(endpoint->registry, pj_server_done_ns(endpoint->server, now_ns)) > 0)
        pj_fault_raise(
            &endpoint->unscraped, endpoint->log,
            "more than MaxCgroups workloads have ended since /metrics was last scraped, "
            "so the earliest are left out of it. Scrape more often, or raise MaxCgroups");
    else
        pj_fault_clear(&endpoint->unscraped, endpoint->log,
                       "/metrics has every ended workload again");
}

static void take_results(void *self, const struct pj_allocation *allocation,
                         const struct pj_report *report)
{
    struct endpoint *endpoint = self;

    if (!endpoint->server)
        start_server(endpoint);
    if (!endpoint->server)
        return;

    int err = pj_registry_add(endpoint->registry, report, allocation->snapshot);
    forget_what_is_scraped(endpoint, report->end_ns);

    struct pj_page *page = pj_registry_make_page(endpoint->registry);
    if (page)
        pj_server_publish(endpoint->server, page);

    if (err < 0 || !page)
        pj_fault_raise(&endpoint->short_of_memory, endpoint->log,
                       "out of memory, so /metrics lacks some of the latest sweep");
    else
        pj_fault_clear(&endpoint->short_of_memory, endpoint->log, "/metrics is whole again");
}

static int flush(void *self)
{
    const struct endpoint *endpoint = self;

    return endpoint->server ? 0 : -ENOTCONN;
}

static void close_endpoint(void *self)
{
    struct endpoint *endpoint = self;

    if (endpoint->server)
        pj_server_stop(endpoint->server);
    pj_registry_free(endpoint->registry);
    free(endpoint);
}

const struct pj_sink_type pj_endpoint_sink = {
    .is_wanted = pj_options_listen,
    .open = open_endpoint,
    .take_results = take_results,
    .flush = flush,
    .close = close_endpoint,
};
