// SPDX-License-Identifier: MIT
/* Core PMUs with four general counters, unless the parameter `counters` says more. Writing to the
 * parameter `taken` takes some of them away, as the NMI watchdog does: groups still open, and no
 * longer fit. */
#include "lab.h"

#include <linux/module.h>
#include <linux/version.h>

#define MAX_COUNTERS 8
#define MAX_CODES 8

/* Intel's fixed counter of slots, and the four shares of them that a register holds beside it. */
#define SLOTS 0x400
#define FIRST_SHARE 0x8000
#define LAST_SHARE 0x8300
#define MAX_SLOTS_EVENTS 5

static int counters = 4;
module_param(counters, int, 0644);

/* A test can play any design of core: it lists raw codes, and for each the rates of all kinds. */
static unsigned long codes[MAX_CODES];
static unsigned int code_rates[MAX_CODES * N_KINDS];
static int n_codes;
module_param_array(codes, ulong, &n_codes, 0644);
module_param_array(code_rates, uint, NULL, 0644);

static int taken;
module_param(taken, int, 0644);

/* As while a guest with KVM's mediated PMU runs: an event that would count guest mode is refused.
 */
static bool guests_own_it;
module_param(guests_own_it, bool, 0644);

struct core_pmu {
    struct pmu pmu;
    struct cpumask cpus;
};

static struct core_pmu pmus[2];

static DEFINE_PER_CPU(int, n_used);
static DEFINE_PER_CPU(bool, is_slots_used);
static DEFINE_PER_CPU(unsigned int, transaction);

static int quantity_of(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_HW_CACHE)
        return (u8)attr->config == PERF_COUNT_HW_CACHE_LL ? MISSES : -ENOENT;

    if (attr->type == PERF_TYPE_HARDWARE) {
        switch ((u32)attr->config) {
        case PERF_COUNT_HW_CPU_CYCLES:
        case PERF_COUNT_HW_REF_CPU_CYCLES:
            return CYCLES;
        case PERF_COUNT_HW_INSTRUCTIONS:
            return INSTRUCTIONS;
        case PERF_COUNT_HW_CACHE_MISSES:
            return MISSES;
        case PERF_COUNT_HW_BRANCH_INSTRUCTIONS:
            return BRANCHES;
        case PERF_COUNT_HW_BRANCH_MISSES:
            return BRANCH_MISSES;
        }
        return -ENOENT;
    }

    for (int i = 0; i < n_codes; i++) {
        if (attr->config == codes[i])
            return N_QUANTITIES + i;
    }

    /* Intel's event numbers, whatever the unit mask. */
    switch ((u8)attr->config) {
    case 0x3c:
        return CYCLES;
    case 0xc0:
        return INSTRUCTIONS;
    case 0x2e:
    case 0xd1:
        return MISSES;
    case 0xc4:
        return BRANCHES;
    }
    return -EINVAL;
}

static u64 count_of(const struct perf_event *event)
{
    int cpu = smp_processor_id(), quantity = event->hw.config;

    if (quantity >= N_QUANTITIES)
        return truth_at_rates(cpu, &code_rates[(quantity - N_QUANTITIES) * N_KINDS]);
    return truth_of_cpu(cpu, quantity);
}

static bool is_slots(const struct perf_event *event)
{
    return event->attr.type == PERF_TYPE_RAW && (u16)event->attr.config == SLOTS;
}

static bool is_share(const struct perf_event *event)
{
    u16 code = event->attr.config;

    return event->attr.type == PERF_TYPE_RAW && (u8)code == 0 && code >= FIRST_SHARE &&
           code <= LAST_SHARE;
}

static bool takes_counter(const struct perf_event *event)
{
    return !is_slots(event) && !is_share(event);
}

/* As intel_pmu_hw_config() has it. */
static bool breaks_slots_rules(const struct perf_event *event)
{
    if (takes_counter(event))
        return false;
    if (event->attr.config1 || event->attr.config2 || event->attr.config >> 16)
        return true;
    return is_share(event) && !is_slots(event->group_leader);
}

static int core_event_init(struct perf_event *event)
{
    struct core_pmu *core = container_of(event->pmu, struct core_pmu, pmu);
    bool generic = event->attr.type == PERF_TYPE_HARDWARE || event->attr.type == PERF_TYPE_HW_CACHE;
    struct perf_event *leader = event->group_leader, *sibling;
    int quantity = quantity_of(&event->attr), n_members = takes_counter(event);

    if (!generic && event->attr.type != core->pmu.type)
        return -ENOENT;
    if (event->cpu >= 0 && !cpumask_test_cpu(event->cpu, &core->cpus))
        return -ENOENT;
    if (quantity < 0 || is_sampling_event(event))
        return quantity < 0 ? quantity : -EOPNOTSUPP;

    if (guests_own_it && !event->attr.exclude_guest)
        return -EOPNOTSUPP;
    if (breaks_slots_rules(event))
        return -EINVAL;

    if (leader != event) {
        n_members += leader->pmu == event->pmu && takes_counter(leader);
        list_for_each_entry(sibling, &leader->sibling_list, sibling_list) n_members +=
            sibling->pmu == event->pmu && takes_counter(sibling);
    }
    event->hw.config = quantity;
    return n_members > min(counters, MAX_COUNTERS) ? -EINVAL : 0;
}

static void core_read(struct perf_event *event)
{
    if (!(event->hw.state & PERF_HES_STOPPED)) {
        u64 now = count_of(event);

        local64_add(now - local64_xchg(&event->hw.prev_count, now), &event->count);
    }
}

static void core_start(struct perf_event *event, int flags)
{
    local64_set(&event->hw.prev_count, count_of(event));
    event->hw.state = 0;
}

static void core_stop(struct perf_event *event, int flags)
{
    core_read(event);
    event->hw.state = PERF_HES_STOPPED;
}

/* In a transaction, members wait for the commit: a group that does not fit must count nothing. */
static DEFINE_PER_CPU(struct perf_event * [MAX_COUNTERS + MAX_SLOTS_EVENTS], waiting);
static DEFINE_PER_CPU(int, n_waiting);

static int core_add(struct perf_event *event, int flags)
{
    struct core_pmu *core = container_of(event->pmu, struct core_pmu, pmu);

    if (!cpumask_test_cpu(smp_processor_id(), &core->cpus))
        return -EAGAIN;
    if (takes_counter(event) && __this_cpu_read(n_used) >= READ_ONCE(counters) - READ_ONCE(taken))
        return -EAGAIN;
    if (is_slots(event) && __this_cpu_read(is_slots_used))
        return -EAGAIN;

    if (takes_counter(event))
        __this_cpu_inc(n_used);
    if (is_slots(event))
        __this_cpu_write(is_slots_used, true);
    event->hw.state = PERF_HES_STOPPED;
    if (__this_cpu_read(transaction) & PERF_PMU_TXN_ADD)
        __this_cpu_write(waiting[__this_cpu_inc_return(n_waiting) - 1], event);
    else if (flags & PERF_EF_START)
        core_start(event, 0);
    return 0;
}

static void core_del(struct perf_event *event, int flags)
{
    core_stop(event, 0);
    if (takes_counter(event))
        __this_cpu_dec(n_used);
    if (is_slots(event))
        __this_cpu_write(is_slots_used, false);
}

static void core_start_txn(struct pmu *pmu, unsigned int flags)
{
    __this_cpu_write(transaction, flags);
    __this_cpu_write(n_waiting, 0);
}

static void core_cancel_txn(struct pmu *pmu)
{
    core_start_txn(pmu, 0);
}

static int core_commit_txn(struct pmu *pmu)
{
    for (int i = 0; i < __this_cpu_read(n_waiting); i++)
        core_start(__this_cpu_read(waiting[i]), 0);
    core_cancel_txn(pmu);
    return 0;
}

LAB_ATTR(format_event, event, "config:0-7");
LAB_ATTR(format_umask, umask, "config:8-15");
LAB_ATTR(event_instructions, instructions, "event=0xc0");
LAB_ATTR(event_slots, slots, "event=0x00,umask=0x4");

static ssize_t cpus_show(struct device *device, struct device_attribute *attribute, char *page)
{
    struct core_pmu *core = container_of(dev_get_drvdata(device), struct core_pmu, pmu);
    struct cpumask *online = kmalloc(cpumask_size(), GFP_KERNEL);
    ssize_t length = -ENOMEM;

    if (online) {
        cpumask_and(online, &core->cpus, cpu_online_mask);
        length = cpumap_print_to_pagebuf(true, page, online);
    }
    kfree(online);
    return length;
}
static DEVICE_ATTR_RO(cpus);

static struct attribute *format_attrs[] = {&format_event.attr.attr, &format_umask.attr.attr, NULL};
static struct attribute *event_attrs[] = {&event_instructions.attr.attr, &event_slots.attr.attr,
                                          NULL};
static struct attribute *cpus_attrs[] = {&dev_attr_cpus.attr, NULL};
static const struct attribute_group format_group = {.name = "format", .attrs = format_attrs};
static const struct attribute_group event_group = {.name = "events", .attrs = event_attrs};
static const struct attribute_group cpus_group = {.attrs = cpus_attrs};
static const struct attribute_group *hybrid_groups[] = {&cpus_group, &format_group, &event_group,
                                                        NULL};

/* As Intel's driver does, this keeps a task's events for one type of core off the other. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
static int core_filter_match(struct perf_event *event)
{
    return event->pmu == &pmus[smp_processor_id() >= first_atom].pmu;
}
#define FILTER .filter_match = core_filter_match
#else
static bool core_filter(struct pmu *pmu, int cpu)
{
    return pmu != &pmus[cpu >= first_atom].pmu;
}
#define FILTER .filter = core_filter
#endif

static int add_pmu(struct core_pmu *core, const char *name, int type, bool hybrid)
{
    core->pmu = (struct pmu){
        .module = THIS_MODULE,
        .attr_groups = hybrid_groups + !hybrid,
        .task_ctx_nr = perf_hw_context,
        .capabilities = hybrid ? PERF_PMU_CAP_EXTENDED_HW_TYPE : 0,
        .event_init = core_event_init,
        .add = core_add,
        .del = core_del,
        .start = core_start,
        .stop = core_stop,
        .read = core_read,
        .start_txn = core_start_txn,
        .cancel_txn = core_cancel_txn,
        .commit_txn = core_commit_txn,
        FILTER,
    };
#ifdef PERF_PMU_CAP_HETEROGENEOUS_CPUS
    if (hybrid)
        core->pmu.capabilities |= PERF_PMU_CAP_HETEROGENEOUS_CPUS;
#endif
    return perf_pmu_register(&core->pmu, name, type);
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
/* These kernels have one hardware context for each CPU, which must be told whose it is. */
static void claim_context(void *unused)
{
    struct pmu *pmu = &pmus[smp_processor_id() >= first_atom].pmu;

    this_cpu_ptr(pmu->pmu_cpu_context)->ctx.pmu = pmu;
}
#else
static void claim_context(void *unused)
{
}
#endif

int core_init(void)
{
    int cpu, err;

    for_each_present_cpu(cpu) cpumask_set_cpu(cpu, &pmus[cpu >= first_atom].cpus);

    if (cpumask_empty(&pmus[1].cpus))
        return add_pmu(&pmus[0], "cpu", PERF_TYPE_RAW, false);

    err = add_pmu(&pmus[0], "cpu_core", PERF_TYPE_RAW, true)
              ?: add_pmu(&pmus[1], "cpu_atom", -1, true);
    if (!err)
        on_each_cpu(claim_context, NULL, true);
    return err;
}
