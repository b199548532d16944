/* SPDX-License-Identifier: MIT */
#include "track/watch.h"

#include "base/text.h"

#include <string.h>
#include <unistd.h>

#define CHILD_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ATTRIB | IN_ONLYDIR)
#define MAX_READS 64

static int compare_watches(const void *a, const void *b)
{
    return PJ_COMPARE(((const struct pj_node *)a)->watch, ((const struct pj_node *)b)->watch);
}

static void fall_back_to_scans(struct pj_watcher *watcher, int err)
{
    const char *remedy = "";

    if (err == -ENOSPC)
        remedy = ". Raise the sysctl fs.inotify.max_user_watches";
    else if (err == -EMFILE)
        remedy = ". Raise the sysctl fs.inotify.max_user_instances";

    watcher->needs_scan = true;
    pj_fault_raise(&watcher->unwatched, watcher->log,
                   "cannot watch for new cgroups (%s), so they are looked for at each interval and "
                   "short-lived ones may be missed%s",
                   pj_strerror(err), remedy);
}

void pj_watcher_init(struct pj_watcher *watcher, const struct pj_log *log)
{
    *watcher = (struct pj_watcher){
        .fd = -1,
        .anchor = -1,
        .nodes = {.compare = compare_watches},
        .log = log,
    };
}

void pj_watcher_open(struct pj_watcher *watcher)
{
    if (watcher->fd < 0)
        watcher->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (watcher->fd < 0)
        fall_back_to_scans(watcher, -errno);
}

void pj_watcher_close(struct pj_watcher *watcher)
{
    if (watcher->fd >= 0)
        close(watcher->fd);
    watcher->fd = -1;
}

void pj_watcher_anchor(struct pj_watcher *watcher, const char *root)
{
    char path[PATH_MAX];
    int watch = -1;

    pj_format(path, sizeof path, "%s", root);
    for (char *slash;
         watcher->fd >= 0 && watch < 0 && (slash = strrchr(path, '/')) && slash > path;) {
        *slash = '\0';
        watch = inotify_add_watch(watcher->fd, path, CHILD_EVENTS);
    }
    if (watcher->anchor >= 0 && watcher->anchor != watch)
        inotify_rm_watch(watcher->fd, watcher->anchor);
    watcher->anchor = watch;
}

void pj_watcher_add(struct pj_watcher *watcher, struct pj_node *node)
{
    /* Every write to any of a cgroup's files is an IN_MODIFY, so ask only where it matters. */
    bool processes = pj_node_depends_on_processes(node);

    if (watcher->fd < 0 || (node->watch >= 0 && node->watches_processes == processes))
        return;

    int watch =
        inotify_add_watch(watcher->fd, node->path, CHILD_EVENTS | (processes ? IN_MODIFY : 0U));
    if (watch < 0) {
        if (errno != ENOENT)
            fall_back_to_scans(watcher, -errno);
        return;
    }

    node->watches_processes = processes;
    if (watch == node->watch)
        return;

    pj_watcher_remove(watcher, node);
    node->watch = watch;
    if (pj_index_add(&watcher->nodes, node) < 0) {
        node->watch = -1;
        watcher->needs_scan = true;
    }
}

void pj_watcher_remove(struct pj_watcher *watcher, struct pj_node *node)
{
    if (node->watch < 0)
        return;

    pj_index_remove(&watcher->nodes, node);
    if (watcher->fd >= 0)
        inotify_rm_watch(watcher->fd, node->watch);
    node->watch = -1;
}

static void take_event(struct pj_watcher *watcher, const struct inotify_event *event,
                       pj_event_fn *changed, void *context)
{
    struct pj_node *node = pj_index_find(&watcher->nodes, &(struct pj_node){.watch = event->wd});

    if (event->mask & IN_Q_OVERFLOW) {
        watcher->needs_scan = true;
        pj_fault_raise(&watcher->overflow, watcher->log,
                       "cgroups changed faster than they could be followed, so the hierarchy is "
                       "scanned again. Raise the sysctl fs.inotify.max_queued_events");
    } else if (event->wd == watcher->anchor) {
        changed(context, NULL, event);
    } else if (node && event->mask & IN_UNMOUNT) {
        pj_watcher_remove(watcher, node);
        watcher->needs_scan = true;
    } else if (node && event->len > 0 &&
               (event->mask & IN_ISDIR ||
                pj_list_has("cgroup.procs,cgroup.threads,tasks", event->name))) {
        changed(context, node, event);
    }
}

void pj_watcher_drain(struct pj_watcher *watcher, pj_event_fn *changed, void *context)
{
    _Alignas(struct inotify_event) char buffer[16384];

    for (int reads = 0; watcher->fd >= 0 && reads < MAX_READS; reads++) {
        ssize_t length = read(watcher->fd, buffer, sizeof buffer);
        if (length <= 0)
            return;

        for (size_t at = 0; at < (size_t)length;) {
            const struct inotify_event *event = (const void *)(buffer + at);

            take_event(watcher, event, changed, context);
            at += sizeof *event + event->len;
        }
    }
}
