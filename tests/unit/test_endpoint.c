/* SPDX-License-Identifier: MIT */
/* From snapshots to the text of /metrics, with no socket and no clock. */
#include "scene.h"

#include "base/text.h"
#include "endpoint/registry.h"

#include <stdlib.h>
#include <string.h>

#define ENERGY "perfjoule_workload_energy_joules_total"
#define CPU "perfjoule_workload_cpu_seconds_total"
#define ABSENT (-1)

static struct scene scene;
static struct pj_registry *registry;
static struct pj_scrapers scrapers;
static struct pj_page *page;
static size_t n_lost;
static char text[1 << 20];

static void open_endpoint(const char *option)
{
    scene_open(&scene,
               (const char *[]){"Listen 28283", "IdleWatts 0", "GroupBy team", option, NULL});
    scene.options.is_daemon = true;
    registry = pj_registry_new(&scene.options);
    scrapers = (struct pj_scrapers){0};
    n_lost = 0;
}

static int close_endpoint(void **state)
{
    pj_page_unref(page);
    page = NULL;
    pj_registry_free(registry);
    scene_close(&scene);
    return 0;
}

static void begin(void)
{
    scene_begin(&scene, 10 * PJ_SECOND, 1);
}

/* It works for so many seconds, in the team "web". */
static struct pj_sample *work(uint64_t id, const char *name, double seconds)
{
    struct pj_sample *sample = scene_cgroup(&scene, id, name, NULL);

    scene_label(&scene, "web", 0);
    scene_work(&scene, 0, seconds, seconds * 1e9, 0);
    return sample;
}

static void sweep(uint64_t joules)
{
    scene_energy(&scene, PJ_PACKAGE, 0, joules * JOULE);
    scene_sweep(&scene);
    assert_int_equal(pj_registry_add(registry, scene.report, &scene.snapshot), 0);
    n_lost += pj_registry_forget(registry, pj_scrapers_done_ns(&scrapers, scene.report->end_ns));
    pj_page_unref(page);
    page = pj_registry_make_page(registry);
}

static void rest(unsigned n_sweeps)
{
    for (unsigned i = 0; i < n_sweeps; i++) {
        begin();
        sweep(0);
    }
}

/* In pieces of an odd size, as a socket may take them. */
static void scrape(uint32_t scraper)
{
    static struct pj_page_reader reader;
    size_t length = 0;

    pj_page_begin(&reader, page, pj_scrapers_find(&scrapers, scraper, page->time_ns));
    for (size_t more; (more = pj_page_read(&reader, text + length, 333)) > 0;)
        length += more;
    text[length] = '\0';
    pj_scrapers_note(&scrapers, scraper, page->time_ns);
}

/* The number of the first line of this metric that has these labels. */
static double shown(const char *metric, const char *labels)
{
    for (const char *line = text; line && *line; line = pj_next_line(line)) {
        const char *rest = pj_skip_prefix(line, metric);

        if (rest && *rest == '{' && memmem(line, strcspn(line, "\n"), labels, strlen(labels)))
            return strtod(strstr(line, "} ") + 1, NULL);
    }
    return ABSENT;
}

static void a_line_has_the_documented_shape(void **state)
{
    open_endpoint(NULL);
    begin();
    scene_cgroup(&scene, 1, "app", "api.v2");
    scene_label(&scene, "a \"b\"", 0);
    scene_work(&scene, 0, 1.000001, 3e19, 0);
    sweep(7);
    scrape(1);
    scrape(1);

    assert_non_null(strstr(text,
                           "# TYPE " ENERGY " counter\n" ENERGY
                           "{workload=\"k8s_shop_api_v2_app\",kind=\"k8s\",namespace=\"shop\","
                           "pod=\"api.v2\",container=\"app\",controller=\"\","
                           "team=\"a \\\"b\\\"\",domain=\"package\"} 7\n"));
    assert_non_null(strstr(text, "\\\"\"} 1.000001\n"));
    assert_non_null(strstr(text, "event=\"cycles\"} 30000000000000000000\n"));
    assert_non_null(strstr(text, "\nperfjoule_self_cgroups 0\n"));
}

static void work_from_before_a_name_was_known_is_in_the_counters(void **state)
{
    open_endpoint(NULL);
    begin();
    work(1, "job", 2)->is_pending = true;
    sweep(20);
    begin();
    work(1, "job", 1);
    sweep(10);
    scrape(1);
    scrape(1);

    assert_true(shown(ENERGY, "\"job\"") == 30);
    assert_true(shown(CPU, "\"job\"") == 3);
}

static void work_that_waited_for_its_team_is_in_the_teams_counters_once(void **state)
{
    open_endpoint(NULL);
    for (int i = 0; i < 3; i++) {
        begin();
        work(1, "app", 1);
        if (i < 2)
            scene_label(&scene, NULL, PJ_AWAITS_POD);
        sweep(10);
    }
    scrape(1);
    scrape(1);

    assert_true(shown("perfjoule_group_energy_joules_total", "\"web\"") == 30);
    assert_true(shown("perfjoule_group_cpu_seconds_total", "\"web\"") == 3);
    assert_true(shown(CPU, "team=\"\"") == 2 && shown(CPU, "team=\"web\"") == 1);
}

static void an_unknown_scraper_sees_no_0_that_would_look_like_a_reset(void **state)
{
    open_endpoint(NULL);
    begin();
    work(1, "app", 1);
    sweep(10);
    scrape(1);
    assert_true(shown(ENERGY, "\"app\"") == 0);
    scrape(2);
    assert_true(shown(ENERGY, "\"app\"") == 10);
}

static void a_crowd_of_strangers_takes_nothing_from_a_known_scraper(void **state)
{
    open_endpoint(NULL);
    rest(1);
    scrape(1);
    begin();
    work(1, "job", 1);
    sweep(10);
    for (uint32_t stranger = 2; stranger < 50; stranger++) {
        rest(1);
        scrape(stranger);
    }
    scrape(1);
    assert_true(shown(ENERGY, "\"job\"") == 0);
    scrape(1);
    assert_true(shown(ENERGY, "\"job\"") == 10);
}

static void after_ten_minutes_with_no_scrape_history_is_not_passed_off_as_new(void **state)
{
    open_endpoint(NULL);
    for (int i = 0; i < 70; i++) {
        begin();
        work(1, "app", 1);
        if (i == 0)
            work(2, "job", 0);
        sweep(10);
    }
    scrape(1);
    assert_true(shown(ENERGY, "\"app\"") == 700);
    assert_true(shown(ENERGY, "\"job\"") == ABSENT);
}

static void past_max_cgroups_the_earliest_to_end_are_lost_and_counted(void **state)
{
    char name[16];

    open_endpoint("MaxCgroups 5");
    for (unsigned i = 1; i <= 8; i++) {
        pj_format(name, sizeof name, "job%u", i);
        begin();
        work(i, name, 1);
        sweep(10);
    }
    rest(3);
    scrape(1);
    assert_int_equal(n_lost, 3);
    assert_true(shown(ENERGY, "\"job3\"") == ABSENT);
    assert_true(shown(ENERGY, "\"job4\"") == 0);
}

static void a_gauge_goes_with_its_workload_and_a_share_of_time_adds_up(void **state)
{
    open_endpoint("ReportPressure true");
    for (int i = 0; i < 3; i++) {
        begin();

        struct pj_sample *sample = work(1, "app", 1);
        pj_usage_set(&sample->usage, PJ_MEMORY_BYTES, 4096);
        pj_usage_set(&sample->usage, PJ_IO_FULL_US, 250000);
        sweep(10);
    }
    scrape(1);
    assert_true(shown("perfjoule_workload_memory_bytes", "\"app\"") == 4096);
    rest(1);
    scrape(1);
    assert_true(shown("perfjoule_workload_memory_bytes", "\"app\"") == ABSENT);
    assert_true(shown("perfjoule_workload_pressure_io_seconds_total", "stall=\"full\"") == 0.75);
}

#define N_JOBS 6
#define N_TEAMS 2
#define N_SCRAPERS 3

/* What Prometheus keeps of a counter, and what increase() makes of that without extrapolating. */
struct stored {
    bool has_sample;
    double last, increase;
};

static void store_scrape(struct stored stored[N_JOBS][N_TEAMS])
{
    char labels[128];

    for (int job = 0; job < N_JOBS; job++) {
        for (int team = 0; team < N_TEAMS; team++) {
            struct stored *series = &stored[job][team];

            pj_format(labels, sizeof labels, "container=\"job%d\",controller=\"\",team=\"%d\"", job,
                      team);

            double value = shown(ENERGY, labels);
            if (value == ABSENT)
                continue;
            if (series->has_sample)
                series->increase += value >= series->last ? value - series->last : value;
            series->has_sample = true;
            series->last = value;
        }
    }
}

/* Jobs come, go, return and change teams, while three scrapers come at random. */
static void play_history(unsigned seed)
{
    struct stored stored[N_SCRAPERS][N_JOBS][N_TEAMS] = {0};
    double truth[N_JOBS] = {0};
    int teams[N_JOBS] = {0};
    char name[16], team[16];

    rest(1);
    for (uint32_t scraper = 0; scraper < N_SCRAPERS; scraper++)
        scrape(scraper);

    for (unsigned n = 0; n < 100; n++) {
        int job = rand_r(&seed) % N_JOBS;

        if (rand_r(&seed) % 4 == 0)
            teams[job] = rand_r(&seed) % N_TEAMS;
        pj_format(name, sizeof name, "job%d", job);
        pj_format(team, sizeof team, "%d", teams[job]);

        begin();
        work(1 + n, name, 1);
        scene_label(&scene, team, 0);
        sweep(1 + n);
        truth[job] += 1 + n;

        for (uint32_t scraper = 0; scraper < N_SCRAPERS; scraper++) {
            if ((unsigned)rand_r(&seed) % (1 + 2 * scraper) == 0 || n % 20 == 0) {
                scrape(scraper);
                store_scrape(stored[scraper]);
            }
        }
    }
    rest(5);

    for (uint32_t scraper = 0; scraper < N_SCRAPERS; scraper++) {
        for (int i = 0; i < 2; i++) {
            scrape(scraper);
            store_scrape(stored[scraper]);
        }
        for (int job = 0; job < N_JOBS; job++)
            assert_true(stored[scraper][job][0].increase + stored[scraper][job][1].increase ==
                        truth[job]);
    }
}

static void every_scraper_gets_every_joule_once(void **state)
{
    for (unsigned seed = 0; seed < 20; seed++) {
        open_endpoint(NULL);
        play_history(seed);
        close_endpoint(state);
    }
}

static void only_printable_utf8_passes_and_a_long_value_is_cut_between_characters(void **state)
{
    static const char *const cases[][2] = {
        {"\xc3\xa9\xe6\x97\xa5\xf0\x9f\x98\x80", "\xc3\xa9\xe6\x97\xa5\xf0\x9f\x98\x80"},
        {"\xc0\xaf", "\\\\xc0\\\\xaf"},                       /* too long a form */
        {"\xed\xa0\x80", "\\\\xed\\\\xa0\\\\x80"},            /* a surrogate */
        {"\xf4\x90\x80\x80", "\\\\xf4\\\\x90\\\\x80\\\\x80"}, /* past the last code point */
        {"\xe6\x97", "\\\\xe6\\\\x97"},                       /* cut short */
        {"\r\x7f\n", "\\\\x0d\\\\x7f\\n"},
    };
    char made[PJ_LABEL_SIZE], wanted[PJ_LABEL_SIZE], value[3 * PJ_MAX_LABEL_BYTES + 1];

    for (size_t i = 0; i < PJ_LENGTH(cases); i++) {
        pj_put_label(made, "a", cases[i][0]);
        pj_format(wanted, sizeof wanted, "a=\"%s\",", cases[i][1]);
        assert_string_equal(made, wanted);
    }

    for (size_t i = 0; i < PJ_MAX_LABEL_BYTES; i++)
        stpcpy(value + 3 * i, "\xe6\x97\xa5");
    assert_int_equal(pj_put_label(made, "a", value) - made, strlen("a=\"\",") + 513);
}

static void a_groups_label_never_takes_another_labels_name(void **state)
{
    struct pj_groupings groupings = {.items = {{.name = "group_pod"},
                                               {.name = "Pod"},
                                               {.name = "__name__"},
                                               {.name = "a_b"},
                                               {.name = "aB"}},
                                     .count = 5};
    static const char *const wanted[] = {"group_pod", "group_group_pod", "group___name__", "a_b",
                                         "group_a_b"};
    struct pj_group_labels labels;

    pj_group_labels_init(&labels, &groupings);
    for (size_t i = 0; i < PJ_LENGTH(wanted); i++)
        assert_string_equal(labels.names[i], wanted[i]);
}

#define WITH_ENDPOINT(test) cmocka_unit_test_teardown(test, close_endpoint)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_ENDPOINT(a_line_has_the_documented_shape),
        WITH_ENDPOINT(work_from_before_a_name_was_known_is_in_the_counters),
        WITH_ENDPOINT(work_that_waited_for_its_team_is_in_the_teams_counters_once),
        WITH_ENDPOINT(an_unknown_scraper_sees_no_0_that_would_look_like_a_reset),
        WITH_ENDPOINT(a_crowd_of_strangers_takes_nothing_from_a_known_scraper),
        WITH_ENDPOINT(after_ten_minutes_with_no_scrape_history_is_not_passed_off_as_new),
        WITH_ENDPOINT(past_max_cgroups_the_earliest_to_end_are_lost_and_counted),
        WITH_ENDPOINT(a_gauge_goes_with_its_workload_and_a_share_of_time_adds_up),
        cmocka_unit_test(every_scraper_gets_every_joule_once),
        cmocka_unit_test(only_printable_utf8_passes_and_a_long_value_is_cut_between_characters),
        cmocka_unit_test(a_groups_label_never_takes_another_labels_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
