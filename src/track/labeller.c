/* SPDX-License-Identifier: MIT */
#include "track/labeller.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/keys.h"
#include "track/kubernetes/digest.h"
#include "track/pod_requests.h"

#include <string.h>
#include <sys/param.h>

#define COMMAND_PATIENCE_NS (5 * PJ_SECOND)
#define KEEP_DELETED_NS (60 * PJ_SECOND) /* beyond LabelWait */

static uint64_t wait_ns(const struct pj_labeller *labeller)
{
    return (uint64_t)(labeller->options->label_wait_s * 1e9);
}

static bool needs_namespaces(const struct pj_strings *tags)
{
    for (size_t i = 0; i < tags->count; i++) {
        if (pj_key_is_namespaces(tags->items[i]))
            return true;
    }
    return false;
}

int pj_labeller_open(struct pj_labeller *labeller, const struct pj_options *options,
                     const struct pj_log *log)
{
    const struct pj_strings *tags = &options->groupings.tags;
    struct pj_error error;

    labeller->options = options;
    labeller->log = log;
    if (!options->kubernetes || options->target != PJ_ALL_WORKLOADS)
        return 0;

    int err = pj_api_server_find(options, &labeller->server, &error);
    if (err == -ENOMEM)
        return err;
    if (err < 0) {
        pj_log(log, PJ_WARNING, "cannot ask the Kubernetes API server for labels: %.700s",
               error.text);
        return 0;
    }

    labeller->pods = pj_feed_start(&labeller->server, &pj_api_pods, tags);
    if (!labeller->pods)
        return -ENOMEM;
    if (!needs_namespaces(tags))
        return 0;

    labeller->namespaces = pj_feed_start(&labeller->server, &pj_api_namespaces, tags);
    return labeller->namespaces ? 0 : -ENOMEM;
}

void pj_labeller_close(struct pj_labeller *labeller)
{
    pj_feed_stop(labeller->pods);
    pj_feed_stop(labeller->namespaces);
}

static struct pj_feed_status status_of(struct pj_feed *feed)
{
    return feed ? pj_feed_status(feed) : (struct pj_feed_status){.is_listed = true};
}

/* One message serves both feeds, which mostly fail together. Returns how many changes they saw. */
static uint64_t check_feeds(struct pj_labeller *labeller)
{
    struct pj_feed_status pods = status_of(labeller->pods),
                          spaces = status_of(labeller->namespaces);
    const char *problem = pods.problem.text[0] ? pods.problem.text : spaces.problem.text;

    if (*problem)
        pj_fault_raise(&labeller->fault, labeller->log,
                       "cannot get %s from the Kubernetes API server %s: %.450s. Known pods keep "
                       "their labels, and new ones wait %g s for theirs",
                       pods.problem.text[0] ? "pods" : "namespaces", labeller->server.url, problem,
                       labeller->options->label_wait_s);
    else
        pj_fault_clear(&labeller->fault, labeller->log, "the Kubernetes API server answers again");
    if (pods.count > 0)
        pj_fault_clear(&labeller->no_pods, labeller->log,
                       "the Kubernetes API server now has pods on this node");
    return pods.n_changes + spaces.n_changes;
}

static bool has_answered(struct pj_feed *feed)
{
    struct pj_feed_status status = status_of(feed);

    return status.is_listed || status.problem.text[0];
}

void pj_labeller_wait(struct pj_labeller *labeller)
{
    uint64_t deadline_ns = pj_now_ns() + COMMAND_PATIENCE_NS;

    while (!has_answered(labeller->pods) || !has_answered(labeller->namespaces)) {
        if (pj_now_ns() >= deadline_ns) {
            pj_log(labeller->log, PJ_WARNING,
                   "the Kubernetes API server %s is slow to answer, so pods have no labels yet",
                   labeller->server.url);
            return;
        }
        pj_sleep_ns(5 * PJ_MILLISECOND);
    }
    check_feeds(labeller);
}

/* A user can give a cgroup any pod's uid, so only root's are believed. Podman's ids are longer. */
static bool may_ask_for(const struct pj_labeller *labeller, const struct pj_tracked_cgroup *cgroup)
{
    size_t length = strlen(cgroup->pod_id);

    return labeller->pods && cgroup->labels.creator == 0 &&
           (length > 0 ? length < PJ_ID_SIZE - 1 : pj_labels_in_kubernetes(&cgroup->labels));
}

/* A sandbox's overhead lies outside its pod's cgroup, so it is known only by name. */
static json_t *find_pod(const struct pj_labeller *labeller, const struct pj_tracked_cgroup *cgroup)
{
    if (!may_ask_for(labeller, cgroup))
        return NULL;
    if (cgroup->pod_id[0])
        return pj_feed_find(labeller->pods, cgroup->pod_id);
    return pj_feed_find_by_name(labeller->pods, cgroup->labels.of[PJ_LABEL_NAMESPACE],
                                cgroup->labels.of[PJ_LABEL_POD]);
}

void pj_labeller_name(struct pj_labeller *labeller, struct pj_tracked_cgroup *cgroup)
{
    struct pj_name_request *request = cgroup->request;
    struct pj_labels *found = &request->labels;

    PJ_AUTO(json_decref) json_t *pod = request->is_answered ? NULL : find_pod(labeller, cgroup);
    const char *name =
        request->key.registry == PJ_REGISTRY_OCI ? pj_digest_container(pod, request->key.id) : NULL;
    if (!pod || (!name && pj_labels_in_kubernetes(&cgroup->labels)))
        return;

    if (pj_format_new(&found->of[PJ_LABEL_NAMESPACE], "%s", pj_json_member(pod, "namespace")) < 0 ||
        pj_format_new(&found->of[PJ_LABEL_POD], "%s", pj_json_member(pod, "name")) < 0)
        return;

    /* One that already goes by its id alone is named once more, with its pod. */
    cgroup->awaits_name = true;
    if (name && pj_format_new(&found->of[PJ_LABEL_NAME], "%s", name) == 0) {
        found->kind = PJ_KIND_KUBERNETES;
        pj_namer_answer(cgroup->namer, request);
    }
}

/* The runtime's files name the namespace too, so a tenant who spoils their pod cannot hide it. */
static json_t *find_namespace(const struct pj_labeller *labeller,
                              const struct pj_tracked_cgroup *cgroup, const json_t *pod)
{
    const char *name = json_string_value(json_object_get(pod, "namespace"));

    if (!name && may_ask_for(labeller, cgroup) && pj_labels_in_kubernetes(&cgroup->labels))
        name = cgroup->labels.of[PJ_LABEL_NAMESPACE];
    return name && labeller->namespaces ? pj_feed_find(labeller->namespaces, name) : NULL;
}

/* Where the server has forgotten a pod or its namespace, the cgroup keeps what it has. */
static void take_pod(struct pj_labeller *labeller, struct pj_tracked_cgroup *cgroup)
{
    const struct pj_strings *tags = &labeller->options->groupings.tags;
    __attribute__((cleanup(pj_labels_clear))) struct pj_labels fresh = {0};

    PJ_AUTO(json_decref) json_t *pod = find_pod(labeller, cgroup);
    PJ_AUTO(json_decref) json_t *space = find_namespace(labeller, cgroup, pod);
    bool has_lost_pod = !pod && cgroup->has_pod;
    bool has_lost_space = !space && cgroup->has_namespace && labeller->namespaces;
    if ((!pod && !space) || has_lost_pod || has_lost_space)
        return;

    int err = pj_labels_copy(&cgroup->labels, &fresh);
    if (err == 0 && pod)
        err = pj_digest_label_pod(pod, tags, &fresh);
    if (err == 0 && space)
        err = pj_digest_label_namespace(space, tags, &fresh);

    cgroup->has_pod = err == 0 && pod;
    cgroup->has_namespace = err == 0 && (space || !labeller->namespaces);
    cgroup->own_millicpus = pj_digest_millicpus(pod, &cgroup->labels);
    cgroup->pod_millicpus = pj_digest_millicpus(pod, NULL);
    if (pod && cgroup->ended)
        fresh.request_millicpus = MAX(fresh.request_millicpus, cgroup->own_millicpus);
    if (err == 0 && !pj_labels_equal(&cgroup->labels, &fresh)) {
        struct pj_labels old = cgroup->labels;

        cgroup->labels = fresh;
        fresh = old;
        cgroup->shared_is_stale = true;
    }
}

static unsigned find_awaited(const struct pj_labeller *labeller,
                             const struct pj_tracked_cgroup *cgroup)
{
    bool is_container = cgroup->request && cgroup->request->key.registry <= PJ_REGISTRY_KATA;
    unsigned awaited = cgroup->request ? PJ_AWAITS_CONTAINER : 0;

    if (!may_ask_for(labeller, cgroup))
        return is_container ? awaited | PJ_AWAITS_POD : awaited;

    if (!cgroup->has_pod || cgroup->awaits_name)
        awaited |= PJ_AWAITS_POD;
    if (!cgroup->has_namespace)
        awaited |= PJ_AWAITS_NAMESPACE;
    return awaited;
}

static void warn_of_no_pods(struct pj_labeller *labeller)
{
    struct pj_feed_status pods = pj_feed_status(labeller->pods);

    if (pods.is_listed && pods.n_changes == 0)
        pj_fault_raise(&labeller->no_pods, labeller->log,
                       "the Kubernetes API server has no pod on a node called %s, so the pods here "
                       "have no labels. Set KubernetesNode to this node's name",
                       labeller->server.node);
}

void pj_labeller_take_new(struct pj_labeller *labeller, const struct pj_tracked_list *cgroups,
                          bool is_last)
{
    uint64_t now_ns = pj_now_ns();
    bool are_needed =
        labeller->options->groupings.count > 0 || pj_options_keep_ledger(labeller->options);
    struct pj_tracked_cgroup *cgroup;

    if (!labeller->pods && !are_needed)
        return;

    TAILQ_FOREACH(cgroup, cgroups, link) {
        if (cgroup->is_labelled)
            continue;
        if (!cgroup->has_pod || !cgroup->has_namespace)
            take_pod(labeller, cgroup);

        unsigned awaited = find_awaited(labeller, cgroup);
        bool is_overdue = now_ns - cgroup->born_ns >= wait_ns(labeller);

        if (is_overdue && !cgroup->has_pod && may_ask_for(labeller, cgroup))
            warn_of_no_pods(labeller);
        cgroup->is_labelled = awaited == 0;
        if (!are_needed || is_last || is_overdue)
            awaited = 0;
        cgroup->shared_is_stale |= cgroup->labels.awaited != awaited;
        cgroup->labels.awaited = awaited;
    }
    if (labeller->pods)
        pj_pod_requests_divide(cgroups);
}

void pj_labeller_take_changes(struct pj_labeller *labeller, const struct pj_tracked_list *cgroups)
{
    struct pj_tracked_cgroup *cgroup;

    if (!labeller->pods)
        return;

    uint64_t n_changes = check_feeds(labeller);
    if (n_changes != labeller->n_changes) {
        TAILQ_FOREACH(cgroup, cgroups, link) {
            if (cgroup->has_pod || cgroup->has_namespace)
                take_pod(labeller, cgroup);
            if (cgroup->has_pod != cgroup->labels.is_from_api)
                cgroup->is_labelled = false;
        }
    }
    labeller->n_changes = n_changes;

    uint64_t age_ns = wait_ns(labeller) + KEEP_DELETED_NS;
    pj_feed_prune(labeller->pods, age_ns);
    if (labeller->namespaces)
        pj_feed_prune(labeller->namespaces, age_ns);
}
