/* SPDX-License-Identifier: MIT */
#include "track/tracer.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <string.h>

#define MAX_AGE_NS (30 * PJ_SECOND)
#define MAX_GENERATIONS 64
#define UP "/.."

/* The path in the line for our hierarchy, such as "0::/a" or "7:cpu,perf_event:/a"; "" for "/". */
static int read_cgroup(const char *proc, const char *process, bool v1, char path[PATH_MAX])
{
    char name[32], text[4 * PATH_MAX], *rest = text;

    pj_format(name, sizeof name, "%s/cgroup", process);

    int err = pj_file_read(proc, name, text, sizeof text);
    for (char *line; err == 0 && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");

        const char *controllers = strsep(&line, ":");
        if (line && (v1 ? pj_list_has(controllers, "perf_event") : !*controllers))
            return pj_format(path, PATH_MAX, "%s", strcmp(line, "/") == 0 ? "" : line);
    }
    return err ?: -ENOENT;
}

static size_t count_ups(const char **path)
{
    size_t count = 0;

    for (; pj_path_below(*path, UP); count++)
        *path += strlen(UP);
    return count;
}

static bool lists_us(const char *dir, const char *inner)
{
    char name[PATH_MAX], text[4096] = "\n", own[32];

    pj_format(name, sizeof name, ".%s/cgroup.procs", inner);
    pj_format(own, sizeof own, "\n%d\n", getpid());
    if (pj_file_read(dir, name, text + 1, sizeof text - 2) < 0)
        return false;
    pj_append(text, sizeof text, "", "\n");
    return strstr(text, own) != NULL;
}

/* Extends `dir` by `depth` names, to the directory that has this process at `inner`. */
static bool find_own(char dir[PATH_MAX], size_t depth, const char *inner)
{
    PJ_AUTO_STRINGS struct pj_strings names = {0};
    size_t length = strlen(dir);

    if (depth == 0)
        return lists_us(dir, inner);

    pj_dir_list(dir, ".", &names);
    for (size_t i = 0; i < names.count; i++) {
        if (pj_format(dir + length, PATH_MAX - length, "/%s", names.items[i]) == 0 &&
            find_own(dir, depth - 1, inner))
            return true;
    }
    dir[length] = '\0';
    return false;
}

/* In a pod, paths are relative to the pod's own cgroup, whose name the kernel does not tell. */
static bool prepare(struct pj_tracer *tracer)
{
    const char *rest = tracer->subtree;
    char dir[PATH_MAX], inner[PATH_MAX];

    if (pj_root_find_mount(&tracer->root, tracer->point, tracer->subtree) < 0)
        return false;

    size_t depth = count_ups(&rest);
    if (depth == 0 || *rest)
        return true;

    memcpy(dir, tracer->point, sizeof dir);
    if (read_cgroup("/proc", "self", tracer->root.v1, inner) == 0 && find_own(dir, depth, inner))
        pj_format(tracer->own, sizeof tracer->own, "%s", dir + strlen(tracer->point));
    return true;
}

/* Where the directory of a path from /proc is. Returns false if that is not below the mount. */
static bool locate(const struct pj_tracer *tracer, const char *path, char dir[PATH_MAX])
{
    if (!tracer->own[0]) {
        const char *rest = pj_path_below(path, tracer->subtree);

        return rest && !pj_path_below(rest, UP) &&
               pj_format(dir, PATH_MAX, "%s%s", tracer->point, rest) == 0;
    }

    /* The path starts at our cgroup namespace, and each "/.." drops one name from that. */
    const char *end = strchr(tracer->own, '\0');
    for (size_t n_ups = count_ups(&path); end && n_ups > 0; n_ups--)
        end = memrchr(tracer->own, '/', (size_t)(end - tracer->own));
    return end && pj_format(dir, PATH_MAX, "%s%.*s%s", tracer->point, (int)(end - tracer->own),
                            tracer->own, path) == 0;
}

static bool descends(const struct pj_tracer *tracer, pid_t pid)
{
    for (int i = 0; i < MAX_GENERATIONS && pid > 1 && pid != tracer->ancestor; i++) {
        char name[32], text[512];

        pj_format(name, sizeof name, "%d/stat", pid);

        /* "PID (NAME) STATE PARENT ..." */
        const char *end =
            pj_file_read(tracer->proc, name, text, sizeof text) == 0 ? strrchr(text, ')') : NULL;
        pid = end && strlen(end) > 4 ? (pid_t)strtol(end + 4, NULL, 10) : 0;
    }
    return pid > 0 && pid == tracer->ancestor;
}

/* Leaves the answer as it was if the process has ended: a driver tells of its last work later. */
static void trace(struct pj_tracer *tracer, struct pj_traced *known)
{
    char process[16], path[PATH_MAX], dir[PATH_MAX];
    const char *rest = NULL;

    known->traced_ns = pj_now_ns();
    pj_format(process, sizeof process, "%d", known->pid);
    if (tracer->by_descent) {
        rest = known->path || descends(tracer, known->pid) ? "" : NULL;
        if (!tracer->ancestor)
            known->traced_ns = 0;
    } else {
        tracer->is_ready = tracer->is_ready || prepare(tracer);
        if (!tracer->is_ready || read_cgroup(tracer->proc, process, tracer->root.v1, path) < 0) {
            if (!known->path)
                known->traced_ns = 0;
            return;
        }
        pj_cut_suffix(path, " (deleted)");
        rest = locate(tracer, path, dir) ? pj_path_below(dir, tracer->root.path) : NULL;
    }
    free(known->path);
    known->path = rest ? strdup(rest) : NULL;
}

const char *pj_tracer_find(struct pj_tracer *tracer, pid_t pid)
{
    size_t low = 0;

    for (size_t high = tracer->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (tracer->known[middle].pid < pid)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == tracer->count || tracer->known[low].pid != pid) {
        if (PJ_RESERVE(tracer->known, tracer->capacity, tracer->count + 1) < 0)
            return NULL;
        memmove(&tracer->known[low + 1], &tracer->known[low],
                (tracer->count++ - low) * sizeof *tracer->known);
        tracer->known[low] = (struct pj_traced){.pid = pid};
        trace(tracer, &tracer->known[low]);
    }
    tracer->known[low].is_wanted = true;
    return tracer->known[low].path;
}

void pj_tracer_refresh(struct pj_tracer *tracer)
{
    uint64_t now_ns = pj_now_ns();
    size_t n_kept = 0;

    /* The search for our own cgroup can fail for a passing reason. */
    tracer->is_ready &= tracer->own[0] || !pj_path_below(tracer->subtree, UP);
    for (size_t i = 0; i < tracer->count; i++) {
        struct pj_traced known = tracer->known[i];

        if (!known.is_wanted) {
            free(known.path);
            continue;
        }
        if (now_ns - known.traced_ns > MAX_AGE_NS)
            trace(tracer, &known);
        known.is_wanted = false;
        tracer->known[n_kept++] = known;
    }
    tracer->count = n_kept;
}

void pj_tracer_clear(struct pj_tracer *tracer)
{
    for (size_t i = 0; i < tracer->count; i++)
        free(tracer->known[i].path);
    free(tracer->known);
}
