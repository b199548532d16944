// SPDX-License-Identifier: MIT
/* Adds up each CPU's time by the kind of task that runs, and prints the sums in /proc/pjlab.
 * A task called "kindN" is of kind N, the loads of `perfjoule verify` have a kind each, and any
 * other is of kind 0; the idle task only while awake. */
#include "lab.h"

#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sched/clock.h>
#include <linux/seq_file.h>
#include <linux/tick.h>
#include <linux/tracepoint.h>
#include <trace/events/power.h>

#define IDLE (-1)
#define SAME_KIND (-2)
#define MAX_CPUS 16
#define ATOM_PERCENT 50

#define SOCKET_IDLE_MW 20000
#define DRAM_IDLE_MW 4000
#define PLATFORM_EXTRA_MW 30000

/* For each microsecond on a CPU; energy in nanojoules is then milliwatts. The power is
 * 1 W + 1 nJ a cycle + 2.5 nJ an instruction + 300 nJ a miss, and for DRAM 200 nJ a miss. */
static const u64 rates[N_KINDS][N_QUANTITIES] = {
    {1000, 2000, 1600, 4, 300, 8200, 800, 9},    /* the rest of the system */
    {1000, 2000, 680, 1, 100, 5000, 200, 1},     /* waits: 5 W */
    {1000, 3000, 10160, 2, 1500, 30000, 400, 3}, /* computes: 30 W */
    {1000, 2500, 1000, 40, 200, 18000, 8000, 2}, /* streams through memory: 18 W */
    {1000, 1500, 3000, 5, 600, 11500, 1000, 48}, /* a mix: 11.5 W */
};

int first_atom = MAX_CPUS;
module_param(first_atom, int, 0444);

static struct cpu_truth {
    raw_spinlock_t lock;
    int kind;
    u64 since_ns;
    u64 ns[N_KINDS];
    u64 marked_ns, slept_ns; /* when its time asleep was last read, and what it was */
} cpus[MAX_CPUS];

static int dies[MAX_CPUS], die_count, dies_in_package;
static u64 loaded_ns;

int die_of(int cpu)
{
    return dies[cpu];
}

int n_dies(void)
{
    return die_count;
}

int cpu_of_die(int die)
{
    int cpu = 0;

    while (dies[cpu] != die)
        cpu++;
    return cpu;
}

static int kind_named(const char *name)
{
    static const char *const verified[N_KINDS] = {"", "bursty", "compute", "memory", "branchy"};
    bool is_kind = strncmp(name, "kind", 4) == 0 && name[4] > '0' && name[4] < '0' + N_KINDS;

    return is_kind ? name[4] - '0' : max(match_string(verified, N_KINDS, name), 0);
}

static int kind_of(const struct task_struct *task)
{
    return is_idle_task(task) ? IDLE : kind_named(task->comm);
}

static u64 slept_ns(int cpu)
{
    return (get_cpu_idle_time_us(cpu, NULL) + get_cpu_iowait_time_us(cpu, NULL)) * NSEC_PER_USEC;
}

/* The idle task serves interrupts too, and under emulation that takes a few percent of a CPU. Only
 * the CPU itself can read its time asleep safely. */
static void book_time_awake(int cpu)
{
    struct cpu_truth *truth = &cpus[cpu];
    u64 span_ns = truth->since_ns - truth->marked_ns, slept_now_ns = slept_ns(cpu);

    if (truth->kind == IDLE && truth->marked_ns)
        truth->ns[0] += span_ns - min(slept_now_ns - truth->slept_ns, span_ns);
    truth->marked_ns = truth->since_ns;
    truth->slept_ns = slept_now_ns;
}

/* Brings a CPU's times up to now, and copies them. */
static void update(int cpu, int next_kind, u64 ns[N_KINDS])
{
    struct cpu_truth *truth = &cpus[cpu];
    unsigned long flags;
    u64 now;

    raw_spin_lock_irqsave(&truth->lock, flags);
    now = max(ktime_get_mono_fast_ns(), truth->since_ns);
    if (truth->kind != IDLE)
        truth->ns[truth->kind] += now - truth->since_ns;
    truth->since_ns = now;
    if (next_kind != SAME_KIND) {
        if (truth->kind == IDLE || next_kind == IDLE)
            book_time_awake(cpu);
        truth->kind = next_kind;
    }
    memcpy(ns, truth->ns, sizeof truth->ns);
    raw_spin_unlock_irqrestore(&truth->lock, flags);
}

static void on_switch(void *data, bool preempt, struct task_struct *prev, struct task_struct *next,
                      unsigned int state)
{
    u64 ns[N_KINDS];

    update(smp_processor_id(), kind_of(next), ns);
}

static void on_rename(void *data, struct task_struct *task, const char *name)
{
    u64 ns[N_KINDS];

    if (task == current)
        update(smp_processor_id(), kind_named(name), ns);
}

static void on_idle(void *data, unsigned int state, unsigned int cpu)
{
    u64 ns[N_KINDS];

    if (state != PWR_EVENT_EXIT)
        update(cpu, kind_of(current), ns);
}

static u64 amount(int cpu, int kind, u64 ns, enum quantity quantity)
{
    u64 percent = cpu >= first_atom && quantity != TIME_NS ? ATOM_PERCENT : 100;

    return mul_u64_u64_div_u64(ns, rates[kind][quantity] * percent, 100 * 1000);
}

u64 truth_of_cpu(int cpu, enum quantity quantity)
{
    u64 ns[N_KINDS], sum = 0;

    update(cpu, SAME_KIND, ns);
    for (int kind = 0; kind < N_KINDS; kind++)
        sum += amount(cpu, kind, ns[kind], quantity);
    return sum;
}

u64 truth_at_rates(int cpu, const unsigned int rates_by_kind[N_KINDS])
{
    u64 ns[N_KINDS], sum = 0;

    update(cpu, SAME_KIND, ns);
    for (int kind = 0; kind < N_KINDS; kind++)
        sum += mul_u64_u64_div_u64(ns[kind], rates_by_kind[kind], 1000);
    return sum;
}

static u64 since_loading_nj(u64 milliwatts)
{
    return mul_u64_u64_div_u64(ktime_get_mono_fast_ns() - loaded_ns, milliwatts, 1000);
}

u64 truth_of_die(int cpu, enum quantity quantity)
{
    u64 idle_mw = quantity == PACKAGE_NJ ? SOCKET_IDLE_MW : quantity == DRAM_NJ ? DRAM_IDLE_MW : 0;
    u64 sum = since_loading_nj(idle_mw / dies_in_package);
    int other;

    for_each_present_cpu(other)
    {
        if (dies[other] == dies[cpu])
            sum += truth_of_cpu(other, quantity);
    }
    return sum;
}

u64 truth_of_platform_nj(void)
{
    u64 sum = since_loading_nj(PLATFORM_EXTRA_MW);

    for (int die = 0; die < die_count; die++)
        sum += truth_of_die(cpu_of_die(die), PACKAGE_NJ) + truth_of_die(cpu_of_die(die), DRAM_NJ);
    return sum;
}

/* "<nanoseconds since loading>", then "<socket> <kind> <each quantity>" for each CPU and kind. */
static int show(struct seq_file *file, void *unused)
{
    int cpu;

    seq_printf(file, "%llu\n", ktime_get_mono_fast_ns() - loaded_ns);
    for_each_present_cpu(cpu)
    {
        u64 ns[N_KINDS];

        update(cpu, SAME_KIND, ns);
        for (int kind = 0; kind < N_KINDS; kind++) {
            seq_printf(file, "%d %d", dies[cpu] / dies_in_package, kind);
            for (int quantity = 0; quantity < N_QUANTITIES; quantity++)
                seq_printf(file, " %llu", amount(cpu, kind, ns[kind], quantity));
            seq_putc(file, '\n');
        }
    }
    return 0;
}

static void attach(struct tracepoint *tracepoint, void *n_attached)
{
    void *probe = strcmp(tracepoint->name, "sched_switch") == 0  ? (void *)on_switch
                  : strcmp(tracepoint->name, "task_rename") == 0 ? (void *)on_rename
                  : strcmp(tracepoint->name, "cpu_idle") == 0    ? (void *)on_idle
                                                                 : NULL;

    if (probe && tracepoint_probe_register(tracepoint, probe, NULL) == 0)
        ++*(int *)n_attached;
}

/* All CPUs must be online. The module cannot be unloaded: the guest is thrown away instead. */
static int __init lab_init(void)
{
    int cpu, n_attached = 0, last_package = 0;

    if (nr_cpu_ids > MAX_CPUS)
        return -E2BIG;

    loaded_ns = ktime_get_mono_fast_ns();
    for_each_present_cpu(cpu)
    {
        raw_spin_lock_init(&cpus[cpu].lock);
        cpus[cpu].kind = IDLE;
        dies[cpu] = topology_logical_die_id(cpu);
        die_count = max(die_count, dies[cpu] + 1);
        last_package = max(last_package, (int)topology_logical_package_id(cpu));
    }
    dies_in_package = die_count / (last_package + 1);

    for_each_kernel_tracepoint(attach, &n_attached);
    if (n_attached < 3)
        return -ENOENT;
    if (!proc_create_single("pjlab", 0444, NULL, show))
        return -ENOMEM;
    return core_init() ?: socket_init();
}

module_init(lab_init);
MODULE_DESCRIPTION("PMUs and energy counters with a known ground truth, for testing perfjoule");
MODULE_LICENSE("Dual MIT/GPL");
