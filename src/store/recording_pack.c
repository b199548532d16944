/* SPDX-License-Identifier: MIT */
#include "store/recording_pack.h"

#include "base/text.h"
#include "pj_config.h"
#include "store/recording.h"

#include <argz.h>
#include <math.h>
#include <string.h>

/* These two free the container and set it to NULL if they fail, so that only the result of a whole
 * line needs checking. */
static void append(json_t **array, json_t *value)
{
    if (json_array_append_new(*array, value) < 0)
        json_decref(PJ_TAKE(*array));
}

static void set(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value) < 0)
        json_decref(PJ_TAKE(*object));
}

/* Names need not be UTF-8, and their exact bytes go into hashes, so they are percent-encoded. */
static json_t *pack_text(const char *text)
{
    char encoded[3 * PATH_MAX + 1];
    size_t length = 0;

    for (; *text && length + sizeof "%XX" <= sizeof encoded; text++) {
        if (*text >= ' ' && *text <= '~' && *text != '%') {
            encoded[length++] = *text;
        } else {
            pj_format(encoded + length, sizeof "%XX", "%%%02X", (unsigned char)*text);
            length += strlen("%XX");
        }
    }
    encoded[length] = '\0';
    return json_string(encoded);
}

static json_t *pack_events(const struct pj_events *events)
{
    json_t *array = json_array();

    for (const struct pj_event_info *e = events->items; e < events->items + events->count; e++)
        append(&array, json_pack("{so sb sb}", "label", pack_text(e->label), "hardware",
                                 e->is_hardware, "bytes", e->counts_bytes));
    return array;
}

static json_t *pack_keyword(const char *keywords, int index)
{
    char word[32];

    for (; index > 0; index--)
        keywords = strchr(keywords, '|') + 1;
    pj_format(word, sizeof word, "%.*s", (int)strcspn(keywords, "|"), keywords);
    return json_string(word);
}

/* As the lines of a config would be: [[name, key], ...] and [[name, value, pattern], ...]. */
static void set_groupings(json_t **object, const struct pj_groupings *groupings)
{
    json_t *key_lines = json_array(), *rule_lines = json_array();

    for (const struct pj_grouping *g = groupings->items; g < groupings->items + groupings->count;
         g++) {
        for (size_t i = 0; i < g->keys.count; i++)
            append(&key_lines, json_pack("[so]", g->name, pack_text(g->keys.items[i])));
        for (size_t i = 0; i < g->n_rules; i++)
            append(&rule_lines, json_pack("[soo]", g->name, pack_text(g->rules[i].value),
                                          pack_text(g->rules[i].selector.text)));
    }
    set(object, "GroupBy", key_lines);
    set(object, "GroupRule", rule_lines);
}

static json_t *pack_options(const struct pj_options *given)
{
    struct pj_options settled = *given;
    json_t *object = json_object();

    settled.platform_source = (int)pj_options_platform(given);
    for (const struct pj_option *option = pj_option_table; option->key; option++) {
        const void *field = (const char *)&settled + option->offset;

        if (!option->is_recorded)
            continue;
        if (option->type == PJ_OPTION_FLAG)
            set(&object, option->key, json_boolean(*(const bool *)field));
        else if (option->type == PJ_OPTION_KEYWORD)
            set(&object, option->key, pack_keyword(option->keywords, *(const int *)field));
        else if (option->type == PJ_OPTION_INTEGER)
            set(&object, option->key, json_integer(*(const int *)field));
        else if (*(const double *)field >= 0)
            set(&object, option->key, json_real(*(const double *)field));
    }
    if (given->groupings.count > 0)
        set_groupings(&object, &given->groupings);
    return object;
}

json_t *pj_recording_pack_header(const struct pj_setup *setup, const struct pj_options *options)
{
    return json_pack(
        "{ss si ss so si si so s{si si si} sb sb ss* so}", "format", PJ_RECORDING_FORMAT, "version",
        PJ_RECORDING_VERSION, "written_by", PACKAGE_STRING, "cpu", pack_text(setup->cpu_model),
        "cpus", (int)setup->n_cpus, "core_types", (int)setup->n_core_types, "events",
        pack_events(&setup->events), "slots", "cycles", (int)setup->cycles, "instructions",
        (int)setup->instructions, "misses", (int)setup->misses, "user_only", setup->user_only,
        "exclude_guest", setup->exclude_guest, "topdown",
        setup->topdown ? setup->topdown->name : NULL, "options", pack_options(options));
}

static json_t *pack_counts(const struct pj_count *counts, size_t count)
{
    json_t *array = json_array();

    for (const struct pj_count *c = counts; c < counts + count; c++) {
        bool ran_throughout = c->running_ns == c->enabled_ns && c->blind_ns == 0;

        append(&array,
               json_pack(ran_throughout ? "[fI]" : "[fIII]", c->value, (json_int_t)c->enabled_ns,
                         (json_int_t)c->running_ns, (json_int_t)c->blind_ns));
    }
    return array;
}

static json_t *pack_labels(const struct pj_labels *labels)
{
    json_t *object = json_pack("{ss}", "kind", pj_kind_names[labels->kind]);

    for (int i = 0; i < PJ_N_LABELS; i++) {
        if (labels->of[i])
            set(&object, pj_label_names[i], pack_text(labels->of[i]));
    }
    if (labels->owner != 0) {
        set(&object, "owner", json_integer(labels->owner));
        set(&object, "creator", json_integer(labels->creator));
    }
    if (labels->is_pause)
        set(&object, "pause", json_true());
    if (labels->request_millicpus > 0)
        set(&object, "request_millicpus", json_integer(labels->request_millicpus));
    if (labels->awaited)
        set(&object, "awaited", json_integer(labels->awaited));
    if (labels->tags) {
        json_t *tags = json_array();

        for (const char *tag = labels->tags; tag;
             tag = argz_next(labels->tags, labels->tags_size, tag))
            append(&tags, pack_text(tag));
        set(&object, "tags", tags);
    }
    return object;
}

static json_t *pack_operands(const struct pj_operands *operands)
{
    json_t *array = json_array();

    for (size_t i = 0; i < PJ_N_OPERANDS; i++)
        append(&array, json_real(operands->of[i]));
    return array;
}

static json_t *pack_stays(const struct pj_stay *stays, size_t count)
{
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++)
        append(&array, json_pack("[II]", (json_int_t)stays[i].cpu, (json_int_t)stays[i].time_ns));
    return array;
}

/* Of the sample's counts, `count` are written, from the `first` on. */
static json_t *pack_sample(const struct pj_snapshot *snapshot, const struct pj_sample *sample,
                           bool with_labels, size_t first, size_t count)
{
    static const char *const figure_keys[PJ_N_FIGURES] = {PJ_FIGURE_KEYS};
    json_t *object = json_pack("{sI}", "id", (json_int_t)sample->id);

    if (with_labels)
        set(&object, "labels", pack_labels(sample->labels));
    if (sample->is_pending)
        set(&object, "pending", json_true());
    if (sample->is_incomplete)
        set(&object, "incomplete", json_true());
    if (sample->is_gone)
        set(&object, "gone", json_true());
    if (sample->counts != PJ_NO_COUNTS)
        set(&object, "counts", pack_counts(&snapshot->counts[sample->counts + first], count));
    if (sample->operands != PJ_NO_COUNTS)
        set(&object, "operands", pack_operands(&snapshot->operands[sample->operands]));
    if (sample->n_stays > 0)
        set(&object, "stays", pack_stays(&snapshot->stays[sample->first_stay], sample->n_stays));
    for (enum pj_figure i = 0; i < PJ_N_FIGURES; i++) {
        if (pj_usage_has(&sample->usage, i))
            set(&object, figure_keys[i], json_integer((json_int_t)sample->usage.figures[i]));
    }
    return object;
}

/* The rows for each CPU are left out: they are large, and no bill depends on them. */
static json_t *pack_cgroups(const struct pj_snapshot *snapshot, const struct pj_samples *before)
{
    size_t first = pj_setup_socket_offset(snapshot->setup, 0), old = 0;
    json_t *array = json_array();

    for (size_t i = 0; i < snapshot->cgroups.count; i++) {
        const struct pj_sample *sample = &snapshot->cgroups.items[i];

        while (old < before->count && before->items[old].id < sample->id)
            old++;

        bool is_known = old < before->count && before->items[old].id == sample->id &&
                        before->items[old].labels == sample->labels;
        append(&array, pack_sample(snapshot, sample, !is_known, first,
                                   pj_snapshot_counts_each(snapshot) - first));
    }
    return array;
}

static json_t *pack_energy(const struct pj_energy_sample *sample)
{
    static const char *const places[] = {PJ_PLACE_WORDS}, *const drivers[] = {PJ_DRIVER_WORDS};
    const struct pj_domain *domain = &pj_domains[sample->domain];

    return json_pack("{ss ss si ss ss sb so* sI sI sI sb}", "domain", domain->name, "place",
                     places[domain->place], "index", (int)sample->index, "inside", domain->inside,
                     "shared_by", drivers[domain->shared_by], "estimate", domain->is_estimate,
                     "step_ns", sample->step_ns ? json_integer((json_int_t)sample->step_ns) : NULL,
                     "begin_ns", (json_int_t)sample->begin_ns, "end_ns", (json_int_t)sample->end_ns,
                     "energy_uj", (json_int_t)sample->energy_uj, "gap", sample->has_gap);
}

static json_t *pack_device(const struct pj_snapshot *snapshot, size_t index)
{
    static const char *const rules[] = {PJ_RULE_WORDS};
    const struct pj_device_sample *device = &snapshot->devices[index];
    json_t *uses = json_array();

    for (size_t i = 0; i < snapshot->n_uses; i++) {
        const struct pj_use *use = &snapshot->uses[i];

        if (use->device == index)
            append(&uses, json_pack("[Iff]", (json_int_t)use->id, use->busy_s, use->held_s));
    }

    json_t *object = json_pack("{so ss so}", "address", pack_text(device->address), "rule",
                               rules[device->rule], "uses", uses);
    if (!isnan(device->busy_percent))
        set(&object, "busy_percent", json_real(device->busy_percent));
    if (!isnan(device->memory_bytes))
        set(&object, "memory_bytes", json_real(device->memory_bytes));
    return object;
}

static json_t *pack_devices(const struct pj_snapshot *snapshot)
{
    json_t *devices = json_array();

    for (size_t i = 0; i < snapshot->n_devices; i++)
        append(&devices, pack_device(snapshot, i));
    return devices;
}

static json_t *pack_contention(const struct pj_snapshot *snapshot)
{
    json_t *cpus = json_array();

    for (size_t i = 0; i < snapshot->n_cpus; i++)
        append(&cpus, json_pack("[II]", (json_int_t)snapshot->cpus[i].busy_ns,
                                (json_int_t)snapshot->cpus[i].stolen_ns));
    return cpus;
}

json_t *pj_recording_pack_sweep(const struct pj_snapshot *snapshot, const struct pj_samples *before)
{
    json_t *sockets = json_array(), *energy = json_array(), *processes = json_array();
    const struct pj_health *health = &snapshot->health;

    for (size_t i = 0; i < snapshot->n_sockets; i++) {
        const struct pj_socket_sample *socket = &snapshot->sockets[i];

        append(&sockets, json_pack("{si sI sI so}", "cpus", (int)socket->n_cpus, "busy_ns",
                                   (json_int_t)socket->busy_ns, "rounding_ns",
                                   (json_int_t)socket->rounding_ns, "uncore",
                                   pack_counts(socket->uncore, snapshot->uncore_events.count)));
    }
    for (size_t i = 0; i < snapshot->n_energy; i++)
        append(&energy, pack_energy(&snapshot->energy[i]));
    for (size_t i = 0; i < snapshot->processes.count; i++)
        append(&processes, pack_sample(snapshot, &snapshot->processes.items[i], true, 0,
                                       pj_setup_shape(snapshot->setup).n_slots));

    json_t *sweep = json_pack(
        "{sI sI sI sI sb so so so so so s{sI sI sI sI sb}}", "time_ns",
        (json_int_t)snapshot->time_ns, "begin_ns", (json_int_t)snapshot->begin_ns, "end_ns",
        (json_int_t)snapshot->end_ns, "load_ns", (json_int_t)snapshot->load_ns, "may_learn",
        snapshot->may_learn, "uncore_events", pack_events(&snapshot->uncore_events), "sockets",
        sockets, "energy", energy, "cgroups", pack_cgroups(snapshot, before), "processes",
        processes, "health", "files", (json_int_t)health->n_files, "counted",
        (json_int_t)health->n_counted, "skipped", (json_int_t)health->n_skipped, "dropped",
        (json_int_t)health->samples_dropped, "bpf", health->uses_bpf);
    if (snapshot->n_devices > 0)
        set(&sweep, "devices", pack_devices(snapshot));
    if (snapshot->has_contention)
        set(&sweep, "contention", pack_contention(snapshot));
    return sweep;
}
