/* SPDX-License-Identifier: MIT */
#include "track/naming.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

int pj_naming_open(struct pj_naming *naming, const struct pj_options *options,
                   struct pj_labeller *labeller, const struct pj_log *log)
{
    naming->labeller = labeller;
    naming->log = log;
    if (pj_namer_open(&naming->root_namer, options) < 0)
        return -ENOMEM;
    return pj_namer_open(&naming->user_namer, options);
}

void pj_naming_close(struct pj_naming *naming)
{
    pj_namer_close(&naming->root_namer);
    pj_namer_close(&naming->user_namer);
}

/* Runtimes keep no file for a pod's cgroup, so it is looked up by the id of a container in it. */
static int find_any_container(const char *pod_path, char id[PJ_ID_SIZE])
{
    PJ_AUTO_STRINGS struct pj_strings entries = {0};

    int err = pj_dir_list(pod_path, ".", &entries);
    for (size_t i = 0; i < entries.count && !id[0]; i++) {
        struct pj_workload child;
        char path[PATH_MAX];

        pj_format(path, sizeof path, "%s/%s", pod_path, entries.items[i]);
        pj_workload_recognise(path, strlen(pod_path), &child);
        if (child.registry == PJ_REGISTRY_OCI)
            memcpy(id, child.id, PJ_ID_SIZE);
    }
    return err;
}

int pj_naming_ask(struct pj_naming *naming, struct pj_tracked_cgroup *cgroup,
                  const struct pj_workload *workload)
{
    struct pj_name_key key = {.registry = workload->registry, .owner = cgroup->labels.owner};

    memcpy(key.id, workload->id, sizeof key.id);
    memcpy(key.pod_id, workload->pod_id, sizeof key.pod_id);
    pj_format(key.path_name, sizeof key.path_name, "%s", workload->name);
    if (workload->role == PJ_ROLE_POD && pj_is_shortage(find_any_container(cgroup->path, key.id)))
        return -ENOMEM;

    cgroup->namer = key.owner ? &naming->user_namer : &naming->root_namer;
    cgroup->request = pj_namer_ask(cgroup->namer, &key);
    cgroup->awaits_name = true;
    return cgroup->request ? 0 : -ENOMEM;
}

void pj_naming_attend(struct pj_naming *naming)
{
    pj_namer_attend(&naming->root_namer);
    pj_namer_attend(&naming->user_namer);
}

uint64_t pj_naming_due_ns(const struct pj_naming *naming)
{
    return MIN(naming->root_namer.due_ns, naming->user_namer.due_ns);
}

void pj_naming_take(struct pj_naming *naming, const struct pj_tracked_list *cgroups,
                    uint64_t patience_ns, int max_held_sweeps,
                    void (*changed)(void *context, struct pj_tracked_cgroup *cgroup), void *context)
{
    uint64_t deadline_ns = pj_now_ns() + patience_ns;
    struct pj_tracked_cgroup *cgroup;

    pj_namer_flush(&naming->root_namer, patience_ns);
    pj_namer_flush(&naming->user_namer, pj_ns_until(deadline_ns));

    TAILQ_FOREACH(cgroup, cgroups, link) {
        struct pj_name_request *request = cgroup->request;

        if (!request)
            continue;
        pj_labeller_name(naming->labeller, cgroup);
        if (!request->is_answered) {
            if (!cgroup->awaits_name || max_held_sweeps < 0 ||
                (!cgroup->ended && cgroup->held_sweeps++ < max_held_sweeps))
                continue;
            request->is_overdue = true;
            pj_log(naming->log, PJ_DEBUG, "no name yet for %s", cgroup->path);
        }

        pj_labels_merge(&cgroup->labels, &request->labels);
        if (request->is_answered)
            pj_namer_cancel(cgroup->namer, PJ_TAKE(cgroup->request));
        cgroup->awaits_name = cgroup->has_namespace = cgroup->is_labelled = false;
        changed(context, cgroup);
    }
}
