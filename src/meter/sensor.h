/* Energy sources, and the sensors that they find. */
#pragma once

#include "event/pmu.h"
#include "host/files.h"
#include "host/load.h"
#include "host/topology.h"
#include "ledger/odometer.h"
#include "perf/group.h"

#include <stdbool.h>
#include <stdint.h>

/* Cores and GPU lie inside the package, and everything inside the platform: never add them. */
enum pj_domain {
    PJ_PACKAGE,
    PJ_DRAM,
    PJ_CORES,
    PJ_GPU,
    PJ_PLATFORM, /* the whole host; filed under socket 0 */
    PJ_ESTIMATED,
    PJ_N_DOMAINS,
};

/* The host, as meters see it. All of it must outlive them. */
struct pj_site {
    const char *sysfs;
    const struct pj_topology *topology;
    const struct pj_pmus *pmus;
    const struct pj_load *load;
    double idle_w, busy_w; /* for the estimate */
    struct pj_files *files;
    const struct pj_log *log;
};

/* Sensors of one domain on one socket are summed. */
struct pj_sensor {
    const struct pj_source *source;
    size_t socket;
    enum pj_domain domain;
    bool reads_power; /* in microwatts, not a count of microjoules */
    char *dir;
    char file[32];
    struct pj_odometer odometer;

    /* For sources that have no file to read. */
    struct pj_code code;
    int cpu;
    struct pj_group_spec *spec;
    struct pj_group *group;
    long double total_uj;
    uint64_t stamp_ns;
};

struct pj_sensors {
    struct pj_sensor *items;
    size_t count, capacity;
};

struct pj_source {
    const char *name;
    const char *remedy; /* for a sensor that may not be read */

    /* Appends what sysfs lists, without opening it. Finding nothing is no error. */
    int (*discover)(const struct pj_site *site, struct pj_sensors *sensors);

    /* Returns 0, -ESTALE if the sensor must be discovered again, or another -errno. */
    int (*read)(const struct pj_site *site, struct pj_sensor *sensor, uint64_t *out);
};

extern const struct pj_source pj_perf_source, pj_powercap_source, pj_hwmon_source,
    pj_estimate_source;

const char *pj_domain_name(enum pj_domain domain);

/* Appends a copy of `sensor`, with its own copy of `dir`. Returns 0 or -ENOMEM. */
int pj_sensors_add(struct pj_sensors *sensors, struct pj_sensor sensor, const char *dir,
                   const char *file);
void pj_sensors_remove(struct pj_sensors *sensors, size_t index);
void pj_sensors_clear(struct pj_sensors *sensors);

/* How many of a source's sensors there are for a domain on a socket. */
size_t pj_sensors_count(const struct pj_sensors *sensors, const struct pj_source *source,
                        size_t socket, enum pj_domain domain);

/* The `read` of a source whose sensors are files. */
int pj_sensor_read_file(const struct pj_site *site, struct pj_sensor *sensor, uint64_t *out);
