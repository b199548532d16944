#include "meter/sensor.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>

/* Several times what any socket, or any host, is built to draw. */
#define MAX_SOCKET_WATTS 3000
#define MAX_PLATFORM_WATTS 50000

const char *pj_domain_name(enum pj_domain domain)
{
    static const char *const names[PJ_N_DOMAINS] = {
        [PJ_PACKAGE] = "package", [PJ_DRAM] = "dram",         [PJ_CORES] = "cores",
        [PJ_GPU] = "gpu",         [PJ_PLATFORM] = "platform", [PJ_ESTIMATED] = "estimated",
    };

    return names[domain];
}

int pj_sensors_add(struct pj_sensors *sensors, struct pj_sensor sensor, const char *dir,
                   const char *file)
{
    if (PJ_RESERVE(sensors->items, sensors->capacity, sensors->count + 1) < 0)
        return -ENOMEM;

    sensor.dir = strdup(dir);
    if (!sensor.dir)
        return -ENOMEM;

    pj_format(sensor.file, sizeof sensor.file, "%s", file);
    sensor.odometer.max_watts =
        sensor.domain == PJ_PLATFORM ? MAX_PLATFORM_WATTS : MAX_SOCKET_WATTS;
    sensors->items[sensors->count++] = sensor;
    return 0;
}

void pj_sensors_remove(struct pj_sensors *sensors, size_t index)
{
    struct pj_sensor *sensor = &sensors->items[index];

    pj_group_free(sensor->group);
    free(sensor->spec);
    free(sensor->dir);
    memmove(sensor, sensor + 1, (--sensors->count - index) * sizeof *sensor);
}

void pj_sensors_clear(struct pj_sensors *sensors)
{
    while (sensors->count > 0)
        pj_sensors_remove(sensors, sensors->count - 1);
    free(sensors->items);
    *sensors = (struct pj_sensors){0};
}

size_t pj_sensors_count(const struct pj_sensors *sensors, const struct pj_source *source,
                        size_t socket, enum pj_domain domain)
{
    size_t count = 0;

    for (size_t i = 0; i < sensors->count; i++) {
        const struct pj_sensor *sensor = &sensors->items[i];

        count += sensor->source == source && sensor->socket == socket && sensor->domain == domain;
    }
    return count;
}

int pj_sensor_read_file(const struct pj_site *site, struct pj_sensor *sensor, uint64_t *out)
{
    return pj_file_read_u64(sensor->dir, sensor->file, out);
}
