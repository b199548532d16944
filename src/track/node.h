/* SPDX-License-Identifier: MIT */
/* A cgroup in the tree's mirror of the hierarchy, and the rule for which ones are counted. */
#pragma once

#include "track/workload.h"

#include <stdint.h>
#include <sys/queue.h>

struct pj_node;

struct pj_tree_listener {
    /* Returns a cookie for the cgroup, or NULL to be asked again later. */
    void *(*chosen)(void *context, const struct pj_node *node);
    void (*chowned)(void *context, void *cookie);
    void (*released)(void *context, void *cookie);
    void *context;
};

struct pj_node {
    const char *path; /* stored after the node */
    uint64_t id;      /* its inode */
    int depth;
    uid_t tenant; /* the owner of its topmost non-root ancestor or itself; else 0 */
    enum pj_role role;
    bool is_delegated;  /* it is the top of a subtree that is not root's */
    bool is_new;        /* it was just made, and nothing above it has counted its work */
    bool has_processes; /* read only if pj_node_depends_on_processes() */
    bool is_usual_pod;  /* not sandboxed, so its cgroup.procs need not be read again */

    struct pj_node *parent;
    TAILQ_HEAD(, pj_node) children;
    TAILQ_ENTRY(pj_node) siblings;

    int watch; /* -1 if none */
    bool watches_processes;
    bool listed; /* by the scan in progress */

    bool holds_workload, wanted;
    bool is_outer; /* it is wanted only for the work in it that no other wanted node has */
    void *cookie;  /* the listener's, while it is counted */
};

/* Whether the node is counted or not depending on whether it has processes of its own. */
bool pj_node_depends_on_processes(const struct pj_node *node);

/* Whether the work in the node is being counted, as its own or as part of a node above it. */
bool pj_node_is_counted(const struct pj_node *node);

/* Decides which nodes are counted, and tells the listener of changes. It releases before it
 * chooses, so only outer cgroups ever overlap others. Returns false if the listener refused one. */
bool pj_node_choose(struct pj_node *root, const struct pj_tree_listener *listener);

const char *pj_node_why_left_out(const struct pj_node *node, bool by_depth);

/* The next node of the tree, parents before their children; NULL after the last. */
struct pj_node *pj_node_next(const struct pj_node *node);
