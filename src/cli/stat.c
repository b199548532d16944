/* SPDX-License-Identifier: MIT */
/* perfjoule stat: the counts, time and joules of one run. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/child.h"
#include "cli/flags.h"
#include "monitor/monitor.h"
#include "monitor/monitor_private.h"
#include "output/print.h"
#include "output/runs.h"

#include <math.h>
#include <sys/param.h>

enum {
    PID,
    CGROUP,
    DURATION,
    REPEAT,
    OUTPUT
};

#define POLL_NS (50 * PJ_MILLISECOND) /* for the end of a target that is not our child */

struct request {
    int pid, repeat;
    const char *cgroup;
    char *const *command; /* with a pid or a cgroup, it only says for how long */
    double duration_s;
};

static bool read_request(const struct pj_call *call, struct request *request)
{
    *request = (struct request){
        .repeat = 1,
        .cgroup = call->flags[CGROUP],
        .command = call->operands[0] ? call->operands : NULL,
        .duration_s = INFINITY,
    };
    if (!pj_flag_count(call, PID, &request->pid) ||
        !pj_flag_count(call, REPEAT, &request->repeat) ||
        !pj_flag_number(call, DURATION, 0.001, 1e9, &request->duration_s))
        return false;

    if (request->pid && request->cgroup)
        pj_usage_error(call, "give --pid or --cgroup, not both");
    else if (!request->pid && !request->cgroup && !request->command)
        pj_usage_error(call, "give a command, --pid or --cgroup");
    else if (request->command && call->flags[DURATION])
        pj_usage_error(call,
                       "give a command or --duration, not both: a command is counted to its end");
    else if (request->repeat > 1 && !request->command && !call->flags[DURATION])
        pj_usage_error(call, "--repeat needs a command or --duration");
    else
        return true;
    return false;
}

/* Narrows the options to one target, and to the figures that are printed. */
static int aim_options(const struct request *request, struct pj_options *options,
                       struct pj_error *error)
{
    options->target = request->cgroup ? PJ_ONE_CGROUP : PJ_ONE_PROCESS;
    options->depth = 0;
    options->max_cgroups = 1;
    options->report_by_cpu = options->report_by_socket = options->report_memory = false;
    options->report_io = options->report_pressure = options->report_throttling = false;

    /* A run is too short to learn from, so without a calibration the model has nothing to add. */
    if (!pj_options_given(options, "Attribution") && !(options->state_file && *options->state_file))
        options->attribution = PJ_BY_CPU_TIME;

    if (request->cgroup && pj_format_new(&options->cgroup_root, "%s", request->cgroup) < 0)
        return PJ_NO_MEMORY(error);
    if (request->cgroup && access(request->cgroup, F_OK) < 0 && errno == ENOENT)
        return PJ_FAIL(error, -ENOENT, "there is no cgroup %s: `perfjoule cgroups` lists them",
                       request->cgroup);
    return 0;
}

static void wait_for_end(const struct request *request, struct pj_monitor *monitor,
                         struct pj_child *child)
{
    uint64_t end_ns = pj_now_ns() + (uint64_t)(fmin(request->duration_s, 1e9) * 1e9), began_ns = 0;

    if (request->pid)
        pj_process_began(request->pid, &began_ns);

    while (request->command ? child->pid != 0 : !child->interrupted) {
        uint64_t due_ns = pj_monitor_attend(monitor), now_ns = pj_now_ns();

        if (!request->command)
            child->interrupted = request->cgroup ? access(request->cgroup, F_OK) < 0
                                                 : !pj_process_is_alive(request->pid, began_ns);
        if (now_ns >= end_ns || (!request->command && child->interrupted))
            return;

        due_ns = MIN(MIN(due_ns, end_ns), now_ns + POLL_NS);
        pj_child_wait(child, pj_ns_until(due_ns));
    }
}

/* A run is the time between two sweeps. */
static int run_once(const struct request *request, struct pj_monitor *monitor,
                    struct pj_child *child, struct pj_runs *runs, struct pj_error *error)
{
    int err = request->command ? pj_child_fork(child, request->command) : 0;
    if (err < 0)
        return PJ_FAIL(error, err, "cannot start the command: %s", pj_strerror(err));

    if (!request->cgroup)
        err = pj_stat_target_attach(&monitor->target, request->pid ?: child->pid, !request->pid,
                                    error);
    pj_monitor_sweep(monitor);
    if (request->command)
        pj_child_release(child, err < 0);
    if (err < 0)
        return err;

    wait_for_end(request, monitor, child);
    return pj_runs_add(runs, pj_monitor_sweep(monitor)) < 0 ? PJ_NO_MEMORY(error) : 0;
}

static void describe_method(const struct pj_monitor *monitor, struct pj_runs *runs)
{
    static const char *const engines[] = {
        [PJ_ENGINE_GROUPS] = "groups", [PJ_ENGINE_BPF] = "bpf", [PJ_ENGINE_CPU_STAT] = "cpustat"};
    const struct pj_plan *plan = monitor->counters.plan;
    const struct pj_allocation *allocation = pj_accounting_allocation(monitor->accounting);

    runs->user_only = plan->n_events > 0;
    for (size_t i = 0; i < plan->n_events; i++)
        runs->user_only &= plan->events[i].user_only;
    if (monitor->cgroups.engine)
        runs->engine = engines[pj_engine_status(monitor->cgroups.engine).kind];

    runs->method = monitor->target.host && monitor->machine.setup.cycles ? "cycles" : "CPU time";
    PJ_FOR_EACH_BOOK(book, allocation) {
        if (book->model_weight > 0)
            runs->method = "the power model";
    }
}

static void print_runs(const struct pj_call *call, const struct request *request,
                       const struct pj_runs *runs, FILE *stream)
{
    char title[PJ_MESSAGE_SIZE] = "Counts for";

    if (call->json) {
        pj_print_json(stream, pj_runs_json(runs));
        return;
    }

    if (request->pid)
        pj_append(title, sizeof title, " ", "process %d", request->pid);
    else if (request->cgroup)
        pj_append(title, sizeof title, " ", "the cgroup %s", request->cgroup);
    else
        for (char *const *word = request->command; *word; word++)
            pj_append(title, sizeof title, " ", "%s", *word);
    pj_runs_print(runs, title, stream);
}

/* Returns the exit status, or -errno. A command that fails is not run again. */
static int measure(struct pj_call *call, const struct request *request, FILE *stream,
                   struct pj_error *error)
{
    __attribute__((cleanup(pj_runs_clear))) struct pj_runs runs = {0};
    PJ_AUTO(pj_monitor_close) struct pj_monitor *monitor = NULL;
    struct pj_child child;

    pj_child_init(&child);

    int err = aim_options(request, &call->options, error)
                  ?: pj_monitor_open(&call->options, &call->log, &monitor, error);
    if (err < 0)
        return err;
    if (request->cgroup && monitor->snapshot.health.n_counted == 0)
        return PJ_FAIL(error, -EIO, "cannot count %s", request->cgroup);
    if (!request->cgroup && call->options.engine > PJ_ENGINE_GROUPS)
        pj_log(&call->log, PJ_WARNING,
               "--engine is for --cgroup: a process has counters of its own");
    if (pj_energy_find_obstacle(&monitor->energy, error))
        pj_log(&call->log, PJ_WARNING, "%s", error->text);

    while (err == 0 && runs.count < request->repeat && child.status == 0 && !child.interrupted)
        err = run_once(request, monitor, &child, &runs, error);
    if (err < 0)
        return err;

    describe_method(monitor, &runs);
    print_runs(call, request, &runs, stream);
    if (fflush(stream) != 0)
        return PJ_FAIL(error, -EIO, "cannot write the result: %s", pj_strerror(-errno));
    return child.status;
}

static int run(struct pj_call *call)
{
    struct request request;
    struct pj_error error;

    if (!read_request(call, &request))
        return PJ_EXIT_USAGE;

    PJ_AUTO(fclose) FILE *file = call->flags[OUTPUT] ? fopen(call->flags[OUTPUT], "we") : NULL;
    if (call->flags[OUTPUT] && !file) {
        pj_log(&call->log, PJ_ERROR, "cannot write %s: %s", call->flags[OUTPUT],
               pj_strerror(-errno));
        return 1;
    }

    int status = measure(call, &request, file ?: stderr, &error);
    if (status < 0)
        pj_log(&call->log, PJ_ERROR, "%s", error.text);
    return status < 0 ? 1 : status;
}

const struct pj_command pj_stat_command = {
    .name = "stat",
    .operands = "[--pid N | --cgroup DIR] [-- COMMAND...]",
    .summary = "Count one command, process or cgroup: events, time and joules",
    .examples = "  perfjoule stat -- make -j8\n"
                "  sudo perfjoule stat --repeat 5 --json --output result.json -- ./benchmark\n"
                "  sudo perfjoule stat --pid 1234 --duration 10\n"
                "  sudo perfjoule stat --cgroup /sys/fs/cgroup/system.slice -- sleep 10\n",
    .max_operands = -1,
    .flags =
        {
            [PID] = {"pid", "N", "a running process, while the command runs; else until it ends"},
            [CGROUP] = {"cgroup", "DIR", "a cgroup, in the same way"},
            [DURATION] = {"duration", "SECONDS", "for so long, with --pid or --cgroup"},
            [REPEAT] = {"repeat", "N", "give the mean and the spread of N runs"},
            [OUTPUT] = {"output", "FILE", "write there, and not to standard error"},
        },
    .run = run,
};
