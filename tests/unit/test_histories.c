/* SPDX-License-Identifier: MIT */
/* The invariants of docs/architecture.md, over seeded random histories: cgroups are born, renamed,
 * skipped and end, sockets come and go, and readings are late, missing or have gaps. */
#include "scene.h"

#include "base/clock.h"
#include "base/text.h"
#include "monitor/replay.h"
#include "output/explanation.h"
#include "output/series.h"
#include "store/recorder.h"

#include <math.h>
#include <string.h>

#define N_SEEDS 60
#define N_SWEEPS 80
#define MAX_CGROUPS 12
#define MAX_SOCKETS 3
#define N_DEVICES 2

static const enum pj_domain_id domains[] = {PJ_PACKAGE, PJ_DRAM, PJ_CORES};

struct history {
    struct dice dice;
    struct scene scene;
    size_t n_sockets;
    uint64_t last_id;
    struct cgroup {
        uint64_t id;
        unsigned name, pod, pending_sweeps, team, unlabelled_sweeps;
    } cgroups[MAX_CGROUPS];
    size_t n_cgroups;
    struct sensor {
        uint64_t since_ns, given_uj;
    } sensors[MAX_SOCKETS][PJ_LENGTH(domains)], platform, devices[N_DEVICES];
    bool has_platform, is_guest, has_devices;
    unsigned sensorless_sweeps; /* before the sockets' sensors come */
};

static bool one_in(struct history *history, uint64_t n)
{
    return roll(&history->dice, n) == 0;
}

static void open_history(struct history *history, uint64_t seed)
{
    static const char *const methods[] = {"Attribution Model", "Attribution Cycles",
                                          "Attribution CpuTime"};

    *history = (struct history){.dice = {seed},
                                .n_sockets = 1,
                                .has_platform = seed % 5 > 1,
                                .is_guest = seed % 5 == 1,
                                .has_devices = seed % 4 == 3,
                                .sensorless_sweeps = seed % 5 == 2 ? 40 : 0};
    scene_open(&history->scene,
               (const char *const[]){
                   methods[seed % 3], "ShareIdle true", "ReportTotals true", "ReportBySocket true",
                   "GroupBy team", "GroupBy pod", "GroupRule team,ops,/db/", "MaxGroupValues 3",
                   "Accelerators true", seed % 2 ? "IdleWatts 21.7" : NULL, NULL});
}

/* One that ends while it waits for its name goes by its path, so it is never pending at its end. */
static void change_cgroups(struct history *history)
{
    size_t n_kept = 0;

    for (size_t i = 0; i < history->n_cgroups; i++) {
        struct cgroup cgroup = history->cgroups[i];

        if (one_in(history, 20))
            cgroup.name = (unsigned)roll(&history->dice, 8);
        if (one_in(history, 20))
            cgroup.team = (unsigned)roll(&history->dice, 6);
        cgroup.unlabelled_sweeps -= cgroup.unlabelled_sweeps > 0;
        if (cgroup.pending_sweeps > 0 ? cgroup.pending_sweeps-- : !one_in(history, 8))
            history->cgroups[n_kept++] = cgroup;
    }
    for (history->n_cgroups = n_kept; history->n_cgroups < MAX_CGROUPS && one_in(history, 2);)
        history->cgroups[history->n_cgroups++] = (struct cgroup){++history->last_id,
                                                                 (unsigned)roll(&history->dice, 8),
                                                                 (unsigned)roll(&history->dice, 3),
                                                                 (unsigned)roll(&history->dice, 3),
                                                                 (unsigned)roll(&history->dice, 6),
                                                                 (unsigned)roll(&history->dice, 4)};
}

static void add_cgroups(struct history *history, double elapsed_s)
{
    /* Some collide when they are escaped, and one is not UTF-8. */
    static const char *const names[] = {"web", "db",      "a.b",   "a_b",
                                        "a%b", "caf\xe9", "x\n\"", "job"};
    static const char *const pods[] = {NULL, "api", "cache"};
    static const char *const teams[] = {NULL, "web", "a.b", "a_b", "ops", "unassigned"};

    for (const struct cgroup *c = history->cgroups; c < history->cgroups + history->n_cgroups;
         c++) {
        struct pj_sample *sample =
            scene_cgroup(&history->scene, c->id, names[c->name], pods[c->pod]);

        scene_label(&history->scene, c->unlabelled_sweeps ? NULL : teams[c->team],
                    c->unlabelled_sweeps ? PJ_AWAITS_POD : 0);
        sample->is_pending = c->pending_sweeps > 0;
        sample->is_incomplete = one_in(history, 30);
        pj_usage_set(&sample->usage, PJ_MEMORY_BYTES, roll(&history->dice, 1 << 30));
        for (size_t socket = 0; !sample->is_incomplete && socket < history->n_sockets; socket++) {
            double seconds = uniform(&history->dice, 0, 0.3) * elapsed_s;

            if (history->scene.snapshot.sockets[socket].n_cpus > 0 && one_in(history, 2))
                scene_work(&history->scene, socket, seconds, seconds * (1 + c->name) * 4e8,
                           seconds * uniform(&history->dice, 0, 1e7));
        }
    }
}

static void add_energy(struct history *history, struct sensor *sensor, enum pj_domain_id domain,
                       size_t socket)
{
    const struct pj_snapshot *snapshot = &history->scene.snapshot;
    uint64_t elapsed_ns = snapshot->end_ns - snapshot->begin_ns;
    uint64_t end_ns =
        snapshot->end_ns - (one_in(history, 10) ? roll(&history->dice, elapsed_ns) : 0);
    uint64_t busy_ns = snapshot->sockets[domain == PJ_ACCELERATOR ? 0 : socket].busy_ns;
    double watts = (domain == PJ_PLATFORM ? 140 : 25) + 10 * (double)busy_ns / (double)elapsed_ns;

    sensor->since_ns = sensor->since_ns ?: snapshot->begin_ns;
    if (one_in(history, 10))
        return;

    uint64_t energy_uj = (uint64_t)(watts * uniform(&history->dice, 0.98, 1.02) *
                                    (double)(end_ns - sensor->since_ns) / 1e3);
    struct pj_energy_sample *sample = scene_energy(&history->scene, domain, socket, energy_uj);
    sample->step_ns =
        history->is_guest && (domain == PJ_PACKAGE || domain == PJ_DRAM) ? PJ_SECOND : 0;
    sample->begin_ns = sensor->since_ns;
    sample->end_ns = sensor->since_ns = end_ns;
    sample->has_gap = one_in(history, 20);
    sensor->given_uj += energy_uj;
}

/* A user may be one that nobody counts, or that has ended. */
static void add_device(struct history *history, size_t index)
{
    struct pj_snapshot *snapshot = &history->scene.snapshot;
    bool is_at_rest = one_in(history, 3);
    size_t n_before = snapshot->n_energy;

    snapshot->devices[snapshot->n_devices++] = (struct pj_device_sample){
        (enum pj_use_rule)roll(&history->dice, 4), is_at_rest ? 0 : 50, NAN, "a", false};
    add_energy(history, &history->devices[index], PJ_ACCELERATOR, index);
    for (uint64_t id = PJ_UNTRACED; snapshot->n_energy > n_before && id <= history->last_id; id++) {
        struct pj_use *use = one_in(history, 4) ? pj_snapshot_add_use(snapshot, index, id) : NULL;

        if (use) {
            use->held_s = uniform(&history->dice, 0, 1);
            use->busy_s = is_at_rest ? 0 : uniform(&history->dice, 0, use->held_s);
        }
    }
}

static void make_snapshot(struct history *history)
{
    uint64_t elapsed_ns = 100 * PJ_MILLISECOND + roll(&history->dice, 2 * PJ_SECOND);
    struct pj_snapshot *snapshot = &history->scene.snapshot;

    history->n_sockets += history->n_sockets < MAX_SOCKETS && one_in(history, 30);
    scene_begin(&history->scene, elapsed_ns, history->n_sockets);
    snapshot->load_ns = one_in(history, 25) ? 0 : elapsed_ns;
    for (size_t socket = 0; socket < history->n_sockets; socket++) {
        if (one_in(history, 20)) {
            snapshot->sockets[socket].n_cpus = roll(&history->dice, 4);
            snapshot->may_learn = false;
        }
        scene_unmonitored(&history->scene, socket, uniform(&history->dice, 0, 0.1));
    }

    change_cgroups(history);
    add_cgroups(history, pj_seconds(elapsed_ns));
    if (history->has_platform)
        add_energy(history, &history->platform, PJ_PLATFORM, 0);
    for (size_t i = 0; history->has_devices && i < N_DEVICES; i++)
        add_device(history, i);
    if (history->sensorless_sweeps > 0 && history->sensorless_sweeps--)
        return;
    for (size_t socket = 0; socket < (history->is_guest ? 1 : history->n_sockets); socket++) {
        for (size_t i = 0; i < PJ_LENGTH(domains); i++)
            add_energy(history, &history->sensors[socket][i], domains[i], socket);
    }
}

static json_t *list_series(const struct pj_report *report)
{
    json_t *all = json_object();

    for (const struct pj_value *v = report->values; v < report->values + report->count; v++) {
        bool is_energy = pj_value_is_energy(v);
        char key[KEY_SIZE];

        series_key(v, key);
        assert_null(json_object_get(all, key));
        assert_true(isfinite(pj_series_number(report, v)) && pj_series_number(report, v) >= 0);
        json_object_set_new(
            all, key, is_energy ? json_integer((json_int_t)v->energy_uj) : json_real(v->number));
    }
    return all;
}

static uint64_t microjoules(const json_t *all, const char *scope, size_t socket, const char *type,
                            const char *domain, const char *part)
{
    char key[KEY_SIZE];

    pj_format(key, sizeof key, "%s/%zu/%s-%s%s", scope, socket, type, domain, part);
    return (uint64_t)json_integer_value(json_object_get(all, key));
}

static uint64_t sum_of_books(const json_t *all, size_t socket, const char *type, const char *domain)
{
    return microjoules(all, "balance", socket, type, domain, "_idle") +
           microjoules(all, "balance", socket, type, domain, "_cgroups") +
           microjoules(all, "balance", socket, type, domain, "_other");
}

static void check_rest(const json_t *all)
{
    static const char *const parts[] = {"balance/host/energy-rest_idle",
                                        "balance/host/energy-rest_cgroups",
                                        "balance/host/energy-rest_other"};
    json_int_t sum = 0;

    for (size_t i = 0; i < PJ_LENGTH(parts); i++)
        sum += json_integer_value(json_object_get(all, parts[i]));
    assert_int_equal(sum, json_integer_value(json_object_get(all, "host/all/energy-rest")));
}

static void check_books(const struct history *history, const json_t *all)
{
    check_rest(all);
    for (size_t socket = 0; socket < history->n_sockets; socket++) {
        for (size_t i = 0; i < PJ_LENGTH(domains); i++) {
            const char *name = pj_domains[domains[i]].name;
            uint64_t given_uj = history->sensors[socket][i].given_uj;
            uint64_t booked_uj = microjoules(all, "socket", socket, "energy", name, "");

            assert_true(history->is_guest ? booked_uj <= given_uj : booked_uj == given_uj);
            assert_int_equal(sum_of_books(all, socket, "energy", name),
                             domains[i] == PJ_CORES ? 0 : booked_uj);
            if (sum_of_books(all, socket, "power", name) > 0)
                assert_int_equal(sum_of_books(all, socket, "power", name),
                                 microjoules(all, "socket", socket, "power", name, ""));
        }
    }
}

static void check_devices(const struct history *history, const json_t *all)
{
    static const char *const parts[] = {"idle", "cgroups", "other"};

    for (size_t i = 0; i < N_DEVICES; i++) {
        json_int_t sum = 0;
        char key[KEY_SIZE];

        for (size_t part = 0; part < PJ_LENGTH(parts); part++) {
            pj_format(key, sizeof key, "balance/accelerator%zu/energy-accelerator_%s", i,
                      parts[part]);
            sum += json_integer_value(json_object_get(all, key));
        }
        assert_int_equal(sum, history->devices[i].given_uj);
        assert_int_equal(sum, microjoules(all, "accelerator", i, "energy", "accelerator", ""));
    }
}

/* `latest` has the last value of every series so far, those that have ended included. */
static void check_totals_never_fall(json_t *latest, json_t *all)
{
    const char *key;
    json_t *value;

    json_object_foreach(all, key, value) {
        if (strstr(key, "/energy-") || (strstr(key, "/count-") && !pj_skip_prefix(key, "self/")))
            assert_true(json_number_value(value) >=
                        json_number_value(json_object_get(latest, key)));
    }
    json_object_update(latest, all);
}

static uint64_t sum_matching(json_t *latest, const char *prefix, const char *suffix)
{
    uint64_t sum = 0;
    const char *key;
    json_t *value;

    json_object_foreach(latest, key, value) {
        if (pj_skip_prefix(key, prefix) && strcmp(strrchr(key, '/'), suffix) == 0)
            sum += (uint64_t)json_integer_value(value);
    }
    return sum;
}

/* Returns whether nothing was held, so that the sums had to be exact. */
static bool check_groupings(json_t *latest, const json_t *all)
{
    static const char *const metrics[] = {"/energy-package", "/energy-dram", "/energy-rest",
                                          "/energy-accelerator", "/energy-package_idle"};
    bool is_exact =
        json_number_value(json_object_get(all, "self/plugin/count-cgroups_awaiting_labels")) == 0;

    for (size_t i = 0; i < PJ_LENGTH(metrics) - 1; i++) {
        char part[64];

        pj_format(part, sizeof part, "%s_cgroups", metrics[i]);

        uint64_t booked_uj = sum_matching(latest, "balance/", part);
        uint64_t grouped_uj = sum_matching((json_t *)all, "by_team/", metrics[i]);
        assert_true(is_exact ? grouped_uj == booked_uj : grouped_uj <= booked_uj);
    }
    for (size_t i = 0; is_exact && i < PJ_LENGTH(metrics); i++)
        assert_int_equal(sum_matching((json_t *)all, "by_team/", metrics[i]),
                         sum_matching((json_t *)all, "by_pod/", metrics[i]));
    return is_exact;
}

static void every_joule_is_booked_once_and_no_total_falls(void **state)
{
    static struct history history;
    size_t n_exact = 0;

    for (uint64_t seed = 0; seed < N_SEEDS; seed++) {
        json_t *latest = json_object();

        open_history(&history, seed);
        for (int sweep = 0; sweep < N_SWEEPS; sweep++) {
            bool holds_joules = false;

            make_snapshot(&history);
            scene_sweep(&history.scene);

            json_t *all = list_series(history.scene.report);
            check_books(&history, all);
            check_devices(&history, all);
            check_totals_never_fall(latest, all);
            n_exact += check_groupings(latest, all);
            json_decref(all);

            for (size_t i = 0; i < history.n_cgroups; i++)
                holds_joules |= history.cgroups[i].pending_sweeps > 0;

            uint64_t booked_uj = sum_matching(latest, "balance/", "/energy-package_cgroups");
            uint64_t billed_uj = sum_matching(latest, "cgroup/", "/energy-package");
            assert_true(holds_joules ? billed_uj <= booked_uj : billed_uj == booked_uj);
            assert_int_equal(sum_matching(latest, "pod/", "/energy-package"),
                             sum_matching(latest, "cgroup/k8s_", "/energy-package"));
            assert_int_equal(sum_matching(latest, "pod/", "/energy-package"),
                             sum_matching(latest, "namespace/", "/energy-package"));
        }
        assert_true(sum_matching(latest, "pod/", "/energy-package") > 0);
        json_decref(latest);
        scene_close(&history.scene);
    }
    assert_true(n_exact > N_SEEDS * N_SWEEPS / 10);
}

static double cpu_seconds_in(const struct pj_snapshot *snapshot)
{
    size_t n_slots = pj_setup_shape(snapshot->setup).n_slots;
    double seconds = 0;

    for (size_t i = 0; i < snapshot->cgroups.count; i++) {
        size_t first = snapshot->cgroups.items[i].counts;

        for (size_t socket = 0; first != PJ_NO_COUNTS && socket < snapshot->n_sockets; socket++)
            seconds += snapshot->counts[first + socket * n_slots + PJ_TIME_SLOT].value;
    }
    return seconds;
}

/* /metrics adds up the increases, so those must have the time that waited for a label, too. */
static void the_increases_of_a_groupings_totals_have_every_cpu_second_once(void **state)
{
    static struct history history;
    size_t n_exact = 0;

    for (uint64_t seed = 0; seed < N_SEEDS; seed++) {
        double used_s = 0, grouped_s = 0;

        open_history(&history, seed);
        history.scene.options.is_daemon = true;
        history.scene.options.listen = strdup("28283");
        for (int sweep = 0; sweep < N_SWEEPS; sweep++) {
            const struct pj_report *report = history.scene.report;
            bool is_exact = false;

            make_snapshot(&history);
            scene_sweep(&history.scene);
            used_s += cpu_seconds_in(&history.scene.snapshot);

            for (const struct pj_value *v = report->values; v < report->values + report->count;
                 v++) {
                if (v->unit == PJ_UNIT_CPU_SECONDS_TOTAL &&
                    strcmp(v->subject->grouping ?: "", "team") == 0)
                    grouped_s += v->increase;
                is_exact |= strcmp(v->metric, "cgroups_awaiting_labels") == 0 && v->number == 0;
            }
            assert_true(grouped_s < used_s + 1e-6);
            assert_true(!is_exact || grouped_s > used_s - 1e-6);
            n_exact += is_exact;
        }
        scene_close(&history.scene);
    }
    assert_true(n_exact > N_SEEDS * N_SWEEPS / 10);
}

static void an_explanation_adds_up_to_what_was_published(void **state)
{
    static struct history history;
    size_t n_by_model = 0;

    for (uint64_t seed = 0; seed < N_SEEDS; seed++) {
        const struct pj_subject *subject = NULL;

        open_history(&history, seed);
        for (int sweep = 0; sweep < N_SWEEPS; sweep++) {
            make_snapshot(&history);
            scene_sweep(&history.scene);
        }
        while ((subject = pj_accounting_next_subject(history.scene.accounting, subject))) {
            if (subject->grouping)
                continue;

            json_t *json =
                pj_explanation_json(history.scene.allocation, history.scene.report, subject);
            json_t *domain, *term;
            double watts = 0;
            size_t i, k;

            json_array_foreach(json_object_get(json, "domains"), i, domain) {
                json_array_foreach(json_object_get(domain, "terms"), k, term)
                    watts += json_real_value(json_object_get(term, "per_second")) *
                             json_real_value(json_object_get(term, "joules_each"));
                watts += json_real_value(json_object_get(domain, "k")) *
                         json_real_value(json_object_get(domain, "socket_watts"));
                if (json_object_get(domain, "host_watts") || json_object_get(domain, "rule"))
                    watts += json_real_value(json_object_get(domain, "watts"));
                n_by_model += json_array_size(json_object_get(domain, "terms")) > 1;
            }
            if (json_object_get(json, "watts"))
                assert_true(fabs(json_real_value(json_object_get(json, "watts")) - watts) < 1e-3);
            json_decref(json);
        }
        scene_close(&history.scene);
    }
    assert_true(n_by_model > 0);
}

static void a_replay_gives_the_same_reports_to_the_last_bit(void **state)
{
    static struct history history;
    struct transcript heard;
    struct pj_options none;
    struct pj_error error;

    transcript_init(&heard);
    pj_options_init(&none);
    for (uint64_t seed = 0; seed < N_SEEDS / 4; seed++) {
        char *dir = mkdtemp(strdup("/tmp/perfjoule-recording-XXXXXX"));
        json_t *reports = json_array(), *expected;
        size_t i;

        open_history(&history, seed);
        pj_format_new(&history.scene.options.record, "%s/recording", dir);

        void *recorder = pj_recorder_sink.open(&history.scene.options, &heard.log);
        for (int sweep = 0; sweep < N_SWEEPS; sweep++) {
            make_snapshot(&history);
            pj_recorder_sink.take_snapshot(recorder, &history.scene.snapshot,
                                           pj_accounting_calibration(history.scene.accounting));
            scene_sweep(&history.scene);
            json_array_append_new(reports, list_series(history.scene.report));
        }
        pj_recorder_sink.close(recorder);

        FILE *file = fopen(history.scene.options.record, "r");
        struct pj_replay *replay = pj_replay_new(file, "it", &none, &heard.log);
        json_array_foreach(reports, i, expected) {
            assert_int_equal(pj_replay_next(replay, &error), 1);

            json_t *found = list_series(pj_accounting_report(pj_replay_accounting(replay)));
            assert_true(json_equal(found, expected));
            json_decref(found);
        }
        assert_int_equal(pj_replay_next(replay, &error), 0);
        assert_int_equal(heard.n_lines, 0);

        pj_replay_free(replay);
        fclose(file);
        json_decref(reports);
        scene_close(&history.scene);
        remove_tree(dir);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_joule_is_booked_once_and_no_total_falls),
        cmocka_unit_test(the_increases_of_a_groupings_totals_have_every_cpu_second_once),
        cmocka_unit_test(an_explanation_adds_up_to_what_was_published),
        cmocka_unit_test(a_replay_gives_the_same_reports_to_the_last_bit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
