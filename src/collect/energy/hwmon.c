/* SPDX-License-Identifier: MIT */
/* Hardware monitors: energy counters, and readings of power to be integrated. Most of them watch
 * fans, disks or GPUs, so only channels that a rule below recognises are used. */
#include "collect/energy/sensor.h"

#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LABEL_SIZE 128

/* A sum of parts is used only where no single sensor works. */
#define RANK_OF_SUMS 1000

#define DEFAULT_AVERAGE_MS 1000
#define MAX_AVERAGE_MS 3600000

enum placement {
    BY_LABEL,  /* the label ends in the socket's ordinal */
    BY_DEVICE, /* the driver has one device for each socket, in order */
    ON_HOST,
    UNUSED,
};

/* A channel feeds each domain that has a matching rule, up to the first UNUSED one. */
static const struct rule {
    const char *driver, *label;
    enum placement placement;
    enum pj_domain_id domain;
    bool is_part; /* of a sum */
} rules[] = {
    /* amd_energy and zenergy */
    {"*", "Esocket[0-9]*", BY_LABEL, PJ_PACKAGE, false},
    {"amd_hsmp_hwmon", "", BY_DEVICE, PJ_PACKAGE, false},

    /* Ampere meters two rails, and the package is their sum. */
    {"apm_xgene", "CPU power", BY_DEVICE, PJ_PACKAGE, true},
    {"apm_xgene", "IO power", BY_DEVICE, PJ_PACKAGE, true},
    {"apm_xgene", "CPU power", BY_DEVICE, PJ_CORES, false},

    /* NVIDIA Grace. "CPU" and "SysIO" lie in "Grace", and "Module" adds memory and a GPU. */
    {"power_meter", "Grace Power Socket [0-9]*", BY_LABEL, PJ_PACKAGE, false},
    {"power_meter", "CPU Power Socket [0-9]*", BY_LABEL, PJ_CORES, false},
    {"power_meter", "CPU Power Socket [0-9]*", BY_LABEL, PJ_PACKAGE, true},
    {"power_meter", "SysIO Power Socket [0-9]*", BY_LABEL, PJ_PACKAGE, true},
    {"power_meter", "Module Power Socket [0-9]*", ON_HOST, PJ_PLATFORM, true},
    {"power_meter", "*[Ss]ocket*", UNUSED, PJ_PACKAGE, false},

    /* Any other ACPI power meter is the whole node's. */
    {"power_meter", "*", ON_HOST, PJ_PLATFORM, false},
};

struct device {
    char dir[PATH_MAX];
    char driver[64];
    size_t ordinal; /* among the driver's devices */
    struct pj_strings files;
    struct channel {
        const char *file;
        char label[LABEL_SIZE];
    } * channels;
    size_t n_channels, capacity;
};

/* Reads a file of the same channel: "power1_label" for "power1_input". Absent is empty. */
static int read_beside(const struct device *device, const char *file, const char *suffix,
                       char text[LABEL_SIZE])
{
    char name[NAME_MAX];

    pj_format(name, sizeof name, "%.*s_%s", (int)strcspn(file, "_"), file, suffix);

    int err = pj_file_read(device->dir, name, text, LABEL_SIZE);
    if (err < 0)
        text[0] = '\0';
    return pj_is_shortage(err) ? err : 0;
}

/* "energy3_input", "power1_input", or "power1_average" where there is no input. */
static bool is_channel(const struct device *device, const char *file)
{
    int stem = (int)strcspn(file, "_");
    char input[NAME_MAX];

    if (!pj_skip_prefix(file, "energy") && !pj_skip_prefix(file, "power"))
        return false;
    pj_format(input, sizeof input, "%.*s_input", stem, file);
    return strcmp(file + stem, pj_strings_has(&device->files, input) ? "_input" : "_average") == 0;
}

static int list_channels(struct device *device)
{
    int err = pj_dir_list(device->dir, ".", &device->files);

    for (size_t i = 0; err == 0 && i < device->files.count; i++) {
        if (!is_channel(device, device->files.items[i]))
            continue;
        if (PJ_RESERVE(device->channels, device->capacity, device->n_channels + 1) < 0)
            return -ENOMEM;

        struct channel *channel = &device->channels[device->n_channels++];
        channel->file = device->files.items[i];
        err = read_beside(device, channel->file, "label", channel->label);
        if (err == 0 && !channel->label[0])
            err = read_beside(device, channel->file, "oem_info", channel->label);
    }
    return err;
}

/* Some versions of amd_energy have an "Esocket" for each NUMA node, and those of one socket all
 * read the same counter. */
static size_t socket_by_label(size_t n_sockets, const struct device *device,
                              const struct rule *rule, const char *label)
{
    size_t ordinal = strtoul(label + strcspn(label, PJ_DIGITS), NULL, 10);
    size_t n_labels = 0;

    for (size_t i = 0; i < device->n_channels; i++)
        n_labels += fnmatch(rule->label, device->channels[i].label, 0) == 0;
    if (n_sockets == 0 || n_labels <= n_sockets || n_labels % n_sockets != 0)
        return ordinal;

    size_t per_socket = n_labels / n_sockets;
    return ordinal % per_socket == 0 ? ordinal / per_socket : SIZE_MAX;
}

/* Each read of an ACPI meter is a call into firmware, which may be slow or log an error. */
static int read_average(const struct device *device, const char *file, uint64_t *average_ns)
{
    uint64_t interval_ms = 0;
    char text[LABEL_SIZE];

    int err = read_beside(device, file, "average_interval", text);
    pj_parse_u64(pj_trim(text), &interval_ms);
    if (interval_ms == 0 && strcmp(device->driver, "power_meter") == 0)
        interval_ms = DEFAULT_AVERAGE_MS;
    *average_ns = MIN(interval_ms, MAX_AVERAGE_MS) * PJ_MILLISECOND;
    return err;
}

static int add_channel(size_t n_sockets, const struct device *device, const char *file,
                       const char *label, struct pj_sensors *sensors)
{
    for (const struct rule *rule = rules; rule < rules + PJ_LENGTH(rules); rule++) {
        struct pj_sensor sensor = {
            .source = &pj_hwmon_source,
            .domain = rule->domain,
            .rank = rule->is_part ? RANK_OF_SUMS : 0,
            .reads_power = pj_skip_prefix(file, "power"),
        };

        if (fnmatch(rule->driver, device->driver, 0) != 0 || fnmatch(rule->label, label, 0) != 0)
            continue;
        if (rule->placement == UNUSED)
            break;

        if (rule->placement == BY_DEVICE)
            sensor.socket = device->ordinal;
        else if (rule->placement == BY_LABEL)
            sensor.socket = socket_by_label(n_sockets, device, rule, label);

        while (!rule->is_part && pj_sensors_have_like(sensors, &sensor))
            sensor.rank++;

        int err = sensor.reads_power ? read_average(device, file, &sensor.average_ns) : 0;
        if (err == 0 && sensor.socket < n_sockets)
            err = pj_sensors_add(sensors, sensor, device->dir, file);
        if (err < 0)
            return err;
    }
    return 0;
}

/* Older drivers keep their files, or just their name, on the parent device. */
static int find_device(const char *sysfs, const char *node, struct device *device)
{
    pj_format(device->dir, sizeof device->dir, "%s/class/hwmon/%s", sysfs, node);

    int name_err = pj_file_read(device->dir, "name", device->driver, sizeof device->driver);
    if (pj_is_shortage(name_err))
        return name_err;

    int parent_err = pj_file_check(device->dir, "device/power1_average");
    if (pj_is_shortage(parent_err))
        return parent_err;

    if (name_err < 0 || parent_err == 0)
        pj_append(device->dir, sizeof device->dir, "/", "device");
    if (name_err < 0)
        return pj_file_read(device->dir, "name", device->driver, sizeof device->driver);
    return 0;
}

static int add_device(const char *sysfs, const char *node, size_t n_sockets,
                      struct pj_strings *drivers, struct pj_sensors *sensors)
{
    struct device device = {0};

    int err = find_device(sysfs, node, &device);
    for (size_t i = 0; i < drivers->count; i++)
        device.ordinal += strcmp(drivers->items[i], device.driver) == 0;
    if (err == 0)
        err = pj_strings_add(drivers, device.driver) ?: list_channels(&device);

    for (size_t i = 0; err == 0 && i < device.n_channels; i++)
        err = add_channel(n_sockets, &device, device.channels[i].file, device.channels[i].label,
                          sensors);
    pj_strings_clear(&device.files);
    free(device.channels);
    return pj_is_shortage(err) ? err : 0;
}

static int discover(const char *sysfs, const struct pj_topology *topology,
                    struct pj_sensors *sensors)
{
    PJ_AUTO_STRINGS struct pj_strings nodes = {0};
    PJ_AUTO_STRINGS struct pj_strings drivers = {0};

    int err = pj_dir_list(sysfs, "class/hwmon", &nodes);
    for (size_t i = 0; err == 0 && i < nodes.count; i++)
        err = add_device(sysfs, nodes.items[i], topology->n_sockets, &drivers, sensors);
    return err == -ENOENT ? 0 : err;
}

const struct pj_source pj_hwmon_source = {
    .name = "hwmon",
    .remedy = "run as root, or grant CAP_DAC_READ_SEARCH",
    .discover = discover,
    .read_file = pj_file_read_u64,
};
