/* SPDX-License-Identifier: MIT */
#include "cli/search.h"

#include "base/calendar.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/live.h"
#include "cli/recorded.h"

#include <math.h>
#include <string.h>

struct search {
    struct pj_search_visitor visitor;
    const char *name;
    int wanted_sweep; /* or 0 */
    uint64_t at_ns;   /* or 0 */

    int n_sweeps;
    uint64_t first_ns, last_ns; /* when the first and the latest of them ended */
    bool has_arrived;           /* at the sweep that is wanted */
    bool has_found;
    char nearest[PJ_NAME_SIZE];
    size_t distance;
};

/* People also type a name without its kind: "web" for "container_web". */
static void note_near_name(struct search *search, const char *name)
{
    struct pj_suggestion suggestion = {.typed = search->name};

    pj_suggestion_offer(&suggestion, name + (*name == '_'));
    for (const char *part = strchr(name + 1, '_'); part; part = strchr(part + 1, '_'))
        pj_suggestion_offer(&suggestion, part + 1);

    if (suggestion.best && (!search->nearest[0] || suggestion.distance < search->distance)) {
        memcpy(search->nearest, name, PJ_NAME_SIZE);
        search->distance = suggestion.distance;
    }
}

/* A workload comes before a pod or a namespace of the same name. */
static const struct pj_subject *find_subject(struct search *search,
                                             const struct pj_accounting *accounting)
{
    const struct pj_subject *subject = NULL, *found = NULL;

    while ((subject = pj_accounting_next_subject(accounting, subject))) {
        if (subject->scope >= PJ_N_CGROUP_SCOPES)
            continue;
        if (strcmp(subject->name, search->name) != 0) {
            if (!search->has_found)
                note_near_name(search, subject->name);
        } else if (!found || subject->scope < found->scope) {
            found = subject;
        }
    }
    return found;
}

static void visit(struct search *search, const struct pj_accounting *accounting)
{
    const struct pj_subject *subject = find_subject(search, accounting);

    if (!subject)
        return;
    search->visitor.visit(search->visitor.context, accounting, subject, search->n_sweeps);
    search->has_found = true;
}

static bool consider(void *context, const struct pj_accounting *accounting)
{
    const struct pj_snapshot *snapshot = pj_accounting_allocation(accounting)->snapshot;
    uint64_t elapsed_ns = pj_snapshot_elapsed_ns(snapshot);
    struct search *search = context;

    if (search->n_sweeps == 0)
        search->first_ns = snapshot->time_ns;
    search->last_ns = snapshot->time_ns;

    /* Times are given in whole seconds, so one means the sweep that ends in it or after it. */
    search->has_arrived = ++search->n_sweeps == search->wanted_sweep ||
                          (search->at_ns && search->at_ns <= snapshot->time_ns &&
                           snapshot->time_ns < search->at_ns + elapsed_ns + PJ_SECOND);
    if ((search->wanted_sweep || search->at_ns) && !search->has_arrived)
        return true;

    visit(search, accounting);
    return !search->has_arrived;
}

static bool read_time(const struct pj_call *call, uint64_t *time_ns)
{
    int64_t seconds;

    if (pj_time_parse(call->flags[PJ_AT_FLAG], &seconds) && seconds > 0) {
        *time_ns = (uint64_t)seconds * PJ_SECOND;
        return true;
    }
    pj_usage_error(call, "--at \"%s\" is not allowed: it takes a time such as 2026-03-01T14:05:30",
                   call->flags[PJ_AT_FLAG]);
    return false;
}

static bool sweep_now(const struct pj_call *call, double interval_s, struct search *search)
{
    double max_sweep_s = search->visitor.max_sweep_s;
    long n_sweeps = max_sweep_s > 0 ? lround(fmax(interval_s / max_sweep_s, 1)) : 1;
    struct pj_live live;

    bool has_swept = pj_live_open(&live, &call->options, &call->log, interval_s / (double)n_sweeps);
    if (has_swept)
        pj_monitor_wind_up(live.monitor);
    for (long i = 0; has_swept && i < n_sweeps; i++) {
        has_swept = pj_live_next(&live, -1) == PJ_LIVE_SWEPT;
        if (has_swept)
            visit(search, pj_monitor_accounting(live.monitor));
    }
    pj_live_close(&live);
    return has_swept;
}

static void refuse(const struct pj_call *call, const struct search *search)
{
    const char *where = "on this host";
    char first[PJ_TIME_SIZE], last[PJ_TIME_SIZE];

    if (call->flags[PJ_FROM_FLAG])
        where = search->has_arrived ? "in that sweep" : "in the recording";

    if (search->at_ns && !search->has_arrived && search->n_sweeps > 0)
        pj_log(&call->log, PJ_ERROR,
               "the recording has no such sweep: its first is at %s, and its last at %s. Choose "
               "another time, or leave --at out",
               pj_time_format((int64_t)(search->first_ns / PJ_SECOND), false, first),
               pj_time_format((int64_t)(search->last_ns / PJ_SECOND), false, last));
    else if ((search->wanted_sweep || search->at_ns) && !search->has_arrived)
        pj_log(&call->log, PJ_ERROR,
               "the recording has no such sweep among its %d. Choose another, or leave --sweep and "
               "--at out",
               search->n_sweeps);
    else if (search->nearest[0])
        pj_log(&call->log, PJ_ERROR,
               "no workload, pod or namespace is called \"%s\" %s. Did you mean %s?", search->name,
               where, search->nearest);
    else
        pj_log(&call->log, PJ_ERROR,
               "no workload, pod or namespace is called \"%s\" %s. `perfjoule %s` lists the names",
               search->name, where, call->flags[PJ_FROM_FLAG] ? "replay" : "cgroups");
}

int pj_search(const struct pj_call *call, struct pj_search_visitor visitor)
{
    struct search search = {.visitor = visitor, .name = call->operands[0]};
    const char *recording = call->flags[PJ_FROM_FLAG];
    bool names_sweep = call->flags[PJ_SWEEP_FLAG] || call->flags[PJ_AT_FLAG];
    double interval_s = visitor.interval_s;

    if (!pj_flag_count(call, PJ_SWEEP_FLAG, &search.wanted_sweep) ||
        !pj_flag_number(call, PJ_INTERVAL_FLAG, PJ_MIN_INTERVAL_S, PJ_MAX_INTERVAL_S,
                        &interval_s) ||
        (call->flags[PJ_AT_FLAG] && !read_time(call, &search.at_ns)))
        return PJ_EXIT_USAGE;
    if (!search.name)
        return pj_usage_error(call, "give the name of a workload, a pod or a namespace");
    if (call->flags[PJ_SWEEP_FLAG] && call->flags[PJ_AT_FLAG])
        return pj_usage_error(call, "give --sweep or --at, not both");
    if ((recording && call->flags[PJ_INTERVAL_FLAG]) || (!recording && names_sweep))
        return pj_usage_error(call, "--sweep and --at go with --from, and --interval without it");

    bool has_swept = recording ? pj_recorded_run(call, recording, consider, &search)
                               : sweep_now(call, interval_s, &search);
    if (has_swept && !search.has_found)
        refuse(call, &search);
    return has_swept && search.has_found ? 0 : 1;
}
