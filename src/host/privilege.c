#include "host/privilege.h"

#include "base/file.h"

#include <linux/capability.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

static bool capable(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, data) == 0 &&
           (data[capability / 32].effective >> (capability % 32) & 1);
}

void pj_privilege_explain(struct pj_error *error)
{
    static const char grant[] =
        "in systemd, add it to AmbientCapabilities and CapabilityBoundingSet";
    bool admin = capable(CAP_SYS_ADMIN);
    bool perfmon = capable(CAP_PERFMON);
    int paranoid = 2;

    pj_file_read_int("/proc/sys/kernel", "perf_event_paranoid", &paranoid);

    /* Levels above 2 are Debian's and Ubuntu's own, and do not honour CAP_PERFMON. */
    if (!admin && paranoid > 2)
        pj_error_set(error,
                     "permission denied: kernel.perf_event_paranoid is %d, at which only "
                     "CAP_SYS_ADMIN may count. Run `sysctl kernel.perf_event_paranoid=2`%s, or "
                     "grant CAP_SYS_ADMIN (%s)",
                     paranoid, perfmon ? "" : " and grant CAP_PERFMON", grant);
    else if (!admin && !perfmon && paranoid > 0)
        pj_error_set(error,
                     "permission denied: at kernel.perf_event_paranoid %d, this needs "
                     "CAP_PERFMON. Run as root, or grant CAP_PERFMON (%s)",
                     paranoid, grant);
    else
        pj_error_set(error,
                     "permission denied although the capabilities suffice: a seccomp filter, a "
                     "security module or a user namespace forbids perf_event_open. Allow that "
                     "system call, and run in the host's user namespace");
}
