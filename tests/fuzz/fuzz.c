/* SPDX-License-Identifier: MIT */
/* One libFuzzer target for each parser that we wrote. The input's first byte chooses among them. */
#include "base/cleanup.h"
#include "base/cpuset.h"
#include "base/name.h"
#include "base/text.h"
#include "bill/map.h"
#include "config/event_list.h"
#include "config/events_file.h"
#include "config/options.h"
#include "event/candidate.h"
#include "event/syntax.h"
#include "event/terms.h"
#include "monitor/replay.h"
#include "output/explanation.h"
#include "output/series.h"
#include "output/table.h"
#include "rates/read.h"
#include "schema/handover.h"
#include "store/model_json.h"
#include "track/kubernetes/digest.h"
#include "track/kubernetes/splitter.h"
#include "track/workload.h"

#include <assert.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void fuzz_event(char *text)
{
    static char dir[] = TEST_DATA "/pmu";
    static const struct pj_pmu pmu = {.dir = dir, .name = "pmu"};
    PJ_AUTO_STRINGS struct pj_strings events = {0};
    struct pj_candidates candidates;
    struct pj_spelling spelling;
    struct pj_code code = {.scale = 1};
    struct pj_error error;

    pj_event_list_split(text, &events);
    for (size_t i = 0; i < events.count; i++) {
        pj_candidates_find(events.items[i], (struct pj_definitions){&events, 1}, &candidates);
        assert(candidates.count > 0);
        if (pj_spelling_parse(events.items[i], &spelling, &error) == 0)
            pj_terms_encode(&pmu, spelling.body, &code, &error);
    }
}

static void fuzz_cpu_list(char *text)
{
    static char written[PJ_MAX_CPUS * 5];
    struct pj_cpuset set, again;

    if (pj_cpuset_parse(text, &set) < 0)
        return;
    pj_cpuset_format(&set, written, sizeof written);
    assert(pj_cpuset_parse(written, &again) == 0 && pj_cpuset_equal(&set, &again));
}

static void fuzz_format(char *text)
{
    uint64_t config[3] = {0};

    if (pj_terms_deposit(text, 5, config) == 0)
        assert(__builtin_popcountll(config[0] | config[1] | config[2]) == 2);
}

static void fuzz_path(char *text)
{
    struct pj_labels labels = {0};
    struct pj_workload workload;

    if (*text != '/')
        return;
    pj_workload_recognise(text, 0, &workload);
    assert(workload.path_length <= strlen(text));
    assert(workload.registry == PJ_REGISTRY_NONE ||
           !workload.id[strspn(workload.id, PJ_DIGITS "abcdef")]);
    pj_workload_labels(&workload, text, &labels);
    pj_labels_clear(&labels);
}

static void fuzz_name(char *text)
{
    size_t max_length =
        PJ_MIN_NAME_LENGTH + (unsigned char)*text % (PJ_NAME_SIZE - PJ_MIN_NAME_LENGTH);
    char name[PJ_NAME_SIZE], again[PJ_NAME_SIZE];

    pj_name_make(name, max_length, text);
    assert(strlen(name) <= max_length && pj_name_make(again, max_length, name));
}

/* Whatever is accepted from a state file must be safe to learn and to bill with. */
static void fuzz_state(char *text)
{
    static struct pj_model model;
    struct pj_count counts[3] = {{1, 1, 1, 0}, {1e9, 1, 1, 0}, {100, 1, 1, 0}};
    struct pj_claim claim = {.counts = counts};
    struct pj_work work = {.shape = {1, 3},
                           .n_sockets = 1,
                           .n_cpus = 2,
                           .elapsed_s = 1,
                           .claims = &claim,
                           .n_claims = 1};
    struct pj_prices prices;
    json_t *json = json_loads(text, 0, NULL);

    pj_model_init(&model, work.shape, PJ_TIME_SLOT);
    if (pj_model_unpack(
            json_object_get(json_array_get(json_object_get(json, "models"), 0), "model"), &model)) {
        pj_work_sum(&work, 1.5);
        pj_model_learn(&model, &work, 80, model.floor.watts);
        pj_prices_plain(&prices, &work, PJ_TIME_SLOT);
        pj_model_prices(&model, &work, model.floor.watts, &prices);
        assert(isfinite(model.floor.watts) && prices.each[0] >= 0 &&
               isfinite(pj_work_worth(&work, &prices)));
    }
    json_decref(json);
}

static void fuzz_option(char *text)
{
    PJ_AUTO_STRINGS struct pj_strings values = {0};
    const char *key = strsep(&text, " ");
    struct pj_options options;
    struct pj_error error;

    /* A regular expression goes to the C library, which can take for ever over it. And
     * EventsFile would read this host's files. */
    if (strcasecmp(key, "Cgroup") == 0 || strcasecmp(key, "EventsFile") == 0 ||
        (strcasecmp(key, "GroupRule") == 0 && text && strchr(text, '/')))
        return;

    for (const char *value; (value = strsep(&text, "\t"));)
        pj_strings_add(&values, value);
    pj_options_init(&options);
    pj_options_set(&options, key, &values, &error);
    pj_options_clear(&options);
}

static void fuzz_events_file(char *text)
{
    struct pj_options options;
    struct pj_error error;

    pj_options_init(&options);
    if (pj_events_file_parse(text, &options.events, &options.uncore_events, &error) == 0)
        assert(options.events.count + options.uncore_events.count > 0);
    pj_options_clear(&options);
}

static void ignore(void *context, enum pj_level level, const char *line)
{
}

static void check_sweep(const struct pj_accounting *accounting)
{
    const struct pj_allocation *allocation = pj_accounting_allocation(accounting);
    const struct pj_report *report = pj_accounting_report(accounting);
    const struct pj_subject *subject = pj_accounting_next_subject(accounting, NULL);
    struct pj_table table = {0};

    PJ_FOR_EACH_BOOK(book, allocation)
        assert(book->split.idle_uj + book->split.cgroups_uj + book->split.other_uj <=
               book->booked_uj);
    for (size_t i = 0; i < report->count; i++)
        assert(isfinite(pj_series_number(report, &report->values[i])));

    pj_table_fill(&table, report, &(struct pj_view){0});
    json_decref(pj_table_json(&table));
    pj_table_clear(&table);
    if (subject && !subject->grouping)
        json_decref(pj_explanation_json(allocation, report, subject));
}

/* Whatever is accepted from a recording must balance, and be safe to show. */
static void fuzz_recording(char *text)
{
    FILE *stream = *text ? fmemopen(text, strlen(text), "r") : NULL;
    const struct pj_log log = {.sink = ignore};
    struct pj_options options;
    struct pj_error error;

    if (!stream)
        return;
    pj_options_init(&options);

    struct pj_replay *replay = pj_replay_new(stream, "it", &options, &log);
    while (pj_replay_next(replay, &error) > 0)
        check_sweep(pj_replay_accounting(replay));
    pj_replay_free(replay);
    fclose(stream);
}

static int label_by(void *unused, const json_t *object)
{
    char *keys[] = {(char[]){"label:team"}, (char[]){"namespace_label:team"}};
    struct pj_labels labels = {.kind = PJ_KIND_KUBERNETES, .of[PJ_LABEL_NAME] = strdup("app")};
    PJ_AUTO(json_decref) json_t *pod = NULL;
    PJ_AUTO(json_decref) json_t *space = NULL;
    struct pj_strings tags = {keys, 2, 2};

    pj_api_namespaces.digest(object, &tags, &space);
    if (pj_api_pods.digest(object, &tags, &pod) == 0)
        assert(pj_digest_label_pod(pod, &tags, &labels) == 0);
    assert(pj_digest_label_namespace(space, &tags, &labels) == 0 && labels.tags_size < 600);
    pj_labels_clear(&labels);
    return 0;
}

static void fuzz_api_answer(char *text)
{
    struct pj_splitter splitter = {.wanted_depth = 1, .found = label_by};

    pj_splitter_feed(&splitter, text, strlen(text));
    pj_splitter_clear(&splitter);
}

static void fuzz_handover(char *text)
{
    struct pj_handover handover, again;
    char formatted[PJ_HANDOVER_SIZE];

    if (pj_handover_parse(text, &handover) < 0)
        return;
    pj_handover_format(&handover, formatted);
    assert(pj_handover_parse(formatted, &again) == 0 && again.covered_ns == handover.covered_ns);
}

static void fuzz_rates(char *text)
{
    size_t length = strlen(text);
    struct pj_rates rates = {.options = {.flag = "price",
                                         .is_price = length % 5 > 0,
                                         .holds = length % 2,
                                         .has_ends = length % 3 == 0,
                                         .step_minutes = length % 7 == 0 ? 720 : 0},
                             .name = "it"};
    struct pj_error error;
    double mean;

    if (pj_rates_parse(&rates, text, &(struct pj_log){.sink = ignore}, &error) == 0 &&
        pj_rates_mean(&rates, 1772323200, 1772326800, &mean, &error) == 0)
        assert(rates.count > 0 && isfinite(mean));
    pj_rates_clear(&rates);
}

/* The index must find every pattern that matches. The text's last line is the value. */
static void fuzz_map(char *text)
{
    __attribute__((cleanup(pj_map_clear))) struct pj_map map = {.path = "it"};
    const char *value = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : "";
    const char *values[PJ_MAX_BILL_KEYS];
    struct pj_bill_keys keys = {0};
    struct pj_verdict verdict;
    struct pj_error error;

    if (pj_map_parse(&map, text, &keys, &error) < 0)
        return;

    for (size_t i = 0; i < keys.count; i++)
        values[i] = value;
    pj_map_apply(&map, values, 1, &verdict);
    assert(pj_span_has(verdict.holds, 1));

    if (map.sheet.headings.count != 2 || map.columns[0].role != PJ_COLUMN_MATCH)
        return;
    for (size_t i = 0; i < map.sheet.n_rows; i++) {
        const struct pj_spreadsheet_row *row = &map.sheet.rows[i];

        if (*row->cells[1] && fnmatch(row->cells[0], value, FNM_CASEFOLD | FNM_NOESCAPE) == 0)
            assert(verdict.rows[1] && verdict.rows[1] <= row);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* '0' is the first, so that seeds can be text. */
    static void (*const targets[])(char *) = {
        fuzz_event,    fuzz_cpu_list, fuzz_format,     fuzz_path,       fuzz_name,
        fuzz_state,    fuzz_option,   fuzz_recording,  fuzz_api_answer, fuzz_rates,
        fuzz_handover, fuzz_map,      fuzz_events_file};
    PJ_AUTO_FREE char *text = size > 0 ? strndup((const char *)data + 1, size - 1) : NULL;

    if (text)
        targets[(uint8_t)(data[0] - '0') % PJ_LENGTH(targets)](text);
    return 0;
}
