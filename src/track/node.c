/* SPDX-License-Identifier: MIT */
/* These walks recurse no deeper than the tree, which PJ_MAX_DEPTH bounds. */
#include "track/node.h"

bool pj_node_depends_on_processes(const struct pj_node *node)
{
    if (node->role == PJ_ROLE_POD)
        return !node->is_usual_pod;
    return node->role == PJ_ROLE_PLAIN && !TAILQ_EMPTY(&node->children);
}

/* Returns whether the node is a recognised workload, or holds one. */
static bool find_workloads(struct pj_node *node)
{
    struct pj_node *child;

    node->holds_workload = false;
    TAILQ_FOREACH(child, &node->children, siblings)
        node->holds_workload |= find_workloads(child);

    return node->holds_workload || node->role == PJ_ROLE_SEALED || node->role == PJ_ROLE_UNIT;
}

static bool is_countable(const struct pj_node *node)
{
    if (node->role == PJ_ROLE_POD)
        return node->has_processes;
    if (node->role == PJ_ROLE_NONE || node->role == PJ_ROLE_HOME || node->holds_workload)
        return false;
    return !pj_node_depends_on_processes(node) || node->has_processes;
}

/* For one that is not countable as a whole: whether there is somebody to pay for the rest of it. */
static bool has_payer(const struct pj_node *node)
{
    if (node->role == PJ_ROLE_PLAIN)
        return node->has_processes || node->is_delegated;
    return node->role == PJ_ROLE_UNIT || node->role == PJ_ROLE_HOME;
}

static bool covers_its_children(const struct pj_node *node)
{
    return node->wanted && !node->is_outer;
}

bool pj_node_is_counted(const struct pj_node *node)
{
    for (; node; node = node->parent) {
        if (node->cookie && !node->is_outer)
            return true;
    }
    return false;
}

static void release(struct pj_node *node, bool covered, const struct pj_tree_listener *listener)
{
    struct pj_node *child;
    bool was_outer = node->is_outer;

    node->is_outer = !covered && !is_countable(node) && has_payer(node);
    node->wanted = node->is_outer || (!covered && is_countable(node));
    if (node->cookie && (!node->wanted || node->is_outer != was_outer)) {
        listener->released(listener->context, node->cookie);
        node->cookie = NULL;
    }
    TAILQ_FOREACH(child, &node->children, siblings)
        release(child, covered || covers_its_children(node), listener);
}

static bool choose(struct pj_node *node, const struct pj_tree_listener *listener)
{
    struct pj_node *child;

    if (node->wanted && !node->cookie)
        node->cookie = listener->chosen(listener->context, node);
    node->is_new = false;

    bool all_taken = node->cookie || !node->wanted;
    TAILQ_FOREACH(child, &node->children, siblings)
        all_taken &= choose(child, listener);
    return all_taken;
}

bool pj_node_choose(struct pj_node *root, const struct pj_tree_listener *listener)
{
    find_workloads(root);
    release(root, false, listener);
    return choose(root, listener);
}

const char *pj_node_why_left_out(const struct pj_node *node, bool by_depth)
{
    for (const struct pj_node *above = node->parent; above; above = above->parent) {
        if (covers_its_children(above))
            return "it is counted as part of a cgroup above it";
    }
    if (by_depth)
        return "it is not at the given Depth";
    if (!node->parent)
        return "it is the root";
    if (node->role == PJ_ROLE_NONE || node->role == PJ_ROLE_POD)
        return "it is a slice, a pod or a helper";
    return node->holds_workload ? "it has workloads inside it, and no processes of its own"
                                : "it has children, and no processes of its own";
}

struct pj_node *pj_node_next(const struct pj_node *node)
{
    if (!TAILQ_EMPTY(&node->children))
        return TAILQ_FIRST(&node->children);

    while (node->parent && !TAILQ_NEXT(node, siblings))
        node = node->parent;
    return node->parent ? TAILQ_NEXT(node, siblings) : NULL;
}
