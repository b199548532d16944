/* SPDX-License-Identifier: MIT */
#include "host/privilege.h"

#include "base/file.h"
#include "base/shortage.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#define CAP_BPF 39
#endif

static bool capable(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, data) == 0 &&
           (data[capability / 32].effective >> (capability % 32) & 1);
}

int pj_lockdown_check(const char *sysfs)
{
    char modes[64]; /* "none [integrity] confidentiality" */
    int err = pj_file_read(sysfs, "kernel/security/lockdown", modes, sizeof modes);

    if (pj_is_shortage(err))
        return err;
    return err == 0 && strstr(modes, "[confidentiality]") ? -EPERM : 0;
}

bool pj_is_locked_down(const char *sysfs)
{
    return pj_lockdown_check(sysfs) == -EPERM;
}

bool pj_selinux_is_enforcing(const char *sysfs)
{
    int enforce;

    return pj_file_read_int(sysfs, "fs/selinux/enforce", &enforce) == 0 && enforce == 1;
}

/* A container cannot see whether SELinux enforces, only its context: "user:role:type_t:level". */
static bool is_confined_by_selinux(void)
{
    char context[256];

    return pj_file_read("/proc/self", "attr/current", context, sizeof context) == 0 &&
           strstr(context, "_t:") && !strstr(context, ":unconfined_t:") &&
           !strstr(context, ":spc_t:");
}

/* For a denial despite enough capabilities. Security modules give EACCES, and seccomp EPERM. */
static void explain_policy(const char *call, int err, struct pj_error *error)
{
    if (err == -EPERM && prctl(PR_GET_SECCOMP) > 0)
        pj_error_set(error,
                     "permission denied: a seccomp filter forbids %s, as CRI-O's default profile "
                     "did until October 2025. In a pod, set seccompProfile.type to Unconfined; in "
                     "systemd, add the call to SystemCallFilter",
                     call);
    else if (is_confined_by_selinux())
        pj_error_set(error, "permission denied: " PJ_SELINUX_ADVICE);
    else if (pj_is_locked_down("/sys"))
        pj_error_set(error, "permission denied: " PJ_LOCKDOWN_ADVICE);
    else
        pj_error_set(error,
                     "permission denied although the capabilities suffice: a security module or a "
                     "user namespace forbids %s. Allow that system call, and run in the host's "
                     "user namespace",
                     call);
}

void pj_privilege_explain(enum pj_need need, int err, struct pj_error *error)
{
    static const char grant[] =
        "in systemd, add it to AmbientCapabilities and CapabilityBoundingSet";
    bool admin = capable(CAP_SYS_ADMIN);
    bool perfmon = capable(CAP_PERFMON);
    int paranoid = 2;

    pj_file_read_int("/proc/sys/kernel", "perf_event_paranoid", &paranoid);

    if (need == PJ_NEED_BPF && !admin && !(perfmon && capable(CAP_BPF)))
        pj_error_set(error, "permission denied: grant CAP_BPF as well as CAP_PERFMON");
    else if (!admin && paranoid > 2) /* Debian's and Ubuntu's levels, which ignore CAP_PERFMON */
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
        explain_policy(need == PJ_NEED_BPF ? "bpf" : "perf_event_open", err, error);
}
