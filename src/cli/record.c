/* SPDX-License-Identifier: MIT */
/* perfjoule record: this host's sweeps, into a file. */
#include "base/text.h"
#include "cli/flags.h"
#include "cli/live.h"
#include "output/print.h"

#include <string.h>

enum {
    OUTPUT,
    COUNT,
    INTERVAL
};

/* Returns the number of sweeps, or -1 once the recording has failed. */
static int record(struct pj_live *live, int count)
{
    for (int n_sweeps = 0; pj_monitor_flush(live->monitor) == 0; n_sweeps++) {
        if (n_sweeps == count || pj_live_next(live, -1) == PJ_LIVE_ENDED)
            return n_sweeps;
    }
    return -1;
}

static int run(struct pj_call *call)
{
    const char *path = call->flags[OUTPUT] ?: call->options.record;
    double interval_s = 1;
    int count = INT_MAX;
    struct pj_live live;

    if (!pj_flag_count(call, COUNT, &count) ||
        !pj_flag_number(call, INTERVAL, PJ_MIN_INTERVAL_S, PJ_MAX_INTERVAL_S, &interval_s))
        return PJ_EXIT_USAGE;
    if (!path || !*path)
        return pj_usage_error(call, "give the file to record to with --output FILE");
    if (strcmp(path, "-") == 0)
        path = "/dev/stdout";
    if (pj_format_new(&call->options.record, "%s", path) < 0)
        return 1;

    int n_sweeps = -1;
    if (pj_live_open(&live, &call->options, &call->log, interval_s))
        n_sweeps = record(&live, count);
    pj_live_close(&live);
    if (n_sweeps < 0)
        return 1;

    if (call->json)
        pj_print_json(stderr, json_pack("{si}", "sweeps", n_sweeps));
    else if (isatty(STDERR_FILENO))
        fprintf(stderr, "Recorded %d sweep%s.\n", n_sweeps, n_sweeps == 1 ? "" : "s");
    return 0;
}

const struct pj_command pj_record_command = {
    .name = "record",
    .operands = "--output FILE",
    .summary = "Record this host's sweeps, to replay or explain them later and elsewhere",
    .examples = "  sudo perfjoule record --output host.jsonl --count 60\n"
                "  sudo perfjoule record --output host.jsonl --interval 10 --idle-watts 40\n",
    .flags =
        {
            [OUTPUT] = {"output", "FILE", "the recording; one that exists is appended to"},
            [COUNT] = {"count", "N", "stop after N sweeps, and not at Ctrl-C"},
            [INTERVAL] = {"interval", "SECONDS", "between two sweeps (1)"},
        },
    .run = run,
};
