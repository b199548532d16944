/* SPDX-License-Identifier: MIT */
/* An event only says where to look. The mirror is always updated from what the file system holds
 * at that moment, so events that are late, doubled or out of order do no harm. */
#include "track/tree.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "config/options.h"
#include "track/procs.h"
#include "track/quota.h"
#include "track/watch.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#define SCAN_PERIOD_NS (60 * PJ_SECOND)

PJ_DEFINE_CLEANUP(DIR *, closedir)

struct pj_tree {
    struct pj_tree_options options;
    struct pj_node *root;
    struct pj_index by_path;
    struct pj_watcher watcher;
    struct pj_quota quota;
    size_t n_unseen;
    uint64_t scanned_ns;
    bool changed;
    bool is_at_birth;   /* an event says that the path which is being looked at is new */
    bool has_undecided; /* some node's cgroup.procs must be read in each sweep */
    struct pj_fault no_root, over_quota, unreadable;
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct pj_node *)a)->path, ((const struct pj_node *)b)->path);
}

static struct pj_node *find_node(const struct pj_tree *tree, const char *path)
{
    return pj_index_find(&tree->by_path, &(struct pj_node){.path = path});
}

static void drop_node(struct pj_tree *tree, struct pj_node *node)
{
    const struct pj_tree_listener *listener = &tree->options.listener;

    for (struct pj_node *child = TAILQ_FIRST(&node->children), *next; child; child = next) {
        next = TAILQ_NEXT(child, siblings);
        drop_node(tree, child);
    }
    if (node->cookie && listener->released)
        listener->released(listener->context, node->cookie);

    if (node->parent)
        TAILQ_REMOVE(&node->parent->children, node, siblings);
    else
        tree->root = NULL;
    pj_watcher_remove(&tree->watcher, node);
    pj_index_remove(&tree->by_path, node);
    pj_quota_return(&tree->quota, node->tenant);
    free(node);
    tree->changed = true;
}

static struct pj_node *add_node(struct pj_tree *tree, struct pj_node *parent, const char *path,
                                const struct stat *status)
{
    size_t path_size = strlen(path) + 1;
    uid_t tenant = 0;

    if (parent)
        tenant = parent->tenant ?: status->st_uid;
    if (!pj_quota_take(&tree->quota, tenant)) {
        tree->n_unseen++;
        pj_fault_raise(
            &tree->over_quota, tree->options.log,
            "too many cgroups to follow (%zu in all, or %zu made by one user), beginning "
            "with %s. Those already counted are not affected. Raise MaxCgroups",
            tree->quota.max, tree->quota.max_for_tenant, path);
        return NULL;
    }

    struct pj_node *node = calloc(1, sizeof *node + path_size);
    if (node)
        node->path = memcpy(node + 1, path, path_size);
    if (!node || pj_index_add(&tree->by_path, node) < 0) {
        pj_quota_return(&tree->quota, tenant);
        free(node);
        tree->watcher.needs_scan = true;
        return NULL;
    }

    struct pj_workload workload;
    pj_workload_describe(path, strlen(tree->options.root), tree->options.depth, &workload);

    node->id = status->st_ino;
    node->parent = parent;
    node->depth = parent ? parent->depth + 1 : 0;
    node->tenant = tenant;
    node->role = workload.role;
    node->is_new = tree->is_at_birth && !pj_node_is_counted(parent);
    node->watch = -1;
    TAILQ_INIT(&node->children);
    if (parent)
        TAILQ_INSERT_TAIL(&parent->children, node, siblings);
    else
        tree->root = node;
    tree->changed = true;
    return node;
}

static bool has_populated_container(const struct pj_node *pod)
{
    const struct pj_node *child;

    TAILQ_FOREACH(child, &pod->children, siblings) {
        if (child->role == PJ_ROLE_SEALED && pj_cgroup_is_populated(child->path))
            return true;
    }
    return false;
}

static void look_at_processes(struct pj_tree *tree, struct pj_node *node)
{
    if (!pj_node_depends_on_processes(node))
        return;

    tree->has_undecided = true;

    /* Watch first, so that a process that arrives just after the read is reported. */
    pj_watcher_add(&tree->watcher, node);

    int has_processes = pj_cgroup_has_processes(node->path);
    if (has_processes < 0)
        return;

    if (node->role == PJ_ROLE_POD && has_populated_container(node)) {
        node->is_usual_pod = !has_processes;
        has_processes = false;
        pj_watcher_add(&tree->watcher, node);
    }
    tree->changed |= node->has_processes != has_processes;
    node->has_processes = has_processes;
}

static void cannot_read(struct pj_tree *tree, const char *path, int err)
{
    if (err == -ENOENT || err == -ENODEV)
        return;

    tree->watcher.needs_scan = true;
    pj_fault_raise(&tree->unreadable, tree->options.log, "cannot read the cgroup %s: %s%s", path,
                   pj_strerror(err), err == -EACCES ? ". Grant CAP_DAC_READ_SEARCH" : "");
}

static void sync_path(struct pj_tree *tree, struct pj_node *parent, const char *path);

static void sync_child(struct pj_tree *tree, struct pj_node *parent, const char *name)
{
    char path[PATH_MAX - NAME_MAX]; /* which leaves room for the names of its files */

    if (pj_format(path, sizeof path, "%s/%s", parent->path, name) == 0)
        sync_path(tree, parent, path);
}

static int list_children(struct pj_tree *tree, struct pj_node *node)
{
    struct stat status;

    /* A directory has two links, and one more for each child. Most cgroups have none. */
    if (stat(node->path, &status) == 0 && status.st_nlink == 2)
        return 0;

    PJ_AUTO(closedir) DIR *stream = opendir(node->path);
    if (!stream)
        return -errno;

    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry)
            return -errno;
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            sync_child(tree, node, entry->d_name);
    }
}

static void scan(struct pj_tree *tree, struct pj_node *node)
{
    struct pj_node *child, *next;

    if (node->role == PJ_ROLE_SEALED || node->depth == PJ_MAX_DEPTH)
        return;

    /* Watch first, so that a child made during the listing is reported. */
    pj_watcher_add(&tree->watcher, node);
    TAILQ_FOREACH(child, &node->children, siblings)
        child->listed = false;

    int err = list_children(tree, node);
    if (err < 0) {
        cannot_read(tree, node->path, err);
        return;
    }
    for (child = TAILQ_FIRST(&node->children); child; child = next) {
        next = TAILQ_NEXT(child, siblings);
        if (!child->listed)
            drop_node(tree, child);
    }
    look_at_processes(tree, node);
}

/* Makes the mirror of one path, and of all below it, agree with the file system. */
static void sync_path(struct pj_tree *tree, struct pj_node *parent, const char *path)
{
    struct pj_node *node = find_node(tree, path);
    struct stat status;

    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT && errno != ENODEV) {
        cannot_read(tree, path, -errno);
        if (node)
            node->listed = true;
        return;
    }

    /* A new inode at the same path is a new cgroup. */
    if (node && (!exists || node->id != status.st_ino)) {
        drop_node(tree, node);
        node = NULL;
    }
    if (!node && exists)
        node = add_node(tree, parent, path, &status);
    if (node) {
        bool is_delegated =
            parent && !parent->tenant && !parent->is_delegated && status.st_uid != 0;

        tree->changed |= node->is_delegated != is_delegated;
        node->is_delegated = is_delegated;
        node->listed = true;
        scan(tree, node);
    }
}

static void sync_root(struct pj_tree *tree)
{
    const char *root = tree->options.root;

    pj_watcher_anchor(&tree->watcher, root);
    sync_path(tree, NULL, root);
    if (tree->root)
        pj_fault_clear(&tree->no_root, tree->options.log, "%s has appeared", root);
    else if (!tree->options.root_may_end)
        pj_fault_raise(&tree->no_root, tree->options.log,
                       "CgroupRoot %s does not exist; waiting for it", root);
}

static bool root_is_unchanged(const struct pj_tree *tree)
{
    struct stat status;

    return tree->root && stat(tree->options.root, &status) == 0 && status.st_ino == tree->root->id;
}

static void report_chown(const struct pj_tree *tree, const struct pj_node *parent, const char *name)
{
    const struct pj_tree_listener *listener = &tree->options.listener;
    char path[PATH_MAX];

    pj_format(path, sizeof path, "%s/%s", parent->path, name);

    const struct pj_node *node = find_node(tree, path);
    if (node && node->cookie)
        listener->chowned(listener->context, node->cookie);
}

static void apply_change(void *context, struct pj_node *node, const struct inotify_event *event)
{
    struct pj_tree *tree = context;

    if (!node) {
        if (!root_is_unchanged(tree))
            sync_root(tree);
    } else if (!(event->mask & IN_ISDIR)) {
        look_at_processes(tree, node);
    } else if (event->mask & IN_ATTRIB) {
        report_chown(tree, node, event->name);
        if (!node->tenant && !node->is_delegated)
            sync_child(tree, node, event->name);
    } else {
        tree->is_at_birth = event->mask & IN_CREATE;
        sync_child(tree, node, event->name);
        tree->is_at_birth = false;
        look_at_processes(tree, node);
    }
}

static void scan_all(struct pj_tree *tree)
{
    const struct pj_log *log = tree->options.log;

    tree->watcher.needs_scan = false;
    tree->n_unseen = 0;
    tree->scanned_ns = pj_now_ns();
    pj_watcher_open(&tree->watcher);
    sync_root(tree);

    if (!tree->watcher.needs_scan) {
        pj_fault_clear(&tree->unreadable, log, "all cgroups can be read again");
        pj_fault_clear(&tree->watcher.unwatched, log, "all cgroups are watched again");
    }
    if (tree->n_unseen == 0)
        pj_fault_clear(&tree->over_quota, log, "all cgroups are followed again");
}

static void choose(struct pj_tree *tree)
{
    if (tree->changed && tree->root)
        tree->changed = !pj_node_choose(tree->root, &tree->options.listener);
}

void pj_tree_update(struct pj_tree *tree)
{
    pj_watcher_drain(&tree->watcher, apply_change, tree);
    choose(tree);
}

void pj_tree_check(struct pj_tree *tree)
{
    pj_watcher_drain(&tree->watcher, apply_change, tree);
    if (tree->watcher.needs_scan || !root_is_unchanged(tree) ||
        pj_now_ns() - tree->scanned_ns > SCAN_PERIOD_NS) {
        scan_all(tree);
    } else if (tree->has_undecided) {
        /* A process that exits, or is cloned into a cgroup, causes no event. */
        tree->has_undecided = false;
        for (struct pj_node *node = tree->root; node; node = pj_node_next(node))
            look_at_processes(tree, node);
    }
    choose(tree);
}

struct pj_tree *pj_tree_new(const struct pj_tree_options *options)
{
    struct pj_tree *tree = calloc(1, sizeof *tree);
    if (!tree)
        return NULL;

    tree->options = *options;
    tree->by_path.compare = compare_paths;
    pj_watcher_init(&tree->watcher, options->log);
    pj_quota_init(&tree->quota, options->max_cgroups);
    return tree;
}

void pj_tree_free(struct pj_tree *tree)
{
    if (!tree)
        return;

    tree->options.listener.released = NULL;
    pj_watcher_close(&tree->watcher);
    if (tree->root)
        drop_node(tree, tree->root);
    free(tree);
}

int pj_tree_fd(const struct pj_tree *tree)
{
    return tree->watcher.fd;
}

uint64_t pj_tree_root_id(const struct pj_tree *tree)
{
    return tree->root ? tree->root->id : 0;
}

void *pj_tree_find_cookie(const struct pj_tree *tree, const char *path)
{
    const struct pj_node *node = find_node(tree, path);

    return node ? node->cookie : NULL;
}

size_t pj_tree_count_unseen(const struct pj_tree *tree)
{
    return tree->n_unseen;
}

void pj_tree_visit(const struct pj_tree *tree,
                   void (*visit)(void *context, const char *path, void *cookie, const char *reason),
                   void *context)
{
    for (const struct pj_node *node = tree->root; node; node = pj_node_next(node))
        visit(context, node->path, node->cookie,
              node->cookie ? NULL : pj_node_why_left_out(node, tree->options.depth != PJ_UNSET));
}
