/* SPDX-License-Identifier: MIT */
/* perfjoule serve: the plugin's work, without collectd. */
#include "base/sql.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/live.h"
#include "config/address.h"
#include "inspect/inspect.h"

#include <math.h>
#include <netdb.h>

#define DEFAULT_INTERVAL_S 10 /* as collectd's */
#define STATE_DIRECTORY "/var/lib/perfjoule"

/* The first sweep comes early, so that there is soon something to scrape. */
#define FIRST_SWEEP_S 1

enum {
    INTERVAL,
    HOSTNAME
};

static void log_line(void *call, enum pj_level level, const char *line)
{
    static const char *const names[] = {
        [PJ_ERROR] = "error", [PJ_WARNING] = "warning", [PJ_INFO] = "info", [PJ_DEBUG] = "debug"};

    if (level < PJ_DEBUG || ((const struct pj_call *)call)->debug)
        fprintf(stderr, "[%s] perfjoule: %s\n", names[level], line);
}

/* The full name, which is collectd's default too. So a ledger that moves from one to the other
 * stays one host's, and `bill` can tell if both have metered the host at once. */
static const char *find_host_name(void)
{
    static char name[NI_MAXHOST];
    struct addrinfo *found;

    gethostname(name, sizeof name);
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_flags = AI_CANONNAME}, &found) == 0) {
        pj_format(name, sizeof name, "%s", found->ai_canonname);
        freeaddrinfo(found);
    }
    return name;
}

/* The unit and the chart make the directory. A run by hand leaves no file behind without it. */
static int fill_in_defaults(struct pj_options *options, struct pj_error *error)
{
    bool has_directory = access(STATE_DIRECTORY, W_OK) == 0;

    if (!options->listen && pj_format_new(&options->listen, PJ_DEFAULT_LISTEN) < 0)
        return PJ_NO_MEMORY(error);
    if (!options->state_file && has_directory &&
        pj_format_new(&options->state_file, STATE_DIRECTORY "/perfjoule.state") < 0)
        return PJ_NO_MEMORY(error);
    return pj_options_keep_ledger(options) ? pj_sql_check_build(error) : 0;
}

static void serve(struct pj_live *live, double interval_s)
{
    uint64_t swept_ns = pj_now_ns();

    pj_diagnosis_log(live->monitor);
    live->due_ns = swept_ns + (uint64_t)(fmin(interval_s, FIRST_SWEEP_S) * 1e9);
    while (pj_live_next(live, -1) == PJ_LIVE_SWEPT)
        swept_ns = pj_now_ns();

    /* The ledger gets the joules up to the stop. */
    pj_sleep_ns(pj_ns_until(swept_ns + PJ_MIN_SWEEP_NS));
    pj_monitor_wind_up(live->monitor);
    pj_monitor_sweep(live->monitor);
}

static int run(struct pj_call *call)
{
    struct pj_options *options = &call->options;
    const struct pj_log log = {log_line, call};
    struct pj_error error;
    struct pj_live live;

    options->is_daemon = true;
    options->host_name = call->flags[HOSTNAME] ?: find_host_name();
    options->interval_s = DEFAULT_INTERVAL_S;
    if (!*options->host_name)
        return pj_usage_error(call, "give this host's name for the ledger with --hostname NAME");
    if (!pj_flag_number(call, INTERVAL, PJ_MIN_INTERVAL_S, PJ_MAX_INTERVAL_S, &options->interval_s))
        return PJ_EXIT_USAGE;
    if (fill_in_defaults(options, &error) < 0) {
        pj_log(&log, PJ_ERROR, "%s", error.text);
        return 1;
    }

    /* Any user can take the port first, and that must not stop the ledger. */
    bool has_started = pj_live_open(&live, options, &log, options->interval_s) &&
                       (pj_options_keep_ledger(options) || pj_monitor_flush(live.monitor) == 0);
    if (has_started)
        serve(&live, options->interval_s);
    else
        pj_log(&log, PJ_ERROR, "cannot start");
    pj_live_close(&live);
    return has_started ? 0 : 1;
}

const struct pj_command pj_serve_command = {
    .name = "serve",
    .operands = "",
    .summary = "Run without collectd: serve /metrics for Prometheus, and keep the ledger",
    .examples = "  sudo perfjoule serve\n"
                "  sudo perfjoule serve --group-by team --ledger /var/lib/perfjoule/perfjoule.db\n",
    .flags =
        {
            [INTERVAL] = {"interval", "SECONDS", "between two sweeps (10)"},
            [HOSTNAME] = {"hostname", "NAME",
                          "this host's name in the ledger, if not its full name"},
        },
    .run = run,
};
