/* SPDX-License-Identifier: MIT */
/* perfjoule verify: this host's idle floors, and how fairly each method shares its energy. */
#include "base/text.h"
#include "cli/flags.h"
#include "cli/live.h"
#include "cli/loads.h"
#include "output/print.h"
#include "track/mount.h"

#include <math.h>
#include <sched.h>

enum {
    OUTPUT,
    INTERVAL
};

#define RESTLESS_CPUS 0.2
#define DISTURBED_POINTS 2

/* On a terminal it is one line that changes. Elsewhere each stage has a line. */
static void show_progress(size_t n_sweeps, double interval_s, const char *stage, bool is_new)
{
    bool is_terminal = isatty(STDERR_FILENO);

    if (is_terminal || is_new)
        fprintf(stderr, "%3zu%%, %3.0f s left: %-16s%c", 100 * n_sweeps / PJ_VERIFICATION_SWEEPS,
                (double)(PJ_VERIFICATION_SWEEPS - n_sweeps) * interval_s, stage,
                is_terminal ? '\r' : '\n');
}

static int experiment(struct pj_verification *verification, struct pj_live *live,
                      const struct pj_loads *loads, double interval_s, struct pj_error *error)
{
    const struct pj_allocation *allocation =
        pj_accounting_allocation(pj_monitor_accounting(live->monitor));
    const char *before = NULL;
    int err = 0;

    while (err == 0 && verification->n_sweeps < PJ_VERIFICATION_SWEEPS) {
        unsigned n_threads[PJ_N_LOADS];
        const char *stage = pj_verification_plan(verification, n_threads);

        pj_loads_run(loads, n_threads);
        show_progress(verification->n_sweeps, interval_s, stage, stage != before);
        before = stage;
        if (pj_live_next(live, -1) == PJ_LIVE_ENDED)
            err = PJ_FAIL(error, -EINTR, "interrupted, so there is no result");
        else if (pj_monitor_flush(live->monitor) < 0)
            err = PJ_FAIL(error, -EIO, "stopped, since the recording has failed");
        else
            err = pj_verification_add(verification, allocation->snapshot, error);
    }
    if (isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
    return err;
}

static json_t *list_config(const struct pj_verdict *verdict)
{
    static const char *const keys[] = {"IdleWatts", "IdleDramWatts", "IdlePlatformWatts"};
    const double watts[] = {verdict->idle_w, verdict->idle_dram_w, verdict->idle_platform_w};
    json_t *lines = json_array();

    for (size_t i = 0; i < PJ_LENGTH(keys); i++) {
        if (!isnan(watts[i]))
            json_array_append_new(lines, json_sprintf("%s %.2f", keys[i], watts[i]));
    }
    return lines;
}

/* Jansson refuses NaN, so what is not known is left out. */
static void print_json(const struct pj_verdict *verdict, bool has_cycles)
{
    json_t *errors = json_object(), *loads = json_array();

    for (size_t i = 0; i < PJ_N_METHODS; i++)
        json_object_set_new(errors, pj_method_names[i], json_real(verdict->error_points[i]));
    for (size_t i = 0; i < PJ_N_LOADS; i++)
        json_array_append_new(loads, json_pack("{ss so* so*}", "name", pj_load_names[i], "cpus",
                                               json_real(verdict->load_cpus[i]), "watts",
                                               json_real(verdict->load_w[i])));
    pj_print_json(stdout,
                  json_pack("{so so* sb so* so* so* so* so* so so}", "share_error_points", errors,
                            "noise_points", json_real(verdict->noise_points), "has_cycles",
                            has_cycles, "idle_watts", json_real(verdict->idle_w), "idle_dram_watts",
                            json_real(verdict->idle_dram_w), "idle_platform_watts",
                            json_real(verdict->idle_platform_w), "idle_noise_percent",
                            json_real(verdict->idle_noise_percent), "background_cpus",
                            json_real(verdict->background_cpus), "loads", loads, "config",
                            list_config(verdict)));
}

static void print_text(const struct pj_verdict *verdict, bool has_cycles)
{
    PJ_AUTO(json_decref) json_t *config = list_config(verdict);

    puts("Idle power, as lines for <Plugin perfjoule>:");
    for (size_t i = 0; i < json_array_size(config); i++)
        printf("  %s\n", json_string_value(json_array_get(config, i)));
    printf("Three rests differed by %.1f%%. Other work kept %.2f CPUs busy in them%s.\n",
           verdict->idle_noise_percent, verdict->background_cpus,
           verdict->background_cpus > RESTLESS_CPUS ? ", so the true floors may be well below these"
                                                    : "");
    if (isnan(verdict->noise_points))
        return;

    puts("\nEach load alone, above idle:");
    for (size_t i = 0; i < PJ_N_LOADS; i++)
        printf("  %-8s %7.1f W on %.1f CPUs\n", pj_load_names[i], verdict->load_w[i],
               verdict->load_cpus[i]);

    puts("\nShare error in pairs, against those, in percentage points:");
    for (size_t i = 0; i < PJ_N_METHODS; i++)
        printf("  %-8s %7.1f%s\n", pj_method_names[i], verdict->error_points[i],
               i == PJ_BY_CYCLES && !has_cycles ? "  (by CPU time: cycles are not counted)" : "");
    printf("Two rounds differed by %.1f points, so a smaller difference means nothing.%s\n",
           verdict->noise_points,
           verdict->noise_points > DISTURBED_POINTS ? " That is noisy: try a longer --interval."
                                                    : "");
}

/* Returns the exit status. */
static int measure(const struct pj_call *call, const struct pj_loads *loads, unsigned n_cpus,
                   double interval_s)
{
    static struct pj_verification verification;
    struct pj_error error;
    struct pj_live live;

    if (!pj_live_open(&live, &call->options, &call->log, interval_s)) {
        pj_live_close(&live);
        return 1;
    }

    const struct pj_setup *setup = pj_monitor_setup(live.monitor);
    bool has_cycles = setup->cycles != PJ_TIME_SLOT;
    int err;

    if (pj_verification_init(&verification, &call->options, setup, n_cpus) < 0)
        err = PJ_NO_MEMORY(&error);
    else
        err = experiment(&verification, &live, loads, interval_s, &error);

    struct pj_verdict verdict = pj_verification_judge(&verification);
    pj_verification_clear(&verification);
    pj_live_close(&live);

    if (err == 0 && call->json)
        print_json(&verdict, has_cycles);
    else if (err == 0)
        print_text(&verdict, has_cycles);
    if (err == 0 && isnan(verdict.noise_points))
        err =
            PJ_FAIL(&error, -ERANGE,
                    "there is no share error, since a load did not run or did not raise the power. "
                    "The sensor may be made up, as in some VMs: compare `perfjoule top`");
    fflush(stdout);
    if (err < 0)
        pj_log(&call->log, PJ_ERROR, "%s", error.text);
    return err < 0;
}

static int run(struct pj_call *call)
{
    struct pj_options *options = &call->options;
    const char *record = call->flags[OUTPUT];
    struct pj_loads loads = {0};
    struct pj_error error = {"out of memory"};
    struct pj_root root;
    double interval_s = 1;
    cpu_set_t allowed;

    if (!pj_flag_number(call, INTERVAL, 0.2, 60, &interval_s))
        return PJ_EXIT_USAGE;
    if (options->selectors.count > 0 || options->depth != PJ_UNSET ||
        pj_options_given(options, "CPUs") || options->state_file)
        return pj_usage_error(call, "--cgroup, --depth, --cpus and --state-file do not apply: "
                                    "verify counts its own loads, and learns from them");

    unsigned n_cpus = (unsigned)(sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                     ? CPU_COUNT(&allowed)
                                     : sysconf(_SC_NPROCESSORS_ONLN));
    int status = 1;

    int err = pj_root_find(options->cgroup_root, &root, &error);
    if (err == 0)
        err = pj_loads_open(&loads, root.path, pj_verification_max_threads(n_cpus), &error);
    if (err == 0)
        err = pj_format_new(&options->cgroup_root, "%s", loads.dir);
    if (err == 0)
        err = pj_format_new(&options->state_file, "%s", "");
    if (err == 0 && record)
        err = pj_format_new(&options->record, "%s", record);

    if (err < 0)
        pj_log(&call->log, PJ_ERROR, "%s", error.text);
    else
        status = measure(call, &loads, n_cpus, interval_s);
    pj_loads_close(&loads);
    return status;
}

const struct pj_command pj_verify_command = {
    .name = "verify",
    .operands = "",
    .summary = "Measure a quiet host's idle power, and how fairly each method shares its energy",
    .examples = "  sudo perfjoule verify\n"
                "  sudo perfjoule verify --output verify.jsonl --json\n",
    .flags =
        {
            [OUTPUT] = {"output", "FILE", "also save a recording, to replay or to send"},
            [INTERVAL] = {"interval", "SECONDS", "of each of its 180 sweeps (1)"},
        },
    .run = run,
};
