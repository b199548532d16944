/* SPDX-License-Identifier: MIT */
#include "track/tracker.h"

#include "base/clock.h"
#include "base/text.h"
#include "track/hierarchy.h"
#include "track/pods.h"
#include "track/procs.h"

#include <string.h>

#define SPARE_ENDED 1000
#define MAX_HELD_SWEEPS 2
#define START_PATIENCE_NS PJ_SECOND
#define SWEEP_PATIENCE_NS (50 * PJ_MILLISECOND)

static void free_cgroup(struct pj_tracked_cgroup *cgroup)
{
    if (cgroup->request)
        pj_namer_cancel(cgroup->namer, cgroup->request);
    pj_labels_clear(&cgroup->labels);
    pj_labels_unref(cgroup->shared);
    free(cgroup->counting);
    free(cgroup);
}

PJ_DEFINE_CLEANUP(struct pj_tracked_cgroup *, free_cgroup)

/* A cgroup that has ended is kept until the next sweep, so their number needs a limit. */
static bool has_room(struct pj_tracker *tracker)
{
    size_t max_ended = (size_t)tracker->options->max_cgroups + SPARE_ENDED;

    if (tracker->n_ended < max_ended)
        return true;

    tracker->refused = true;
    pj_fault_raise(
        &tracker->churn, tracker->log,
        "more than %zu cgroups ended within one interval, so new ones wait for the next. "
        "Raise MaxCgroups",
        max_ended);
    return false;
}

enum which {
    ANY_LIVE,
    LIVE_OUTER,
    LIVE_WHOLE,  /* not outer */
    ENDED_WHOLE, /* in this sweep */
};

/* The nearest such tracked cgroup at or above `path`, or NULL. */
static struct pj_tracked_cgroup *find_above(const struct pj_tracker *tracker, const char *path,
                                            enum which which)
{
    char prefix[PATH_MAX], *below = prefix + tracker->root_length;

    pj_format(prefix, sizeof prefix, "%s", path);
    for (char *slash = prefix + strlen(prefix); slash; slash = strrchr(below, '/')) {
        *slash = '\0';

        struct pj_tracked_cgroup *found =
            which == ENDED_WHOLE
                ? pj_index_find(&tracker->ended, &(struct pj_tracked_cgroup){.below = below})
                : pj_tree_find_cookie(tracker->tree, prefix);
        if (found && (which == ANY_LIVE || found->is_outer == (which == LIVE_OUTER)))
            return found;
    }
    return NULL;
}

/* A plain cgroup can become outer when there are tracked ones inside it already. */
static void enclose(struct pj_tracker *tracker, struct pj_tracked_cgroup *outer)
{
    struct pj_tracked_cgroup *cgroup;

    TAILQ_FOREACH(cgroup, &tracker->cgroups, link) {
        if (!cgroup->ended && cgroup->outer == outer->outer &&
            pj_path_below(cgroup->path, outer->path))
            cgroup->outer = outer;
    }
}

/* With no `node`, the cgroup is already gone. Returns NULL if there is no room or no memory. */
static struct pj_tracked_cgroup *track(struct pj_tracker *tracker, const char *path,
                                       const struct pj_node *node,
                                       const struct pj_workload *workload)
{
    if (!has_room(tracker))
        return NULL;

    PJ_AUTO(free_cgroup)
    struct pj_tracked_cgroup *cgroup = calloc(1, sizeof *cgroup + workload->path_length + 1);
    if (!cgroup)
        return NULL;

    memcpy(cgroup->path, path, workload->path_length);
    cgroup->below = cgroup->path + tracker->root_length;
    cgroup->inode = node ? node->id : 0;
    cgroup->is_outer = node && node->is_outer;
    cgroup->is_new = node && node->is_new;
    cgroup->outer = find_above(tracker, cgroup->path, LIVE_OUTER);
    cgroup->born_ns = pj_now_ns();
    memcpy(cgroup->pod_id, workload->pod_id, PJ_ID_SIZE);
    cgroup->sealed = workload->role == PJ_ROLE_SEALED;
    pj_tracked_find_owners(cgroup);
    if (pj_workload_labels(workload, cgroup->below, &cgroup->labels) < 0)
        return NULL;

    cgroup->shared = pj_labels_share(&cgroup->labels);
    if (workload->registry == PJ_REGISTRY_NONE)
        cgroup->excluded = !pj_tracked_is_selected(cgroup, tracker->selection);
    else if (pj_naming_ask(&tracker->naming, cgroup, workload) < 0)
        return NULL;
    if (!cgroup->shared || (node && !cgroup->excluded &&
                            tracker->listener.start(tracker->listener.context, cgroup) < 0))
        return NULL;

    /* Without memory for its pod, it is taken not to be sandboxed. */
    if (workload->pod_id[0] && !cgroup->labels.of[PJ_LABEL_POD])
        pj_pods_join(&tracker->pods, cgroup, workload->pod_id);
    if (cgroup->is_outer && workload->role == PJ_ROLE_PLAIN)
        enclose(tracker, cgroup);
    cgroup->serial = ++tracker->last_serial;
    TAILQ_INSERT_TAIL(&tracker->cgroups, cgroup, link);
    pj_log(tracker->log, PJ_DEBUG, "tracking %s", cgroup->path);
    return PJ_TAKE(cgroup);
}

static void *on_chosen(void *context, const struct pj_node *node)
{
    struct pj_tracker *tracker = context;
    struct pj_workload workload;

    pj_workload_describe(node->path, tracker->root_length, tracker->options->depth, &workload);
    return track(tracker, node->path, node, &workload);
}

static void on_chowned(void *context, void *cookie)
{
    struct pj_tracked_cgroup *cgroup = cookie;

    if (!cgroup->named)
        pj_tracked_find_owners(cgroup);
}

static void on_released(void *context, void *cookie)
{
    struct pj_tracker *tracker = context;
    struct pj_tracked_cgroup *cgroup = cookie;

    tracker->listener.stop(tracker->listener.context, cgroup);
    cgroup->ended = true;
    tracker->n_ended++;
    pj_index_add(&tracker->ended, cgroup);
    pj_log(tracker->log, PJ_DEBUG, "%s has ended", cgroup->path);
}

static bool is_never_counted(const struct pj_workload *workload)
{
    return workload->role == PJ_ROLE_NONE || workload->role == PJ_ROLE_HOME ||
           workload->role == PJ_ROLE_POD;
}

/* Whether work in a new cgroup belongs to the tracked one at or above it. It does not if the tree,
 * had it seen the new cgroup in time, would have counted that one instead. */
static bool belongs_to(const struct pj_tracked_cgroup *above, const struct pj_workload *workload)
{
    if (strlen(above->path) == workload->path_length || workload->role == PJ_ROLE_PART)
        return true;
    if (workload->role == PJ_ROLE_SEALED || workload->role == PJ_ROLE_UNIT)
        return false;

    int has_processes = pj_cgroup_has_processes(above->path);
    return (has_processes < 0 ? above->ever_ran : has_processes) || is_never_counted(workload);
}

struct pj_tracked_cgroup *pj_tracker_find(struct pj_tracker *tracker, const char *below)
{
    char path[PATH_MAX];

    if (pj_format(path, sizeof path, "%s%s", tracker->root.path, below) < 0)
        return NULL;
    return find_above(tracker, path, ANY_LIVE);
}

struct pj_tracked_cgroup *pj_tracker_adopt(struct pj_tracker *tracker, const char *below)
{
    struct pj_tracked_cgroup *cgroup;
    struct pj_workload workload;
    char path[PATH_MAX];

    if (pj_format(path, sizeof path, "%s%s", tracker->root.path, below) < 0)
        return NULL;
    pj_workload_describe(path, tracker->root_length, tracker->options->depth, &workload);

    for (enum which which = LIVE_WHOLE; which <= ENDED_WHOLE; which++) {
        cgroup = find_above(tracker, path, which);
        if (cgroup && belongs_to(cgroup, &workload))
            return cgroup;
    }

    cgroup = is_never_counted(&workload) ? NULL : track(tracker, path, NULL, &workload);
    if (cgroup)
        on_released(tracker, cgroup);
    return cgroup;
}

/* Its labels have changed, so it is selected anew. What it did so far stays under the old name. */
static void relabel(void *context, struct pj_tracked_cgroup *cgroup)
{
    struct pj_tracker *tracker = context;
    bool was_excluded = cgroup->excluded;

    if (cgroup->awaits_name)
        return;

    cgroup->named = false;
    cgroup->shared_is_stale = true;
    cgroup->excluded = !pj_tracked_is_selected(cgroup, tracker->selection);
    if (cgroup->excluded)
        tracker->listener.stop(tracker->listener.context, cgroup);
    else if (was_excluded)
        cgroup->excluded =
            cgroup->ended || tracker->listener.start(tracker->listener.context, cgroup) < 0;
}

void pj_tracker_take_names(struct pj_tracker *tracker, bool is_last)
{
    pj_naming_take(&tracker->naming, &tracker->cgroups, SWEEP_PATIENCE_NS,
                   is_last ? 0 : MAX_HELD_SWEEPS, relabel, tracker);
    if (tracker->pods.root)
        pj_pods_judge(&tracker->cgroups, is_last, relabel, tracker);
    pj_labeller_take_new(&tracker->labeller, &tracker->cgroups, is_last);
}

/* What stays inside an outer cgroup that has ended belongs to the next one out. */
static void leave_ended_outers(struct pj_tracker *tracker)
{
    struct pj_tracked_cgroup *cgroup;

    TAILQ_FOREACH(cgroup, &tracker->cgroups, link) {
        while (cgroup->outer && cgroup->outer->ended)
            cgroup->outer = cgroup->outer->outer;
    }
}

static void remove_cgroups(struct pj_tracker *tracker, bool all)
{
    size_t n_left = all ? SIZE_MAX : tracker->n_ended + tracker->n_gone;

    if (tracker->n_ended > 0)
        leave_ended_outers(tracker);
    tracker->n_ended = tracker->n_gone = 0;
    for (struct pj_tracked_cgroup *cgroup = TAILQ_FIRST(&tracker->cgroups), *next;
         cgroup && n_left > 0; cgroup = next) {
        next = TAILQ_NEXT(cgroup, link);
        if (!all && !cgroup->ended)
            continue;

        n_left--;
        cgroup->outer = NULL;
        pj_index_remove(&tracker->ended, cgroup);
        cgroup->is_gone = !all && cgroup->labels.awaited && cgroup->ever_ran && !cgroup->excluded &&
                          tracker->n_gone < (size_t)tracker->options->max_cgroups;
        tracker->n_gone += cgroup->is_gone;
        if (cgroup->is_gone)
            continue;

        TAILQ_REMOVE(&tracker->cgroups, cgroup, link);
        pj_pods_leave(&tracker->pods, cgroup);
        free_cgroup(cgroup);
    }
}

void pj_tracker_end_sweep(struct pj_tracker *tracker)
{
    remove_cgroups(tracker, false);
    pj_labeller_take_changes(&tracker->labeller, &tracker->cgroups);
    if (!tracker->refused)
        pj_fault_clear(&tracker->churn, tracker->log, "new cgroups are counted at once again");
    tracker->refused = false;
    pj_tree_check(tracker->tree);
}

void pj_tracker_attend(struct pj_tracker *tracker)
{
    pj_tree_update(tracker->tree);
    pj_naming_attend(&tracker->naming);
}

uint64_t pj_tracker_due_ns(const struct pj_tracker *tracker)
{
    return pj_naming_due_ns(&tracker->naming);
}

static int compare_paths(const void *a, const void *b)
{
    const struct pj_tracked_cgroup *x = a, *y = b;

    return strcmp(x->below, y->below);
}

int pj_tracker_open(struct pj_tracker *tracker, const struct pj_options *options,
                    const struct pj_log *log, struct pj_error *error)
{
    tracker->options = options;
    tracker->log = log;
    tracker->ended.compare = compare_paths;
    tracker->pods.compare = pj_pods_compare;
    TAILQ_INIT(&tracker->cgroups);

    int err = pj_hierarchy_choose(options, &tracker->root, &tracker->no_counters, error);
    if (err == 0)
        tracker->root_length = strlen(tracker->root.path);
    return err;
}

int pj_tracker_start(struct pj_tracker *tracker, struct pj_tracker_listener listener)
{
    const struct pj_options *options = tracker->options;

    tracker->listener = listener;
    tracker->selection = pj_selection_new(options, "Cgroup", &options->selectors, tracker->log);
    tracker->tree = pj_tree_new(&(struct pj_tree_options){
        .root = tracker->root.path,
        .depth = options->depth,
        .max_cgroups = (size_t)options->max_cgroups,
        .root_may_end = options->target == PJ_ONE_CGROUP,
        .listener = {on_chosen, on_chowned, on_released, tracker},
        .log = tracker->log,
    });
    if (!tracker->selection || !tracker->tree ||
        pj_naming_open(&tracker->naming, options, &tracker->labeller, tracker->log) < 0 ||
        pj_labeller_open(&tracker->labeller, options, tracker->log) < 0)
        return -ENOMEM;
    if (!options->is_daemon)
        pj_labeller_wait(&tracker->labeller);

    /* Names come first, so that no descriptors are spent on what is not selected. */
    pj_tree_check(tracker->tree);
    pj_naming_take(&tracker->naming, &tracker->cgroups, START_PATIENCE_NS, -1, relabel, tracker);
    pj_selection_warn_of_unmatched(tracker->selection, tracker->root.path);
    return 0;
}

void pj_tracker_close(struct pj_tracker *tracker)
{
    pj_tree_free(tracker->tree);
    remove_cgroups(tracker, true);
    pj_naming_close(&tracker->naming);
    pj_labeller_close(&tracker->labeller);
    pj_selection_free(tracker->selection);
}
