/* SPDX-License-Identifier: MIT */
#include "collect/energy/discovery.h"

#include "base/shortage.h"
#include "base/worker.h"

#include <string.h>

/* In order of preference, with the values of EnergySource and PlatformSource that name each. */
static const struct choice {
    const struct pj_source *source;
    enum pj_source_option for_sockets;
    enum pj_platform_option for_platform;
} choices[PJ_MAX_SOURCES] = {
    {&pj_powercap_root_source, PJ_SOURCE_POWERCAP, PJ_PLATFORM_PSYS},
    {&pj_perf_source, PJ_SOURCE_PERF, PJ_PLATFORM_PSYS},
    {&pj_powercap_source, PJ_SOURCE_POWERCAP, PJ_PLATFORM_PSYS},
    {&pj_hwmon_source, PJ_SOURCE_HWMON, PJ_PLATFORM_HWMON},
    {&pj_cray_source, PJ_SOURCE_HWMON, PJ_PLATFORM_HWMON},
};

/* PowercapRoot takes the place of all the host's own sensors. */
static bool allows(const struct pj_options *options, const struct choice *choice, bool for_platform)
{
    enum pj_platform_option platform = pj_options_platform(options);
    int sockets = options->energy_source;
    bool has_root = options->powercap_root != NULL;
    bool reads_root = choice->source == &pj_powercap_root_source;

    if (has_root != reads_root)
        return false;
    if (for_platform && platform != PJ_PLATFORM_AUTO)
        return platform == choice->for_platform;
    return sockets == PJ_SOURCE_AUTO || sockets == (int)choice->for_sockets ||
           (for_platform && sockets == PJ_SOURCE_ESTIMATE);
}

struct pj_source_search {
    struct pj_worker worker;
    const struct pj_source *source;
    struct pj_topology *topology;
    struct pj_sensors found;
    int err;
    char root[];
};

static void run_search(void *job)
{
    struct pj_source_search *search = job;

    search->err = search->source->discover(search->root, search->topology, &search->found);
}

static void free_search(void *job)
{
    struct pj_source_search *search = job;

    pj_topology_free(search->topology);
    pj_sensors_clear(&search->found);
    free(search);
}

static int start_search(const struct pj_machine *machine, const struct pj_source *source,
                        struct pj_source_search **out)
{
    static const struct pj_job_type type = {"perfjoule find", run_search, free_search};

    const char *root = machine->options->powercap_root ?: machine->sysfs;

    struct pj_source_search *search = calloc(1, sizeof *search + strlen(root) + 1);
    if (!search)
        return -ENOMEM;

    pj_worker_init(&search->worker, &type);
    stpcpy(search->root, root);
    search->source = source;
    search->topology = pj_topology_copy(machine->topology);

    int err = search->topology ? pj_worker_start(&search->worker) : -ENOMEM;
    if (err < 0)
        free_search(search);
    else
        *out = search;
    return err;
}

int pj_discovery_run(struct pj_discovery *discovery, const struct pj_machine *machine,
                     const struct pj_sensors *known, uint64_t patience_ns, struct pj_sensors *found)
{
    const struct pj_options *options = machine->options;
    int err = 0;

    for (size_t i = 0; err == 0 && i < PJ_MAX_SOURCES; i++) {
        if (!discovery->searches[i] &&
            (allows(options, &choices[i], false) || allows(options, &choices[i], true)))
            err = start_search(machine, choices[i].source, &discovery->searches[i]);
    }

    for (size_t i = 0; i < PJ_MAX_SOURCES; i++) {
        struct pj_source_search *search = discovery->searches[i];
        if (!search)
            continue;

        bool is_done = pj_worker_wait(&search->worker, patience_ns);
        const struct pj_sensors *list = is_done ? &search->found : known;

        /* Any other error, such as an unreadable directory, only loses this source. */
        if (is_done && pj_is_shortage(search->err))
            err = search->err;
        for (struct pj_sensor *s = list->items; err == 0 && s < list->items + list->count; s++) {
            if (s->source == search->source &&
                allows(options, &choices[i], s->domain == PJ_PLATFORM))
                err = pj_sensors_add(found, *s, s->dir, s->file);
        }
        if (is_done)
            pj_worker_free(&PJ_TAKE(discovery->searches[i])->worker);
    }
    return err;
}

bool pj_discovery_has_news(struct pj_discovery *discovery)
{
    for (size_t i = 0; i < PJ_MAX_SOURCES; i++) {
        if (discovery->searches[i] && pj_worker_wait(&discovery->searches[i]->worker, 0))
            return true;
    }
    return false;
}

void pj_discovery_clear(struct pj_discovery *discovery)
{
    for (size_t i = 0; i < PJ_MAX_SOURCES; i++) {
        if (discovery->searches[i])
            pj_worker_free(&discovery->searches[i]->worker);
    }
}
