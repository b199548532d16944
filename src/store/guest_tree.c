/* SPDX-License-Identifier: MIT */
#include "store/guest_tree.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define DRAFT ".draft"

static const struct zone {
    const char *dir, *name;
    unsigned needs, sums; /* sets of domains */
} zones[] = {
    {"intel-rapl:0", "package-0", PJ_DOMAIN_BIT(PJ_PACKAGE) | PJ_DOMAIN_BIT(PJ_ESTIMATED),
     PJ_DOMAIN_BIT(PJ_PACKAGE) | PJ_DOMAIN_BIT(PJ_ESTIMATED)},
    {"intel-rapl:0:0", "dram", PJ_DOMAIN_BIT(PJ_DRAM), PJ_DOMAIN_BIT(PJ_DRAM)},
    {"intel-rapl:1", "psys", PJ_DOMAIN_BIT(PJ_REST), ~0U},
};

/* A reader sees the old file or the new one. */
static int replace_file(int dir_fd, const char *name, const char *text)
{
    unlinkat(dir_fd, DRAFT, 0);

    PJ_AUTO_CLOSE int fd = openat(dir_fd, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0)
        return -errno;

    int err = pj_fd_write(fd, text, strlen(text));
    if (err == 0 && renameat(dir_fd, DRAFT, dir_fd, name) < 0)
        return -errno;
    return err;
}

static int replace_number(int dir_fd, const char *name, uint64_t number)
{
    char text[32];

    pj_format(text, sizeof text, "%" PRIu64 "\n", number);
    return replace_file(dir_fd, name, text);
}

/* A link or a file in its place is removed. Returns a descriptor, or -errno. */
static int open_directory(int parent_fd, const char *name)
{
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(parent_fd, name, flags);

    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) {
        unlinkat(parent_fd, name, 0);
        if (mkdirat(parent_fd, name, 0755) == 0 && (fd = openat(parent_fd, name, flags)) >= 0)
            fchmod(fd, 0755);
    }
    return fd < 0 ? -errno : fd;
}

/* Totals that are lost or spoilt begin again at 0, which a guest takes for a reset. */
int pj_guest_totals_add(int top_fd, const char *name, const struct pj_handover *more,
                        struct pj_handover *totals)
{
    PJ_AUTO_CLOSE int dir_fd = open_directory(top_fd, ".totals");
    PJ_AUTO_FREE char *before = NULL;
    char text[PJ_HANDOVER_SIZE];

    if (dir_fd < 0)
        return dir_fd;

    PJ_AUTO_CLOSE int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int err = fd < 0 ? -errno : pj_fd_read_whole(fd, PJ_HANDOVER_SIZE, &before);
    err = err ?: pj_handover_parse(before, totals);
    if (err == -ENOENT || err == -EINVAL)
        *totals = (struct pj_handover){0};
    else if (err < 0)
        return err;

    pj_handover_add(totals, more);
    pj_handover_format(totals, text);
    return replace_file(dir_fd, name, text);
}

static int write_zone(int tree_fd, const struct zone *zone, const struct pj_handover *totals)
{
    uint64_t energy_uj = 0;
    bool is_there = false;
    char name[32];

    for (size_t i = 0; i < PJ_N_HANDED_OVER; i++) {
        if (totals->has[i] && (zone->needs & PJ_DOMAIN_BIT(i)))
            is_there = true;
        if (zone->sums & PJ_DOMAIN_BIT(i))
            energy_uj += totals->energy_uj[i];
    }
    if (!is_there)
        return 0;

    PJ_AUTO_CLOSE int fd = open_directory(tree_fd, zone->dir);
    if (fd < 0)
        return fd;

    pj_format(name, sizeof name, "%s\n", zone->name);
    int err = replace_number(fd, "max_energy_range_uj", INT64_MAX);
    err = err ?: replace_number(fd, "energy_uj", energy_uj);
    err = err ?: replace_number(fd, "time_ns", totals->time_ns);
    return err ?: replace_file(fd, "name", name);
}

int pj_guest_tree_write(int top_fd, const char *name, const struct pj_handover *totals)
{
    PJ_AUTO_CLOSE int fd = open_directory(top_fd, name);
    char text[PJ_HANDOVER_SIZE];

    pj_handover_format(totals, text);

    int err = fd < 0 ? fd : replace_file(fd, PJ_HANDOVER_FILE, text);
    for (size_t i = 0; err == 0 && i < PJ_LENGTH(zones); i++)
        err = write_zone(fd, &zones[i], totals);
    return err;
}
