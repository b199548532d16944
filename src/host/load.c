#include "host/load.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_LINE 256 /* "cpuN" and ten 64-bit numbers */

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
    uint64_t idle_ticks, busy_ticks;
    uint64_t read_ns;
    uint64_t busy_ns;
};

struct pj_load {
    const struct pj_topology *topology;
    uint64_t tick_ns;
    uint64_t updated_ns;
    bool was_read, known;
    char *text;
    size_t text_size;
    struct cpu_times cpus[];
};

struct pj_load *pj_load_new(const struct pj_topology *topology)
{
    struct pj_load *load = calloc(1, sizeof *load + topology->n_cpus * sizeof *load->cpus);
    if (!load)
        return NULL;

    load->topology = topology;
    load->tick_ns = PJ_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    load->text_size = (topology->n_cpus + 2) * MAX_LINE;
    load->text = malloc(load->text_size);
    if (!load->text) {
        free(load);
        return NULL;
    }
    return load;
}

void pj_load_free(struct pj_load *load)
{
    if (!load)
        return;
    free(load->text);
    free(load);
}

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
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
    uint64_t busy_ns;

    /* A tickless kernel times idleness exactly but only samples work, so "not idle" is the better
     * measure. It fails for a CPU that spent some of the period offline. */
    if (hotplug || times->read_ns != load->updated_ns)
        busy_ns = excess(busy, times->busy_ticks) * load->tick_ns;
    else
        busy_ns = excess(elapsed_ns, excess(idle, times->idle_ticks) * load->tick_ns);

    *times = (struct cpu_times){.idle_ticks = idle, .busy_ticks = busy, .read_ns = now_ns};
    if (load->known)
        times->busy_ns = busy_ns < elapsed_ns ? busy_ns : elapsed_ns;
}

void pj_load_update(struct pj_load *load, uint64_t now_ns, bool hotplug)
{
    bool is_read = pj_file_read("/proc", "stat", load->text, load->text_size) == 0;

    load->known = is_read && load->was_read;
    load->was_read = is_read;
    for (size_t cpu = 0; cpu < load->topology->n_cpus; cpu++)
        load->cpus[cpu].busy_ns = 0;

    for (const char *line = is_read ? load->text : NULL; line; line = pj_next_line(line)) {
        const char *number = pj_skip_prefix(line, "cpu");
        char *fields;

        if (!number || strspn(number, PJ_DIGITS) == 0)
            continue;

        size_t cpu = strtoul(number, &fields, 10);
        if (cpu < load->topology->n_cpus)
            update_cpu(load, &load->cpus[cpu], fields, now_ns, hotplug);
    }
    load->updated_ns = now_ns;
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

struct pj_socket_load pj_load_socket(const struct pj_load *load, size_t socket)
{
    struct pj_socket_load sum = {0};

    PJ_FOR_EACH_CPU(cpu, &load->topology->online) {
        if (load->topology->cpus[cpu].socket == socket) {
            sum.busy_ns += load->cpus[cpu].busy_ns;
            sum.n_cpus++;
        }
    }
    return sum;
}
