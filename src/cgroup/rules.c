#include "cgroup/rules.h"

#include "base/array.h"

/* clang-format off */
#define SLICE(pattern)          {pattern, PJ_KIND_SLICE, PJ_REGISTRY_NONE, NULL}
#define HELPER(pattern)         {pattern, PJ_KIND_HELPER, PJ_REGISTRY_NONE, NULL}
#define OCI(pattern)            {pattern, PJ_KIND_CONTAINER, PJ_REGISTRY_OCI, NULL}
#define NAMED(pattern, kind)    {pattern, kind, PJ_REGISTRY_NONE, NULL}
#define BUILDKIT(pattern)       {pattern, PJ_KIND_BUILD, PJ_REGISTRY_NONE, "buildkit"}

/* The first match wins. pattern.h explains the wildcards; systemd writes "-" as \x2d. */
static const struct pj_rule rules[] = {
    /* Docker, containerd, nerdctl */
    OCI("docker-{id}.scope"),
    OCI("cri-containerd-{id}.scope"),
    OCI("containerd-{id}.scope"),
    OCI("nerdctl-{id}.scope"),
    SLICE("docker"),
    SLICE("buildkit"),
    BUILDKIT("buildkit/{build}"),
    BUILDKIT("*.slice:docker:{build}"),
    BUILDKIT("*.slice:buildkit:{build}"),
    BUILDKIT("docker-{build}.scope"),

    /* CRI-O */
    HELPER("crio-conmon-*"),
    OCI("crio-{id}.scope"),
    OCI("crio-{id}"),

    /* Podman */
    HELPER("libpod-conmon-*"),
    HELPER("conmon"),
    HELPER("*.service/runtime"), /* a quadlet's conmon */
    HELPER("{id}.service"),      /* health checks */
    HELPER("{id}-*.service"),
    OCI("libpod-{id}.scope"),
    OCI("libpod-{id}"),
    OCI("libpod-payload-{id}"),
    SLICE("libpod_parent"),
    SLICE("libpod_parent/{pod}"),
    SLICE("*libpod_pod_{pod}.slice"),

    /* Kubernetes. The colon form comes from a kubelet and a runtime with different drivers. */
    SLICE("kubepods"),
    SLICE("kubepods/burstable"),
    SLICE("kubepods/besteffort"),
    SLICE("pod{pod}"),
    SLICE("*-pod{pod}.slice"),
    OCI("*-pod{pod}.slice:*:{id}"),

    /* Any runtime, with the cgroupfs driver or in the colon form */
    OCI("{id}"),
    OCI("*.slice:*:{id}"),

    /* Proxmox */
    {"lxc/{number}", PJ_KIND_CONTAINER, PJ_REGISTRY_PROXMOX_CT, NULL},
    {"qemu.slice/{number}.scope", PJ_KIND_VM, PJ_REGISTRY_PROXMOX_VM, NULL},

    /* LXC, LXD, Incus */
    NAMED("lxc.payload.{name}", PJ_KIND_CONTAINER),
    NAMED("lxc.payload/{name}", PJ_KIND_CONTAINER),
    NAMED("lxc/{name}", PJ_KIND_CONTAINER),
    HELPER("lxc.monitor*"),
    HELPER("lxc.pivot"),
    SLICE("lxc.payload"),
    SLICE("lxc"),

    /* libvirt, systemd-nspawn, systemd-machined */
    NAMED("machine-qemu\\x2d#\\x2d{name}.scope", PJ_KIND_VM),
    NAMED("machine-qemu\\x2d{name}.scope", PJ_KIND_VM),
    NAMED("qemu-#-{name}.libvirt-qemu", PJ_KIND_VM),
    NAMED("{name}.libvirt-qemu", PJ_KIND_VM),
    NAMED("machine-lxc\\x2d#\\x2d{name}.scope", PJ_KIND_CONTAINER),
    NAMED("machine-lxc\\x2d{name}.scope", PJ_KIND_CONTAINER),
    NAMED("lxc-#-{name}.libvirt-lxc", PJ_KIND_CONTAINER),
    NAMED("{name}.libvirt-lxc", PJ_KIND_CONTAINER),
    NAMED("systemd-nspawn@{name}.service", PJ_KIND_CONTAINER),
    NAMED("machine-{name}.scope", PJ_KIND_CONTAINER),
    SLICE("machine"),
    SLICE("*.partition"),

    /* Slurm */
    HELPER("*slurmstepd.scope/system"),
    HELPER("slurm*/system"),
    NAMED("*slurmstepd.scope/job_{name}", PJ_KIND_JOB),
    NAMED("*slurmstepd.scope/{name}", PJ_KIND_JOB),
    NAMED("uid_#/job_{name}", PJ_KIND_JOB),
    SLICE("*slurmstepd.scope"),
    SLICE("slurm*/uid_#"),
    SLICE("slurm"),

    /* OAR */
    NAMED("oar-u#-j{number}.slice", PJ_KIND_JOB),

    /* Nomad */
    NAMED("{uuid}.{name}.scope", PJ_KIND_JOB),
    NAMED("{uuid}.{name}", PJ_KIND_JOB),
    SLICE("nomad"),

    /* systemd. A user's slice is not counted itself, but lends its name to what is inside. */
    SLICE("user-{number}.slice"),
    SLICE("user@{number}.service"),
    SLICE("*.slice"),
    HELPER("*.mount"),
    HELPER("*.socket"),
    HELPER("*.swap"),
    NAMED("{name}.service", PJ_KIND_SERVICE),
    {"init.scope", PJ_KIND_SERVICE, PJ_REGISTRY_NONE, "init"},
};
/* clang-format on */

const struct pj_rule *pj_rule_find(const char *path, const char *end, struct pj_match *match)
{
    for (size_t i = 0; i < PJ_LENGTH(rules); i++) {
        if (pj_pattern_match(rules[i].pattern, path, end, match))
            return &rules[i];
    }
    return NULL;
}
