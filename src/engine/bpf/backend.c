/* One set of counters for each CPU, shared out among cgroups by a program in the kernel. */
#include "engine/backend.h"

#include "base/index.h"
#include "engine/bpf/program.h"
#include "perf/trial.h"

#include <string.h>

/* Reads for which the kernel goes on tracking a new cgroup that nobody adds. */
#define NEWBORN_READS 2
#define MAX_NEWBORNS 4096

/* A cgroup that credits may name. */
struct ticket {
    uint64_t id;
    void *owner;         /* NULL for a newborn */
    char *below;         /* a newborn's path after the root's */
    unsigned reads_left; /* until it is forgotten; 0 while it is counted */
    bool tracked;
    LIST_ENTRY(ticket) link;
};

LIST_HEAD(tickets, ticket);

struct bpf {
    struct pj_engine_state *state;
    struct pj_program *program;
    struct pj_index by_id;
    struct tickets lasting, passing;
    size_t n_newborns;
    bool discarding;
    struct pj_fault full, bad_cpu;

    double *running_shares; /* of each group in this read, if the program cannot tell */
    size_t stride;
    struct pj_group *groups[]; /* `stride` for each CPU */
};

static void bpf_close(void *self);
PJ_DEFINE_CLEANUP(struct bpf *, bpf_close)

static int compare_ids(const void *a, const void *b)
{
    return PJ_COMPARE(((const struct ticket *)a)->id, ((const struct ticket *)b)->id);
}

static struct ticket *find_ticket(const struct bpf *bpf, uint64_t id)
{
    return pj_index_find(&bpf->by_id, &(struct ticket){.id = id});
}

static struct ticket *add_ticket(struct bpf *bpf, uint64_t id)
{
    struct ticket *ticket = calloc(1, sizeof *ticket);
    if (ticket)
        ticket->id = id;
    if (!ticket || pj_index_add(&bpf->by_id, ticket) < 0) {
        free(ticket);
        return NULL;
    }
    LIST_INSERT_HEAD(&bpf->passing, ticket, link);
    return ticket;
}

static void forget_path(struct bpf *bpf, struct ticket *ticket)
{
    bpf->n_newborns -= ticket->below != NULL;
    free(PJ_TAKE(ticket->below));
}

static void free_ticket(struct bpf *bpf, struct ticket *ticket)
{
    forget_path(bpf, ticket);
    pj_index_remove(&bpf->by_id, ticket);
    LIST_REMOVE(ticket, link);
    free(ticket);
}

static void keep_for(struct bpf *bpf, struct ticket *ticket, unsigned reads)
{
    ticket->reads_left = reads;
    LIST_REMOVE(ticket, link);
    LIST_INSERT_HEAD(reads ? &bpf->passing : &bpf->lasting, ticket, link);
}

static void on_born(void *context, uint64_t id, const char *below)
{
    struct bpf *bpf = context;

    if (find_ticket(bpf, id))
        return;

    char *copy = bpf->n_newborns < MAX_NEWBORNS ? strdup(below) : NULL;
    struct ticket *ticket = copy ? add_ticket(bpf, id) : NULL;
    if (!ticket) {
        free(copy);
        pj_program_untrack(bpf->program, id);
        return;
    }
    ticket->below = copy;
    ticket->tracked = true;
    ticket->reads_left = NEWBORN_READS;
    bpf->n_newborns++;
}

static void on_credited(void *context, const struct pj_bpf_key *key,
                        const struct pj_bpf_reading *readings)
{
    const struct bpf *bpf = context;
    const struct pj_engine_sink *sink = &bpf->state->options.sink;
    const struct pj_layout *layout = pj_plan_layout(bpf->state->options.plan, (int)key->cpu);
    struct ticket *ticket = bpf->discarding || !layout ? NULL : find_ticket(bpf, key->cgroup_id);

    if (ticket && !ticket->owner)
        ticket->owner = sink->adopt(sink->context, ticket->below);
    if (!ticket || !ticket->owner)
        return;

    for (const struct pj_group_spec *spec = layout->groups;
         spec < layout->groups + layout->n_groups; spec++) {
        struct pj_delta delta;

        delta.enabled_ns = readings[0].enabled_ns;
        delta.running_ns = readings[0].running_ns;
        delta.broken = false;
        if (bpf->running_shares)
            delta.running_ns = (uint64_t)((double)delta.enabled_ns *
                                          bpf->running_shares[key->cpu * bpf->stride +
                                                              (size_t)(spec - layout->groups)]);
        for (size_t i = 0; i < spec->count; i++)
            delta.counts[i] = readings[i].count;
        if (delta.enabled_ns > 0)
            sink->credit(sink->context, ticket->owner, (int)key->cpu, spec, &delta);
        readings += spec->count;
    }
}

static void disarm(struct bpf *bpf, int cpu)
{
    pj_program_set_counters(bpf->program, cpu, NULL, 0);
    for (size_t i = 0; i < bpf->stride; i++)
        pj_group_free(PJ_TAKE(bpf->groups[(size_t)cpu * bpf->stride + i]));
}

static int arm(struct bpf *bpf, int cpu)
{
    const struct pj_engine_options *options = &bpf->state->options;
    const struct pj_layout *layout = pj_plan_layout(options->plan, cpu);
    struct pj_group **groups = &bpf->groups[(size_t)cpu * bpf->stride];
    struct pj_target target = {.kind = PJ_TARGET_CPU, .cpu = cpu};
    int err = 0;

    for (size_t i = 0; err == 0 && i < layout->n_groups; i++)
        err = pj_group_open(&layout->groups[i], target, options->files, &groups[i]);
    if (err == 0)
        err = pj_program_set_counters(bpf->program, cpu, groups, layout->n_groups);
    if (err < 0)
        disarm(bpf, cpu);
    return err;
}

/* A CPU that has just gone offline is no error: its sentinel will report it. */
static int arm_all(struct bpf *bpf)
{
    int result = 0;

    PJ_FOR_EACH_CPU(cpu, &bpf->state->cpus) {
        int err = bpf->groups[(size_t)cpu * bpf->stride] ? 0 : arm(bpf, cpu);

        if (err < 0 && err != -ENODEV)
            result = err;
    }
    return result;
}

static void rearm(struct bpf *bpf)
{
    const struct pj_log *log = bpf->state->options.log;
    struct pj_error why;

    int err = arm_all(bpf);
    if (err == 0) {
        pj_fault_clear(&bpf->bad_cpu, log, "every CPU has its counters again");
        return;
    }
    pj_trial_explain(err, &why);
    pj_fault_raise(&bpf->bad_cpu, log, "cannot open the counters of every CPU: %s", why.text);
}

static int bpf_open(struct pj_engine_state *state, void **self, struct pj_error *error)
{
    const struct pj_engine_options *options = &state->options;
    size_t stride = pj_plan_most_groups(options->plan);

    PJ_AUTO(bpf_close)
    struct bpf *bpf = calloc(1, sizeof *bpf + options->n_cpus * stride * sizeof(struct pj_group *));
    if (!bpf)
        return PJ_FAIL(error, -ENOMEM, "out of memory");

    bpf->state = state;
    bpf->stride = stride;
    bpf->by_id.compare = compare_ids;

    struct pj_program_options program = {
        .n_cpus = options->n_cpus,
        .n_counters = pj_plan_most_files(options->plan),
        .max_cgroups = options->max_cgroups,
        .v1 = options->v1,
        .born = on_born,
        .credited = on_credited,
        .context = bpf,
    };
    int err = pj_files_fit(options->files, PJ_BPF_OWN_FILES)
                  ? pj_program_load(&program, &bpf->program, error)
                  : PJ_FAIL(error, -EMFILE, "there are no descriptors left for it: raise MaxFiles");
    if (err < 0)
        return err;
    options->files->held += PJ_BPF_OWN_FILES;

    if (!pj_program_reads_times(bpf->program)) {
        bpf->running_shares = calloc(options->n_cpus * stride, sizeof *bpf->running_shares);
        if (!bpf->running_shares)
            return PJ_FAIL(error, -ENOMEM, "out of memory");
    }

    err = arm_all(bpf);
    if (err < 0) {
        pj_trial_explain(err, error);
        return err;
    }
    pj_program_set_root(bpf->program, state->root_id);
    *self = PJ_TAKE(bpf);
    return 0;
}

static void free_tickets(struct bpf *bpf, const struct tickets *tickets)
{
    for (struct ticket *ticket = LIST_FIRST(tickets), *next; ticket; ticket = next) {
        next = LIST_NEXT(ticket, link);
        free_ticket(bpf, ticket);
    }
}

static void bpf_close(void *self)
{
    struct bpf *bpf = self;

    if (bpf->program)
        bpf->state->options.files->held -= PJ_BPF_OWN_FILES;
    pj_program_free(bpf->program);
    for (size_t i = 0; i < bpf->state->options.n_cpus * bpf->stride; i++)
        pj_group_free(bpf->groups[i]);
    free_tickets(bpf, &bpf->lasting);
    free_tickets(bpf, &bpf->passing);
    free(bpf->running_shares);
    free(bpf);
}

static int bpf_start(void *self, struct pj_counted *counted)
{
    const struct pj_subtree *subtree = &counted->subtree;
    struct bpf *bpf = self;

    struct ticket *ticket = find_ticket(bpf, subtree->id) ?: add_ticket(bpf, subtree->id);
    if (!ticket)
        return -ENOMEM;
    if (ticket->tracked && ticket->reads_left == 0)
        return 0;

    forget_path(bpf, ticket);
    keep_for(bpf, ticket, 0);
    ticket->owner = subtree->owner;
    ticket->tracked = true;
    return pj_program_track(bpf->program, subtree->id,
                            subtree->sealed ? PJ_BPF_SEALED : PJ_BPF_OPEN);
}

static void bpf_stop(void *self, struct pj_counted *counted)
{
    struct bpf *bpf = self;
    struct ticket *ticket = find_ticket(bpf, counted->subtree.id);

    if (!ticket || ticket->reads_left > 0)
        return;
    pj_program_untrack(bpf->program, ticket->id);
    ticket->tracked = false;
    keep_for(bpf, ticket, 1);
}

static void bpf_change_cpus(void *self, const struct pj_cpuset *lost)
{
    struct bpf *bpf = self;

    PJ_FOR_EACH_CPU(cpu, lost)
        disarm(bpf, cpu);
    rearm(bpf);
}

static void bpf_catch_up(void *self)
{
    struct bpf *bpf = self;

    pj_program_set_root(bpf->program, bpf->state->root_id);
    pj_program_take_births(bpf->program);
}

/* A newborn is untracked before its last read, so that what it does later goes to an ancestor. */
static void untrack_expiring(struct bpf *bpf)
{
    struct ticket *ticket;

    LIST_FOREACH(ticket, &bpf->passing, link) {
        if (ticket->tracked && ticket->reads_left == 1)
            pj_program_untrack(bpf->program, ticket->id);
    }
}

static void age_tickets(struct bpf *bpf)
{
    for (struct ticket *ticket = LIST_FIRST(&bpf->passing), *next; ticket; ticket = next) {
        next = LIST_NEXT(ticket, link);
        ticket->owner = NULL; /* it is valid for this read only */
        if (--ticket->reads_left == 0)
            free_ticket(bpf, ticket);
    }
}

static void report_dropped(struct bpf *bpf)
{
    const struct pj_log *log = bpf->state->options.log;
    uint64_t dropped = pj_program_take_dropped(bpf->program);

    bpf->state->samples_dropped += dropped;
    if (dropped == 0)
        pj_fault_clear(&bpf->full, log, "the BPF map has room again");
    else
        pj_fault_raise(
            &bpf->full, log,
            "more cgroups ran in one interval than the BPF map holds, so some of their work "
            "is booked as other. Raise MaxCgroups, or shorten the interval");
}

/* Each cgroup on a CPU is then taken to have had that CPU's share of the counters. */
static void read_running_shares(struct bpf *bpf)
{
    for (size_t i = 0; bpf->running_shares && i < bpf->state->options.n_cpus * bpf->stride; i++) {
        struct pj_delta delta;

        if (bpf->groups[i] && pj_group_read(bpf->groups[i], &delta) == 0 && delta.enabled_ns > 0)
            bpf->running_shares[i] = (double)delta.running_ns / (double)delta.enabled_ns;
    }
}

static void bpf_read(void *self)
{
    struct bpf *bpf = self;

    untrack_expiring(bpf);
    pj_program_turn_page(bpf->program, &bpf->state->cpus);
    read_running_shares(bpf);
    bpf_catch_up(bpf);
    pj_program_take_credits(bpf->program);
    age_tickets(bpf);
    report_dropped(bpf);
    if (bpf->bad_cpu.standing)
        rearm(bpf);
}

static void bpf_discard(void *self)
{
    struct bpf *bpf = self;

    bpf->discarding = true;
    pj_program_turn_page(bpf->program, &bpf->state->cpus);
    pj_program_take_credits(bpf->program);
    bpf->discarding = false;
}

const struct pj_backend pj_bpf_backend = {
    .kind = PJ_ENGINE_BPF,
    .open = bpf_open,
    .close = bpf_close,
    .start = bpf_start,
    .stop = bpf_stop,
    .change_cpus = bpf_change_cpus,
    .catch_up = bpf_catch_up,
    .read = bpf_read,
    .discard = bpf_discard,
};
