/* SPDX-License-Identifier: MIT */
#include "host/load.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define MAX_LINE 256 /* "cpuN" and ten 64-bit numbers */

/* A delayed read shows more idle time than has elapsed, and the next read that much less. */
#define MAX_LATE_NS (100 * (int64_t)PJ_MILLISECOND)

enum field {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IOWAIT,
    IRQ,
    SOFTIRQ,
    STEAL,
    N_FIELDS
};

struct cpu_times {
    uint64_t idle_ticks, busy_ticks, stolen_ticks;
    uint64_t read_ns;
    uint64_t busy_ns, stolen_ns;
    int64_t pending_ns; /* time that seemed busy, and may be rounding */
};

struct pj_load {
    const struct pj_topology *topology;
    uint64_t tick_ns;
    uint64_t updated_ns;
    int err;
    bool known;
    char *text; /* for /proc/stat; allocated behind `cpus` */
    size_t text_size;
    struct cpu_times cpus[];
};

struct pj_load *pj_load_new(const struct pj_topology *topology)
{
    size_t n_cpus = topology->n_cpus, text_size = (n_cpus + 2) * MAX_LINE;
    struct pj_load *load = calloc(1, sizeof *load + n_cpus * sizeof *load->cpus + text_size);
    if (!load)
        return NULL;

    load->topology = topology;
    load->tick_ns = PJ_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    load->text = (char *)&load->cpus[n_cpus];
    load->text_size = text_size;
    return load;
}

void pj_load_free(struct pj_load *load)
{
    free(load);
}

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* Idle time is rounded down to ticks, so an idle CPU seems up to a tick busy in one period, and
 * negatively busy in the next. One tick is therefore held back until it is certain. */
static uint64_t take_non_idle_time(struct cpu_times *times, uint64_t elapsed_ns, uint64_t idle_ns,
                                   uint64_t tick_ns)
{
    int64_t pending_ns = times->pending_ns + (int64_t)elapsed_ns - (int64_t)idle_ns;
    int64_t busy_ns = MIN(MAX(pending_ns - (int64_t)tick_ns, 0), (int64_t)elapsed_ns);

    times->pending_ns = MAX(pending_ns - busy_ns, -MAX_LATE_NS);
    return (uint64_t)busy_ns;
}

static void update_cpu(const struct pj_load *load, struct cpu_times *times, char *fields,
                       uint64_t now_ns, bool hotplug)
{
    uint64_t ticks[N_FIELDS];

    for (int i = 0; i < N_FIELDS; i++)
        ticks[i] = strtoull(fields, &fields, 10);

    uint64_t idle = ticks[IDLE] + ticks[IOWAIT];
    uint64_t busy =
        ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[IRQ] + ticks[SOFTIRQ] + ticks[STEAL];
    uint64_t elapsed_ns = now_ns - load->updated_ns;

    /* A tickless kernel measures idle time exactly but only samples busy time, so "not idle" is the
     * better measure. It is wrong for a CPU that spent some of the period offline. */
    if (load->updated_ns == 0)
        times->busy_ns = 0;
    else if (hotplug || times->read_ns != load->updated_ns)
        times->busy_ns = MIN(excess(busy, times->busy_ticks) * load->tick_ns, elapsed_ns);
    else
        times->busy_ns = take_non_idle_time(
            times, elapsed_ns, excess(idle, times->idle_ticks) * load->tick_ns, load->tick_ns);

    if (times->read_ns > 0)
        times->stolen_ns = excess(ticks[STEAL], times->stolen_ticks) * load->tick_ns;

    times->stolen_ticks = ticks[STEAL];
    times->idle_ticks = idle;
    times->busy_ticks = busy;
    times->read_ns = now_ns;
}

bool pj_load_take(struct pj_load *load, const char *stat, uint64_t now_ns, bool hotplug)
{
    bool has_cpus = false;

    for (size_t cpu = 0; cpu < load->topology->n_cpus; cpu++)
        load->cpus[cpu].busy_ns = load->cpus[cpu].stolen_ns = 0;

    for (const char *line = stat; line; line = pj_next_line(line)) {
        const char *number = pj_skip_prefix(line, "cpu");
        char *fields;

        if (!number || strspn(number, PJ_DIGITS) == 0)
            continue;

        size_t cpu = strtoul(number, &fields, 10);
        if (cpu < load->topology->n_cpus) {
            update_cpu(load, &load->cpus[cpu], fields, now_ns, hotplug);
            has_cpus = true;
        }
    }

    load->known = has_cpus && load->updated_ns > 0 && load->err == 0;
    if (has_cpus)
        load->updated_ns = now_ns;
    return has_cpus;
}

void pj_load_update(struct pj_load *load, uint64_t now_ns, bool hotplug)
{
    int err = pj_file_read("/proc", "stat", load->text, load->text_size);

    /* CPUs may have been hotplugged while the file was unreadable. */
    bool taken = pj_load_take(load, err == 0 ? load->text : "", now_ns, hotplug || load->err < 0);
    load->err = err == 0 && !taken ? -ENODATA : err;
}

int pj_load_error(const struct pj_load *load)
{
    return load->err;
}

bool pj_load_known(const struct pj_load *load)
{
    return load->known;
}

uint64_t pj_load_period_end_ns(const struct pj_load *load)
{
    return load->updated_ns;
}

uint64_t pj_load_cpu_ns(const struct pj_load *load, int cpu)
{
    return load->cpus[cpu].busy_ns;
}

uint64_t pj_load_cpu_stolen_ns(const struct pj_load *load, int cpu)
{
    return load->cpus[cpu].stolen_ns;
}

struct pj_socket_load pj_load_socket(const struct pj_load *load, size_t socket)
{
    struct pj_socket_load sum = {0};

    PJ_FOR_EACH_CPU(cpu, &load->topology->online) {
        if (load->topology->cpus[cpu].socket == socket) {
            sum.busy_ns += load->cpus[cpu].busy_ns;
            sum.rounding_ns += 2 * load->tick_ns;
            sum.n_cpus++;
        }
    }
    return sum;
}
