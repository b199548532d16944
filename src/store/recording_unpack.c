/* SPDX-License-Identifier: MIT */
#include "store/recording_unpack.h"

#include "base/json.h"
#include "base/name.h"
#include "config/setters.h"
#include "store/recording.h"
#include "store/recording_field.h"

#include <argz.h>
#include <string.h>
#include <sys/param.h>

#define MAX_SPAN_NS (INT64_C(1) << 55) /* about a year */
#define MAX_TAGS 256

static void get_events(struct pj_field_reader *reader, const json_t *object, const char *key,
                       struct pj_events *events)
{
    const json_t *array = pj_field_array(reader, object, key, 0, PJ_LENGTH(events->items));

    for (events->count = 0; events->count < json_array_size(array); events->count++) {
        const json_t *item = json_array_get(array, events->count);
        struct pj_event_info *event = &events->items[events->count];

        pj_field_text(reader, item, "label", event->label, sizeof event->label);
        event->is_hardware = pj_field_flag(reader, item, "hardware");
        event->counts_bytes = pj_field_flag(reader, item, "bytes");
    }
}

/* Each goes through the option's own setter, and so meets the same limits as in a config. */
static void get_options(struct pj_field_reader *reader, const json_t *recorded,
                        struct pj_options *options)
{
    for (const struct pj_option *option = pj_option_table; option->key; option++) {
        const json_t *value = json_object_get(recorded, option->key);
        struct pj_error why;

        if (!value || !option->is_recorded || pj_options_given(options, option->key))
            continue;

        PJ_AUTO_FREE char *text = json_is_string(value) ? strdup(json_string_value(value))
                                                        : json_dumps(value, JSON_ENCODE_ANY);
        pj_field_check_memory(reader, text);
        if (text && pj_option_assign(option, (char *)options + option->offset,
                                     &(struct pj_strings){&text, 1, 1}, &why) < 0)
            pj_field_refuse(reader, option->key);
    }
}

static void get_lines(struct pj_field_reader *reader, const json_t *recorded, const char *key,
                      struct pj_groupings *groupings,
                      int (*add)(struct pj_groupings *, const struct pj_strings *,
                                 struct pj_error *))
{
    const json_t *lines = pj_field_list(reader, recorded, key, SIZE_MAX);

    for (size_t i = 0; reader->err == 0 && i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        char texts[3][PATH_MAX], *values[] = {texts[0], texts[1], texts[2]};
        size_t count = MIN(json_array_size(line), PJ_LENGTH(texts));
        struct pj_error why;

        for (size_t n = 0; n < count; n++)
            pj_field_to_text(reader, json_array_get(line, n), key, texts[n], PATH_MAX);
        if (reader->err == 0 &&
            add(groupings, &(struct pj_strings){values, count, count}, &why) < 0)
            pj_field_refuse(reader, key);
    }
}

int pj_recording_unpack_header(json_t *json, struct pj_setup *setup, struct pj_options *options,
                               struct pj_error *error)
{
    const json_t *slots = json_object_get(json, "slots");
    struct pj_field_reader reader = {error, 0};

    *setup = (struct pj_setup){0};
    pj_field_text(&reader, json, "cpu", setup->cpu_model, sizeof setup->cpu_model);
    setup->n_cpus = pj_field_integer(&reader, json, "cpus", PJ_MAX_CPUS);
    setup->n_core_types = pj_field_integer(&reader, json, "core_types", PJ_MAX_CORE_TYPES);
    if (setup->n_core_types == 0)
        pj_field_refuse(&reader, "core_types");

    get_events(&reader, json, "events", &setup->events);
    setup->cycles = pj_field_integer(&reader, slots, "cycles", setup->events.count);
    setup->instructions = pj_field_integer(&reader, slots, "instructions", setup->events.count);
    setup->misses = pj_field_integer(&reader, slots, "misses", setup->events.count);
    setup->user_only = pj_field_flag(&reader, json, "user_only");
    setup->exclude_guest = pj_field_flag(&reader, json, "exclude_guest");
    setup->topdown = pj_topdown_find(pj_json_member(json, "topdown"));
    get_options(&reader, json_object_get(json, "options"), options);
    get_lines(&reader, json_object_get(json, "options"), "GroupBy", &options->groupings,
              pj_groupings_add_keys);
    get_lines(&reader, json_object_get(json, "options"), "GroupRule", &options->groupings,
              pj_groupings_add_rule);
    return reader.err;
}

static void to_counts(struct pj_field_reader *reader, const json_t *array, const char *key,
                      struct pj_count *counts)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        struct pj_count *count = &counts[i];

        count->value = pj_field_to_number(reader, json_array_get(item, 0), key);
        count->running_ns = count->enabled_ns =
            pj_field_to_integer(reader, json_array_get(item, 1), key, MAX_SPAN_NS);
        if (json_array_size(item) > 2) {
            count->running_ns =
                pj_field_to_integer(reader, json_array_get(item, 2), key, count->enabled_ns);
            count->blind_ns = pj_field_to_integer(reader, json_array_get(item, 3), key,
                                                  count->enabled_ns - count->running_ns);
        }
    }
}

static struct pj_labels *to_labels(struct pj_field_reader *reader, const json_t *object)
{
    struct pj_labels labels = {0};
    char texts[PJ_N_LABELS][PATH_MAX];

    labels.kind = (enum pj_kind)pj_field_word(reader, object, "kind", pj_kind_names, PJ_N_KINDS);
    for (int i = 0; i < PJ_N_LABELS; i++) {
        if (json_object_get(object, pj_label_names[i]))
            pj_field_text(reader, object, pj_label_names[i], labels.of[i] = texts[i], PATH_MAX);
    }
    if (json_object_get(object, "owner")) {
        labels.owner = (uid_t)pj_field_integer(reader, object, "owner", UINT32_MAX);
        labels.creator = (uid_t)pj_field_integer(reader, object, "creator", UINT32_MAX);
    }
    labels.is_pause = pj_field_flag(reader, object, "pause");
    if (json_object_get(object, "request_millicpus"))
        labels.request_millicpus =
            (unsigned)pj_field_integer(reader, object, "request_millicpus", INT32_MAX);
    if (json_object_get(object, "awaited"))
        labels.awaited = (unsigned)pj_field_integer(reader, object, "awaited", UINT8_MAX);

    const json_t *tags = pj_field_list(reader, object, "tags", MAX_TAGS);
    for (size_t i = 0; i < json_array_size(tags); i++) {
        char tag[PATH_MAX];

        pj_field_to_text(reader, json_array_get(tags, i), "tags", tag, sizeof tag);
        pj_field_check_memory(reader, argz_add(&labels.tags, &labels.tags_size, tag) == 0);
    }

    struct pj_labels *shared = pj_labels_share(&labels);
    free(labels.tags);
    return shared;
}

static void get_operands(struct pj_field_reader *reader, const json_t *item,
                         struct pj_snapshot *snapshot, struct pj_sample *sample)
{
    const json_t *array = pj_field_list(reader, item, "operands", SIZE_MAX);
    struct pj_operands operands = {0};

    if (!array)
        return;
    for (size_t i = 0; i < MIN(json_array_size(array), PJ_N_OPERANDS); i++)
        operands.of[i] = pj_field_to_number(reader, json_array_get(array, i), "operands");
    pj_field_check_memory(reader, pj_snapshot_add_operands(snapshot, sample, &operands) == 0);
}

static void get_stays(struct pj_field_reader *reader, const json_t *item,
                      struct pj_snapshot *snapshot, struct pj_sample *sample)
{
    const json_t *array = pj_field_list(reader, item, "stays", snapshot->n_cpus);

    for (size_t i = 0; reader->err == 0 && i < json_array_size(array); i++) {
        const json_t *pair = json_array_get(array, i);
        struct pj_stay stay = {
            .cpu =
                pj_field_to_integer(reader, json_array_get(pair, 0), "stays", snapshot->n_cpus - 1),
            .time_ns = pj_field_to_integer(reader, json_array_get(pair, 1), "stays", MAX_SPAN_NS),
        };

        pj_field_check_memory(reader, pj_snapshot_add_stay(snapshot, sample, stay) == 0);
    }
}

static void get_contention(struct pj_field_reader *reader, const json_t *json,
                           struct pj_snapshot *snapshot)
{
    const json_t *cpus = pj_field_list(reader, json, "contention", PJ_MAX_CPUS);

    snapshot->has_contention = cpus != NULL;
    pj_field_check_memory(
        reader, PJ_RESERVE(snapshot->cpus, snapshot->cpus_capacity, json_array_size(cpus)) == 0);
    for (size_t i = 0; reader->err == 0 && i < json_array_size(cpus); i++) {
        const json_t *pair = json_array_get(cpus, i);

        snapshot->cpus[snapshot->n_cpus++] = (struct pj_cpu_sample){
            .busy_ns =
                pj_field_to_integer(reader, json_array_get(pair, 0), "contention", MAX_SPAN_NS),
            .stolen_ns =
                pj_field_to_integer(reader, json_array_get(pair, 1), "contention", MAX_SPAN_NS),
        };
    }
}

static void fill_sample(struct pj_field_reader *reader, const json_t *item, size_t n_counts,
                        struct pj_snapshot *snapshot, struct pj_sample *sample)
{
    static const char *const figure_keys[PJ_N_FIGURES] = {PJ_FIGURE_KEYS};

    sample->is_pending = pj_field_flag(reader, item, "pending");
    sample->is_incomplete = pj_field_flag(reader, item, "incomplete");
    sample->is_gone = pj_field_flag(reader, item, "gone");
    for (enum pj_figure i = 0; i < PJ_N_FIGURES; i++) {
        if (json_object_get(item, figure_keys[i]))
            pj_usage_set(&sample->usage, i,
                         pj_field_integer(reader, item, figure_keys[i], INT64_MAX));
    }

    get_operands(reader, item, snapshot, sample);
    get_stays(reader, item, snapshot, sample);

    if (!json_object_get(item, "counts"))
        return;

    const json_t *array = pj_field_array(reader, item, "counts", n_counts, n_counts);
    if (!array)
        return;

    struct pj_count *counts = pj_snapshot_add_counts(snapshot, sample, n_counts);
    pj_field_check_memory(reader, counts);
    if (counts)
        to_counts(reader, array, "counts", counts);
}

static void get_samples(struct pj_field_reader *reader, const json_t *array,
                        const struct pj_samples *before, size_t n_counts,
                        struct pj_snapshot *snapshot, struct pj_samples *samples)
{
    for (size_t i = 0, old = 0; reader->err == 0 && i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i), *given = json_object_get(item, "labels");
        uint64_t id = pj_field_integer(reader, item, "id", INT64_MAX);

        while (old < before->count && before->items[old].id < id)
            old++;
        if (i > 0 && id <= samples->items[i - 1].id)
            pj_field_refuse(reader, "id");
        if (!given && (old == before->count || before->items[old].id != id))
            pj_field_refuse(reader, "labels");
        if (reader->err < 0)
            return;

        struct pj_labels *labels =
            given ? to_labels(reader, given) : pj_labels_ref(before->items[old].labels);
        struct pj_sample *sample = labels ? pj_samples_add(samples, id, labels) : NULL;

        pj_labels_unref(labels);
        pj_field_check_memory(reader, sample);
        if (sample)
            fill_sample(reader, item, n_counts, snapshot, sample);
    }
}

static void get_sockets(struct pj_field_reader *reader, const json_t *array,
                        struct pj_snapshot *snapshot)
{
    size_t n_events = snapshot->uncore_events.count;

    pj_field_check_memory(reader, PJ_RESERVE(snapshot->sockets, snapshot->sockets_capacity,
                                             json_array_size(array)) == 0);
    snapshot->n_sockets = reader->err == 0 ? json_array_size(array) : 0;

    for (size_t i = 0; i < snapshot->n_sockets; i++) {
        const json_t *item = json_array_get(array, i);
        struct pj_socket_sample *socket = &snapshot->sockets[i];

        *socket = (struct pj_socket_sample){
            .n_cpus = pj_field_integer(reader, item, "cpus", PJ_MAX_CPUS)};
        socket->busy_ns = pj_field_integer(reader, item, "busy_ns", MAX_SPAN_NS);
        socket->rounding_ns = pj_field_integer(reader, item, "rounding_ns", MAX_SPAN_NS);
        to_counts(reader, pj_field_array(reader, item, "uncore", n_events, n_events), "uncore",
                  socket->uncore);
    }
}

static void to_device(struct pj_field_reader *reader, const json_t *item,
                      struct pj_snapshot *snapshot)
{
    static const char *const rules[] = {PJ_RULE_WORDS};
    const json_t *uses = pj_field_array(reader, item, "uses", 0, SIZE_MAX), *row;
    size_t index = snapshot->n_devices++, i;

    snapshot->devices[index] = (struct pj_device_sample){
        .rule = (enum pj_use_rule)pj_field_word(reader, item, "rule", rules, PJ_LENGTH(rules)),
        .busy_percent = pj_field_level(reader, item, "busy_percent"),
        .memory_bytes = pj_field_level(reader, item, "memory_bytes"),
    };
    pj_field_text(reader, item, "address", snapshot->devices[index].address, PJ_ADDRESS_SIZE);
    json_array_foreach(uses, i, row) {
        struct pj_use *use = pj_snapshot_add_use(
            snapshot, index,
            pj_field_to_integer(reader, json_array_get(row, 0), "uses", INT64_MAX));

        pj_field_check_memory(reader, use);
        if (use) {
            use->busy_s = pj_field_to_number(reader, json_array_get(row, 1), "uses");
            use->held_s = pj_field_to_number(reader, json_array_get(row, 2), "uses");
        }
    }
}

/* Returns PJ_NO_DOMAIN for one that is to be passed over. One that only a newer perfjoule knows may
 * be left out if it is not shared, but otherwise the shares would be wrong without it. */
static enum pj_domain_id get_domain(struct pj_field_reader *reader, const json_t *item)
{
    static const char *const places[] = {PJ_PLACE_WORDS}, *const drivers[] = {PJ_DRIVER_WORDS};
    enum pj_place place =
        (enum pj_place)pj_field_word(reader, item, "place", places, PJ_LENGTH(places));
    enum pj_driver shared_by =
        (enum pj_driver)pj_field_word(reader, item, "shared_by", drivers, PJ_LENGTH(drivers));
    char name[PJ_DOMAIN_NAME_SIZE] = "";

    pj_field_text(reader, item, "domain", name, sizeof name);

    enum pj_domain_id domain = pj_domain_find(name);
    if (domain == PJ_NO_DOMAIN) {
        if (shared_by != PJ_NOT_SHARED && reader->err == 0)
            reader->err = PJ_FAIL(reader->error, -EINVAL,
                                  "it shares a \"domain\" that this perfjoule does not know");
    } else if (place != pj_domains[domain].place || shared_by != pj_domains[domain].shared_by) {
        pj_field_refuse(reader, "domain");
    }
    return domain;
}

static void to_energy(struct pj_field_reader *reader, const json_t *item,
                      struct pj_snapshot *snapshot)
{
    const size_t last_index[PJ_N_PLACES] = {
        [PJ_PLACE_SOCKET] = snapshot->n_sockets - 1, [PJ_PLACE_DEVICE] = PJ_MAX_DEVICES - 1};

    enum pj_domain_id domain = get_domain(reader, item);
    if (domain == PJ_NO_DOMAIN)
        return;

    size_t index = pj_field_integer(reader, item, "index", last_index[pj_domains[domain].place]);
    struct pj_energy_sample *sample = pj_snapshot_add_energy(snapshot, domain, index);
    pj_field_check_memory(reader, sample);
    if (sample) {
        /* Steps are of a whole virtual machine, so no other socket has any. */
        if (json_object_get(item, "step_ns"))
            sample->step_ns =
                pj_field_integer(reader, item, "step_ns", index == 0 ? MAX_SPAN_NS : 0);
        sample->end_ns = pj_field_integer(reader, item, "end_ns", INT64_MAX);
        sample->begin_ns = pj_field_integer(reader, item, "begin_ns", sample->end_ns);
        sample->energy_uj = pj_field_integer(reader, item, "energy_uj", MAX_SPAN_NS);
        sample->has_gap = pj_field_flag(reader, item, "gap");
    }
}

int pj_recording_unpack_sweep(json_t *json, const struct pj_snapshot *before,
                              struct pj_snapshot *snapshot, struct pj_error *error)
{
    const json_t *health = json_object_get(json, "health");
    struct pj_field_reader reader = {error, 0};

    pj_snapshot_reset(snapshot);
    snapshot->setup = before->setup;
    snapshot->time_ns = pj_field_integer(&reader, json, "time_ns", INT64_MAX);
    snapshot->end_ns = pj_field_integer(&reader, json, "end_ns", INT64_MAX);
    snapshot->begin_ns = pj_field_integer(&reader, json, "begin_ns", snapshot->end_ns);

    uint64_t elapsed_ns = pj_snapshot_elapsed_ns(snapshot);
    if (snapshot->begin_ns < before->end_ns || elapsed_ns == 0 || elapsed_ns > MAX_SPAN_NS)
        pj_field_refuse(&reader, "begin_ns");
    snapshot->load_ns = pj_field_integer(&reader, json, "load_ns", MAX_SPAN_NS);
    snapshot->may_learn = pj_field_flag(&reader, json, "may_learn");

    get_events(&reader, json, "uncore_events", &snapshot->uncore_events);
    if (snapshot->uncore_events.count < before->uncore_events.count)
        pj_field_refuse(&reader, "uncore_events");
    get_sockets(&reader,
                pj_field_array(&reader, json, "sockets", before->n_sockets ?: 1, PJ_MAX_CPUS),
                snapshot);

    const json_t *devices = pj_field_list(&reader, json, "devices", PJ_MAX_DEVICES);
    for (size_t i = 0; i < json_array_size(devices); i++)
        to_device(&reader, json_array_get(devices, i), snapshot);

    const json_t *energy = pj_field_array(&reader, json, "energy", 0, SIZE_MAX);
    for (size_t i = 0; reader.err == 0 && i < json_array_size(energy); i++)
        to_energy(&reader, json_array_get(energy, i), snapshot);

    get_contention(&reader, json, snapshot);
    get_samples(&reader, pj_field_array(&reader, json, "cgroups", 0, SIZE_MAX), &before->cgroups,
                pj_snapshot_counts_each(snapshot), snapshot, &snapshot->cgroups);
    get_samples(&reader, pj_field_array(&reader, json, "processes", 0, PJ_MAX_PROCESSES),
                &before->processes, pj_setup_shape(snapshot->setup).n_slots, snapshot,
                &snapshot->processes);

    snapshot->health.n_files = pj_field_integer(&reader, health, "files", INT64_MAX);
    snapshot->health.n_counted = pj_field_integer(&reader, health, "counted", INT64_MAX);
    snapshot->health.n_skipped = pj_field_integer(&reader, health, "skipped", INT64_MAX);
    snapshot->health.samples_dropped = pj_field_integer(&reader, health, "dropped", INT64_MAX);
    snapshot->health.uses_bpf = pj_field_flag(&reader, health, "bpf");
    return reader.err;
}
