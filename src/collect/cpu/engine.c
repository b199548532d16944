/* SPDX-License-Identifier: MIT */
#include "collect/cpu/engine.h"

#include "base/clock.h"
#include "base/shortage.h"
#include "collect/cpu/backend.h"
#include "collect/cpu/hotplug_canary.h"
#include "perf/trial.h"

#include <sys/param.h>

#define FIRST_RETRY_NS PJ_SECOND
#define MAX_RETRY_NS (60 * PJ_SECOND)

struct pj_engine {
    struct pj_engine_state state;
    size_t counts[PJ_N_COUNTED_STATES];
    struct pj_canaries *canaries;

    const struct pj_backend *backend;
    void *self;
    bool may_use_bpf;

    uint64_t bpf_due_ns, bpf_wait_ns; /* retry back-off, after a shortage kept BPF from loading */
    struct pj_fault skipping, bad_cpu, no_bpf, miscounting;
};

static void set_state(struct pj_engine *engine, struct pj_counted *counted,
                      enum pj_counted_state state)
{
    TAILQ_REMOVE(&engine->state.lists[counted->state], counted, link);
    engine->counts[counted->state]--;
    counted->state = state;
    TAILQ_INSERT_TAIL(&engine->state.lists[state], counted, link);
    engine->counts[state]++;
}

static struct pj_counted *first(const struct pj_engine *engine, enum pj_counted_state state)
{
    return TAILQ_FIRST(&engine->state.lists[state]);
}

size_t pj_engine_files_each(const struct pj_engine *engine)
{
    size_t count = 0;

    PJ_FOR_EACH_CPU(cpu, &engine->state.cpus)
        count += pj_plan_layout(engine->state.options.plan, cpu)->n_files;
    return count;
}

static void explain(const struct pj_engine *engine, int err, struct pj_error *why)
{
    const struct pj_engine_options *options = &engine->state.options;

    if (err == -EDQUOT)
        pj_error_set(why, "MaxCgroups (%zu) is reached. Raise it, or select fewer with Cgroup",
                     options->max_cgroups);
    else if (err == PJ_OVER_BUDGET)
        pj_error_set(
            why,
            "each needs %zu descriptors, and %zu of the %zu allowed are in use. Raise %s, or "
            "count fewer events, CPUs or cgroups",
            pj_engine_files_each(engine), options->files->held, options->files->max,
            options->files->capped
                ? "the process's hard limit (LimitNOFILE in systemd), which caps MaxFiles"
                : "MaxFiles");
    else if (err == -ENOENT && !options->v1)
        pj_error_set(
            why,
            "the kernel has not enabled perf_event below the root of this cgroup2 mount. Any "
            "change to the root's controllers does: `echo +pids > cgroup.subtree_control` there");
    else
        pj_trial_explain(err, why);
}

static void skip(struct pj_engine *engine, struct pj_counted *counted, int err)
{
    struct pj_error why;

    engine->backend->stop(engine->self, counted);
    if (counted->state != PJ_COUNTED_SKIPPED)
        set_state(engine, counted, PJ_COUNTED_SKIPPED);
    if (err == -ESTALE || engine->skipping.announced)
        return;

    explain(engine, err, &why);
    pj_fault_raise(&engine->skipping, engine->state.options.log,
                   "cgroups are skipped, beginning with %.200s: %s", counted->subtree.path,
                   why.text);
}

/* The descriptors that groups must leave free, so that BPF can start before they are closed. */
static size_t files_kept_for_bpf(const struct pj_engine *engine)
{
    return engine->may_use_bpf ? pj_engine_files_each(engine) + PJ_BPF_OWN_FILES : 0;
}

static bool groups_fit(const struct pj_engine *engine, size_t n_more)
{
    size_t needed = n_more * pj_engine_files_each(engine) + files_kept_for_bpf(engine);

    return pj_files_fit(engine->state.options.files, needed);
}

static void restart_active(struct pj_engine *engine)
{
    for (struct pj_counted *counted = first(engine, PJ_COUNTED_ACTIVE), *next; counted;
         counted = next) {
        next = TAILQ_NEXT(counted, link);

        int err = engine->backend->start(engine->self, counted);
        if (err < 0 && err != -ESTALE)
            skip(engine, counted, err);
    }
}

static bool open_bpf(struct pj_engine *engine, void **bpf)
{
    const struct pj_log *log = engine->state.options.log;
    struct pj_error error;

    if (pj_now_ns() < engine->bpf_due_ns)
        return false;

    int err = pj_bpf_backend.open(&engine->state, bpf, &error);
    engine->may_use_bpf = pj_is_shortage(err);
    if (err == 0) {
        pj_fault_clear(&engine->no_bpf, log, "the BPF engine has loaded after all");
        return true;
    }

    engine->bpf_wait_ns = pj_back_off_ns(engine->bpf_wait_ns, FIRST_RETRY_NS, MAX_RETRY_NS);
    engine->bpf_due_ns = pj_now_ns() + engine->bpf_wait_ns;
    pj_fault_raise(&engine->no_bpf, log,
                   "the BPF engine cannot be used, so groups are, as far as descriptors allow: %s",
                   error.text);
    return false;
}

/* Both backends count for a moment. The switch-over point is the groups' last read, right after
 * which all that BPF has counted so far is discarded. */
static void hand_over(struct pj_engine *engine, void *bpf)
{
    struct pj_counted *counted;

    TAILQ_FOREACH(counted, &engine->state.lists[PJ_COUNTED_ACTIVE], link)
        pj_bpf_backend.start(bpf, counted);
    engine->backend->read(engine->self);
    pj_bpf_backend.discard(bpf);

    engine->backend->close(engine->self);
    engine->backend = &pj_bpf_backend;
    engine->self = bpf;
    restart_active(engine); /* which skips those that failed above */
}

static void change_to_bpf(struct pj_engine *engine, const char *reason)
{
    void *bpf;

    if (!open_bpf(engine, &bpf))
        return;
    hand_over(engine, bpf);
    if (reason)
        pj_log(engine->state.options.log, PJ_INFO, "changing to the BPF engine: %s", reason);
}

int pj_engine_change_to_bpf(struct pj_engine *engine, struct pj_error *error)
{
    void *bpf;

    int err = pj_bpf_backend.open(&engine->state, &bpf, error);
    if (err < 0)
        return err;
    engine->may_use_bpf = false;
    hand_over(engine, bpf);
    return 0;
}

static void mend_miscounting(struct pj_engine *engine)
{
    if (engine->may_use_bpf)
        change_to_bpf(engine, "groups have to take turns on the counters, and this kernel may "
                              "scale their counts wrongly then");
    if (engine->backend == &pj_groups_backend)
        pj_fault_raise(
            &engine->miscounting, engine->state.options.log,
            "groups have to take turns on the counters, and this kernel may scale their "
            "counts wrongly then, so such counts are left out. Use the BPF engine, count "
            "fewer events, or upgrade to Linux 6.6.161, 6.12.115 or 7.3");
}

static int start(struct pj_engine *engine, struct pj_counted *counted)
{
    if (engine->counts[PJ_COUNTED_ACTIVE] >= engine->state.options.max_cgroups)
        return -EDQUOT;
    if (engine->backend == &pj_groups_backend && !groups_fit(engine, 1))
        return PJ_OVER_BUDGET;
    return engine->backend->start(engine->self, counted);
}

/* Retries stop at the first cgroup that hits a global limit, since the rest would hit it too. */
static void start_all(struct pj_engine *engine, enum pj_counted_state state)
{
    for (struct pj_counted *counted = first(engine, state), *next; counted; counted = next) {
        next = TAILQ_NEXT(counted, link);

        int err = start(engine, counted);
        if (err == 0)
            set_state(engine, counted, PJ_COUNTED_ACTIVE);
        else
            skip(engine, counted, err);
        if (state == PJ_COUNTED_SKIPPED &&
            (err == -EDQUOT || err == PJ_OVER_BUDGET || err == -EMFILE))
            return;
    }
}

void pj_engine_admit(struct pj_engine *engine, bool retry)
{
    size_t room = engine->state.options.max_cgroups - engine->counts[PJ_COUNTED_ACTIVE];
    size_t waiting =
        engine->counts[PJ_COUNTED_NEW] + (retry ? engine->counts[PJ_COUNTED_SKIPPED] : 0);
    size_t n_more = MIN(waiting, room);

    if (engine->may_use_bpf && engine->state.options.kind == PJ_ENGINE_BPF)
        change_to_bpf(engine, NULL);
    else if (engine->may_use_bpf && n_more > 0 && !groups_fit(engine, n_more))
        change_to_bpf(engine, "groups would need more descriptors than MaxFiles allows");

    if (engine->state.has_miscounted && engine->backend == &pj_groups_backend)
        mend_miscounting(engine);

    if (engine->backend->catch_up)
        engine->backend->catch_up(engine->self);
    if (retry)
        start_all(engine, PJ_COUNTED_SKIPPED);
    start_all(engine, PJ_COUNTED_NEW);

    if (retry && engine->counts[PJ_COUNTED_SKIPPED] == 0)
        pj_fault_clear(&engine->skipping, engine->state.options.log,
                       "no cgroup is skipped any more");
}

bool pj_engine_set_cpus(struct pj_engine *engine, const struct pj_cpuset *cpus)
{
    struct pj_engine_state *state = &engine->state;
    struct pj_cpuset usable = {0}, lost = {0};
    struct pj_error why;

    PJ_FOR_EACH_CPU(cpu, cpus) {
        if (pj_plan_layout(state->options.plan, cpu))
            pj_cpuset_add(&usable, cpu);
    }

    int err = engine->canaries ? pj_canaries_check(engine->canaries, &usable, &lost) : 0;
    if (err < 0) {
        pj_trial_explain(err, &why);
        pj_fault_raise(&engine->bad_cpu, state->options.log, "cannot count on every online CPU: %s",
                       why.text);
    } else {
        pj_fault_clear(&engine->bad_cpu, state->options.log, "counting on every online CPU again");
    }
    if (pj_cpuset_count(&lost) == 0 && pj_cpuset_equal(&usable, &state->cpus))
        return false;

    size_t files_before = pj_engine_files_each(engine);
    state->cpus = usable;
    engine->backend->change_cpus(engine->self, &lost);

    size_t files_added = MAX(pj_engine_files_each(engine), files_before) - files_before;
    size_t files_more = files_added * engine->counts[PJ_COUNTED_ACTIVE];
    if (engine->may_use_bpf && files_more > 0 &&
        !pj_files_fit(state->options.files, files_more + files_kept_for_bpf(engine)))
        change_to_bpf(engine,
                      "with more CPUs, groups would need more descriptors than MaxFiles allows");

    restart_active(engine);
    return true;
}

const struct pj_cpuset *pj_engine_cpus(const struct pj_engine *engine)
{
    return &engine->state.cpus;
}

void pj_engine_set_root(struct pj_engine *engine, uint64_t id)
{
    engine->state.root_id = id;
}

struct pj_counted *pj_engine_add(struct pj_engine *engine, const struct pj_subtree *subtree)
{
    struct pj_counted *counted = calloc(1, sizeof *counted);
    if (!counted)
        return NULL;

    counted->subtree = *subtree;
    TAILQ_INSERT_TAIL(&engine->state.lists[PJ_COUNTED_NEW], counted, link);
    engine->counts[PJ_COUNTED_NEW]++;
    return counted;
}

void pj_engine_remove(struct pj_engine *engine, struct pj_counted *counted)
{
    if (counted->state == PJ_COUNTED_ACTIVE)
        engine->backend->stop(engine->self, counted);
    TAILQ_REMOVE(&engine->state.lists[counted->state], counted, link);
    engine->counts[counted->state]--;
    free(counted);
}

void pj_engine_read(struct pj_engine *engine)
{
    engine->backend->read(engine->self);
}

bool pj_counted_is_active(const struct pj_counted *counted)
{
    return counted->state == PJ_COUNTED_ACTIVE;
}

struct pj_engine_status pj_engine_status(const struct pj_engine *engine)
{
    return (struct pj_engine_status){
        .kind = engine->backend->kind,
        .n_active = engine->counts[PJ_COUNTED_ACTIVE],
        .n_skipped = engine->counts[PJ_COUNTED_SKIPPED],
        .samples_dropped = engine->state.samples_dropped,
    };
}

struct pj_engine *pj_engine_new(const struct pj_engine_options *options)
{
    struct pj_error no_memory;

    struct pj_engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return NULL;

    engine->state.options = *options;
    for (enum pj_counted_state state = 0; state < PJ_N_COUNTED_STATES; state++)
        TAILQ_INIT(&engine->state.lists[state]);
    if (options->kind == PJ_ENGINE_CPU_STAT) {
        engine->backend = &pj_cpustat_backend;
        engine->backend->open(&engine->state, &engine->self, &no_memory);
        return engine;
    }

    engine->may_use_bpf = options->kind != PJ_ENGINE_GROUPS;
    engine->backend = &pj_groups_backend;
    engine->canaries = pj_canaries_new(options->n_cpus, options->files);

    if (!engine->canaries || engine->backend->open(&engine->state, &engine->self, &no_memory) < 0) {
        pj_canaries_free(engine->canaries);
        free(engine);
        return NULL;
    }
    return engine;
}

void pj_engine_free(struct pj_engine *engine)
{
    if (!engine)
        return;

    engine->backend->close(engine->self);
    for (enum pj_counted_state state = 0; state < PJ_N_COUNTED_STATES; state++) {
        for (struct pj_counted *counted = first(engine, state), *next; counted; counted = next) {
            next = TAILQ_NEXT(counted, link);
            free(counted);
        }
    }
    pj_canaries_free(engine->canaries);
    free(engine);
}
