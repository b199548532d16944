/* SPDX-License-Identifier: MIT */
#include "host/kernel.h"

#include "base/array.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

/* These have a3c3c66670ce, and not its fix: "perf: Fix dangling cgroup pointer in cpuctx". 6.13 and
 * 6.14 are listed whole, because Ubuntu calls every one of its builds .0. */
static const struct {
    unsigned major, minor, first_patch, fixed_patch;
    const char *fix;
} dangling_cgroup[] = {
    {6, 6, 87, 143, "6.6.143"},   {6, 12, 23, 93, "6.12.93"},   {6, 13, 0, UINT_MAX, "6.16"},
    {6, 14, 0, UINT_MAX, "6.16"}, {6, 15, 0, UINT_MAX, "6.16"},
};

static bool is_at_least(struct pj_kernel kernel, unsigned major, unsigned minor)
{
    return kernel.major > major || (kernel.major == major && kernel.minor >= minor);
}

static struct pj_kernel parse_numbers(const char *text)
{
    struct pj_kernel kernel = {0};
    char *end;

    kernel.major = (unsigned)strtoul(text, &end, 10);
    if (*end == '.')
        kernel.minor = (unsigned)strtoul(end + 1, &end, 10);
    if (*end == '.')
        kernel.patch = (unsigned)strtoul(end + 1, &end, 10);
    return kernel;
}

/* A vendor's build of a series that upstream has ended, such as Proxmox's 6.8.12-N, or one that
 * does not say how far it has followed its series. Before 6.2, only Red Hat's has a much newer
 * perf. */
static bool takes_later_patches(struct pj_kernel kernel, const char *release)
{
    bool is_long_term = kernel.major == 6 && (kernel.minor == 6 || kernel.minor == 12);

    if (!is_at_least(kernel, 6, 2))
        return strstr(release, ".el") && kernel.patch == 0 && is_at_least(kernel, 5, 14);
    return kernel.patch == 0 || !is_long_term;
}

/* Debian's release may read 6.12.0-4-amd64. Its version then has "Debian 6.12.41-1". */
struct pj_kernel pj_kernel_parse(const char *release, const char *version)
{
    struct pj_kernel kernel = parse_numbers(release);
    const char *debian = strstr(version, "Debian ");
    struct pj_kernel packaged = parse_numbers(debian ? debian + strlen("Debian ") : "");

    if (kernel.patch == 0 && packaged.major == kernel.major && packaged.minor == kernel.minor)
        return packaged;

    kernel.is_frozen = strchr(release, '-') && takes_later_patches(kernel, release);
    return kernel;
}

struct pj_kernel pj_kernel_running(void)
{
    struct utsname name = {0};

    uname(&name);
    return pj_kernel_parse(name.release, name.version);
}

const char *pj_kernel_close_fix(struct pj_kernel kernel)
{
    for (size_t i = 0; i < PJ_LENGTH(dangling_cgroup); i++) {
        if (kernel.major == dangling_cgroup[i].major && kernel.minor == dangling_cgroup[i].minor &&
            kernel.patch >= dangling_cgroup[i].first_patch &&
            kernel.patch < dangling_cgroup[i].fixed_patch)
            return dangling_cgroup[i].fix;
    }
    return NULL;
}

bool pj_kernel_may_have_close_fault(struct pj_kernel kernel)
{
    if (kernel.major == 0 || pj_kernel_close_fix(kernel))
        return true;
    return kernel.is_frozen && !is_at_least(kernel, 6, 16);
}

/* The fault came with 6.2, and e4c7c401c6b9 fixes it. 6.18 and 7.2 get that too, in releases that
 * are not known here. */
bool pj_kernel_may_miscount_turns(struct pj_kernel kernel)
{
    if (kernel.major == 6 && kernel.minor == 6)
        return kernel.patch < 161;
    if (kernel.major == 6 && kernel.minor == 12)
        return kernel.patch < 115;
    return (kernel.is_frozen || is_at_least(kernel, 6, 2)) && !is_at_least(kernel, 7, 3);
}

/* Fixed by "perf: Track the perf mlock gift separately". Other stable series got the fix too, but
 * treating one as unfixed only costs some extra reads. */
bool pj_kernel_shares_locked_memory(struct pj_kernel kernel)
{
    if (kernel.major == 6 && kernel.minor == 1)
        return kernel.patch < 191;
    if (kernel.major == 6 && kernel.minor == 12)
        return kernel.patch < 115;
    return !is_at_least(kernel, 7, 3);
}
