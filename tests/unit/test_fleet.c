/* SPDX-License-Identifier: MIT */
/* Random histories of a fleet, from snapshots through the journal and SQLite to a statement. Every
 * joule that was metered and kept is billed exactly once, to its own team.
 *
 * The truth knows nothing of entries: it lists the sweeps, and notes which of them each file has.
 */
#include "node.h"

#include "ledger/export.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define N_HISTORIES 80
#define N_EVENTS 120
#define MAX_MACHINES 5
#define MAX_BACKUPS 16
#define N_TEAMS 3
#define YEAR_S INT64_C(31536000)

static const char *const teams[N_TEAMS] = {"web", "data", "late"};
#define LATE (N_TEAMS - 1) /* its containers get their labels some sweeps after they start */

enum holding {
    ABSENT,
    UNLABELLED,
    LABELLED,
};

struct holdings {
    enum holding of[N_EVENTS];
};

struct machine {
    struct node node;
    bool is_retired;
    struct holdings written, pending;
    uint64_t late_id;
    bool awaits_label;
    struct holdings awaiting; /* the sweeps in which the late container has had no label */
};

struct world {
    struct dice dice;
    char directory[PATH_MAX], fleet[PATH_MAX];
    struct sweep {
        uint64_t teams_uj[N_TEAMS], idle_uj, other_uj;
    } sweeps[N_EVENTS];
    size_t n_sweeps, n_machines, n_backups, n_names;
    struct machine machines[MAX_MACHINES];
    struct backup {
        char path[PATH_MAX];
        size_t machine;
        bool is_export;
        struct holdings holdings;
    } backups[MAX_BACKUPS];
    struct holdings exported;
};

static struct world world;

static void unite(struct holdings *all, const struct holdings *more)
{
    for (size_t i = 0; i < N_EVENTS; i++) {
        if (more->of[i] > all->of[i])
            all->of[i] = more->of[i];
    }
}

/* Names are random, so that the files are read in every order. */
static void make_name(char name[32])
{
    pj_format(name, 32, "n%d-%zu", (int)roll(&world.dice, 100), world.n_names++);
}

static void start(struct machine *machine)
{
    int64_t pause_s = (int64_t)roll(&world.dice, 100);

    machine->node.now_s += pause_s;
    machine->node.monotonic_s += (uint64_t)pause_s;
    machine->pending = machine->awaiting = (struct holdings){0};
    machine->awaits_label = false;
    machine->late_id = 3;
    node_start(&machine->node, NULL);
}

static void write_pending(struct machine *machine)
{
    node_write(&machine->node);
    unite(&machine->written, &machine->pending);
    machine->pending = (struct holdings){0};
}

static void follow_late_container(struct machine *machine, size_t index)
{
    if (!machine->awaits_label && roll(&world.dice, 4) == 0) {
        machine->late_id++;
        machine->awaits_label = true;
    } else if (machine->awaits_label && roll(&world.dice, 3) == 0) {
        unite(&machine->pending, &machine->awaiting);
        machine->awaiting = (struct holdings){0};
        machine->awaits_label = false;
    }

    machine->pending.of[index] = machine->awaits_label ? UNLABELLED : LABELLED;
    if (machine->awaits_label)
        machine->awaiting.of[index] = LABELLED;
}

/* As the sweep's series have it. */
static uint64_t published_uj(const struct node *node, uint64_t id, int64_t seconds)
{
    char key[KEY_SIZE];

    pj_format(key, sizeof key, "cgroup/w%d/power-package", (int)id);
    return (uint64_t)llround(fmax(series(&node->scene, key), 0) * (double)seconds * 1e6);
}

/* Now and then the disk is slow, and the sweep waits in the journal. */
static void sweep(struct machine *machine, bool must_write)
{
    struct sweep *sweep = &world.sweeps[world.n_sweeps];
    struct node *node = &machine->node;
    int64_t seconds = 1 + (int64_t)roll(&world.dice, 90);

    follow_late_container(machine, world.n_sweeps++);

    const uint64_t ids[N_TEAMS] = {1, 2, machine->late_id};
    node_begin(node, seconds);
    for (size_t i = 0; i < N_TEAMS; i++)
        node_work(node, ids[i], i == LATE && machine->awaits_label ? NULL : teams[i],
                  (int64_t)roll(&world.dice, (uint64_t)seconds + 1));
    scene_unmonitored(&node->scene, 0, uniform(&world.dice, 0, (double)seconds));
    node_end(node);

    sweep->idle_uj = JOULE * IDLE_W * (uint64_t)seconds;
    sweep->other_uj = node->scene.snapshot.energy[0].energy_uj - sweep->idle_uj;
    for (size_t i = 0; i < N_TEAMS; i++) {
        sweep->teams_uj[i] = published_uj(node, ids[i], seconds);
        sweep->other_uj -= sweep->teams_uj[i];
    }

    if (must_write || roll(&world.dice, 5) > 0)
        write_pending(machine);
}

static void export_to(const char *ledger, const char *directory, char path[PATH_MAX])
{
    struct pj_export export = {0};
    struct pj_error error;

    if (pj_export(&export, ledger, directory, &error) < 0)
        fail_msg("%s: %s", ledger, error.text);
    assert_int_equal(export.merge.n_conflicts, 0);
    memcpy(path, export.path, PATH_MAX);
}

static void export(const char *ledger, const struct holdings *holdings)
{
    char path[PATH_MAX];

    export_to(ledger, world.fleet, path);
    unite(&world.exported, holdings);
}

/* It is an export, or else a plain copy of the file after a clean stop. */
static void back_up(struct machine *machine)
{
    struct backup *backup = &world.backups[world.n_backups++];
    char name[32], directory[PATH_MAX];

    make_name(name);
    pj_format(directory, sizeof directory, "%s/%s", world.directory, name);
    assert_int_equal(mkdir(directory, 0700), 0);

    sweep(machine, true);
    backup->machine = (size_t)(machine - world.machines);
    backup->is_export = roll(&world.dice, 2);
    backup->holdings = machine->written;
    if (backup->is_export) {
        export_to(machine->node.path, directory, backup->path);
        return;
    }

    node_stop(&machine->node);
    pj_format(backup->path, sizeof backup->path, "%s/copy", directory);
    copy_file(machine->node.path, backup->path);
    start(machine);
}

/* The old log stays beside the file. If it belongs to the backup after all, the ledger has more
 * than the backup, so that much is exported first. */
static void restore(struct backup *backup)
{
    struct machine *machine = &world.machines[backup->machine];
    bool is_stopped =
        roll(&world.dice, 2) || machine->awaits_label ||
        memcmp(&machine->pending, &(struct holdings){0}, sizeof machine->pending) != 0;

    if (!backup->is_export)
        export(machine->node.path, &machine->written);
    if (is_stopped)
        node_kill(&machine->node);
    if (roll(&world.dice, 2))
        unlink(machine->node.path);
    copy_file(backup->path, machine->node.path);
    machine->written = backup->holdings;
    if (is_stopped)
        start(machine);
    sweep(machine, true);
}

/* Some clones keep their original's name. */
static void clone_disk(const struct machine *original)
{
    struct machine *clone = &world.machines[world.n_machines++];
    char name[32];

    make_name(name);
    node_init(&clone->node, world.directory, name);
    if (roll(&world.dice, 2))
        memcpy(clone->node.host, original->node.host, sizeof clone->node.host);
    clone->node.period_s = original->node.period_s;
    clone->node.now_s = original->node.now_s;
    clone->node.monotonic_s = original->node.monotonic_s;
    clone->written = original->written;
    copy_ledger(original->node.path, clone->node.path);
    start(clone);
}

static void step_clock(struct node *node)
{
    const int64_t times[] = {node->now_s - 500, node->now_s + 500, MARCH_S + 2 * YEAR_S, 5,
                             MARCH_S + (int64_t)roll(&world.dice, 5000)};

    node->now_s = times[roll(&world.dice, PJ_LENGTH(times))];
    if (node->now_s < 0)
        node->now_s = 0;
}

static void restart(struct machine *machine, bool is_killed)
{
    if (is_killed)
        node_kill(&machine->node);
    else
        node_stop(&machine->node);
    if (roll(&world.dice, 4) == 0)
        make_name(machine->node.host);
    if (roll(&world.dice, 4) == 0)
        machine->node.period_s = roll(&world.dice, 2) ? 60 : 600;
    start(machine);
}

static void retire(struct machine *machine)
{
    node_kill(&machine->node);
    machine->is_retired = true;
    if (roll(&world.dice, 2))
        export(machine->node.path, &machine->written);
}

static void let_something_happen(void)
{
    struct machine *machine = &world.machines[roll(&world.dice, world.n_machines)];
    struct backup *backup = &world.backups[roll(&world.dice, world.n_backups ?: 1)];
    uint64_t event = roll(&world.dice, 30);

    if (machine->is_retired)
        return;
    if (event < 3)
        restart(machine, event > 0);
    else if (event < 5)
        step_clock(&machine->node);
    else if (event < 8)
        export(machine->node.path, &machine->written);
    else if (event < 10 && world.n_backups < MAX_BACKUPS)
        back_up(machine);
    else if (event == 10 && world.n_backups > 0)
        export(backup->path, &backup->holdings);
    else if (event == 11 && world.n_backups > 0 && !world.machines[backup->machine].is_retired)
        restore(backup);
    else if (event == 12 && world.n_machines < MAX_MACHINES)
        clone_disk(machine);
    else if (event == 13 && machine != world.machines)
        retire(machine);
    else
        sweep(machine, false);
}

struct totals {
    uint64_t teams_uj[N_TEAMS], unassigned_uj, idle_uj, other_uj;
};

static struct totals add_up_truth(const struct holdings *holdings)
{
    struct totals truth = {0};

    for (size_t i = 0; i < world.n_sweeps; i++) {
        const struct sweep *sweep = &world.sweeps[i];

        if (holdings->of[i] == ABSENT)
            continue;
        for (size_t team = 0; team < N_TEAMS; team++) {
            if (team == LATE && holdings->of[i] == UNLABELLED)
                truth.unassigned_uj += sweep->teams_uj[team];
            else
                truth.teams_uj[team] += sweep->teams_uj[team];
        }
        truth.idle_uj += sweep->idle_uj;
        truth.other_uj += sweep->other_uj;
    }
    return truth;
}

/* Adds a bill to the totals. A range may be empty. */
static void add_up_bill(const char *const *names, int64_t from_s, int64_t to_s, const char *by,
                        const char *map, struct totals *totals)
{
    struct bill bill;

    bill_init(&bill, by);
    bill.terms.from_s = from_s;
    bill.terms.to_s = to_s;
    bill_read_files(&bill, NULL, map);

    int err = bill_make(&bill, names);
    if (err < 0 && err != -ENODATA)
        fail_msg("%s", bill.error.text);

    for (size_t team = 0; team < N_TEAMS; team++)
        totals->teams_uj[team] += microjoules(bill_figures(&bill, teams[team]));
    totals->unassigned_uj += microjoules(bill_figures(&bill, "unassigned"));
    totals->idle_uj += microjoules(bill.statement.idle);
    totals->other_uj += microjoules(bill.statement.other);
    bill_clear(&bill);
}

static void assert_totals(const struct totals *billed, const struct totals *truth)
{
    for (size_t team = 0; team < N_TEAMS; team++)
        assert_int_equal(billed->teams_uj[team], truth->teams_uj[team]);
    assert_int_equal(billed->unassigned_uj, truth->unassigned_uj);
    assert_int_equal(billed->idle_uj, truth->idle_uj);
    assert_int_equal(billed->other_uj, truth->other_uj);
}

/* A map that gives web's joules to data until the cut moves just what a bill up to the cut has. */
static void check_map(const char *const *names, int64_t cut_s, struct totals truth,
                      uint64_t moved_uj)
{
    char text[128], time[PJ_TIME_SIZE], path[PATH_MAX];
    struct totals mapped = {0};

    pj_format(text, sizeof text, "team,to,set:team\nweb,%s,data\n",
              pj_time_format(cut_s, false, time));
    put_file(world.directory, "map.csv", text);
    pj_format(path, sizeof path, "%s/map.csv", world.directory);
    add_up_bill(names, INT64_MIN, INT64_MAX, "team,day", path, &mapped);

    truth.teams_uj[0] -= moved_uj;
    truth.teams_uj[1] += moved_uj;
    assert_totals(&mapped, &truth);
}

/* As one bill, and as two that meet at a random second. */
static void check_bills(const char *const *names, const struct holdings *holdings)
{
    struct totals truth = add_up_truth(holdings), whole = {0}, parts = {0};
    int64_t cut_s = MARCH_S + (int64_t)roll(&world.dice, 3000);

    add_up_bill(names, INT64_MIN, INT64_MAX, "team,host", NULL, &whole);
    assert_totals(&whole, &truth);

    add_up_bill(names, INT64_MIN, cut_s, "team,hour", NULL, &parts);
    check_map(names, cut_s, truth, parts.teams_uj[0]);
    add_up_bill(names, cut_s, INT64_MAX, "team,month", NULL, &parts);
    assert_totals(&parts, &truth);
}

static void check_any_choice_of_files(void)
{
    const char *names[2 + MAX_MACHINES + MAX_BACKUPS] = {world.fleet};
    struct holdings holdings = world.exported;
    size_t count = 1;

    check_bills(names, &holdings);
    for (size_t i = 0; i < world.n_machines; i++) {
        if (roll(&world.dice, 3) > 0) {
            names[count++] = world.machines[i].node.path;
            unite(&holdings, &world.machines[i].written);
        }
    }
    for (size_t i = 0; i < world.n_backups; i++) {
        if (roll(&world.dice, 2)) {
            names[count++] = world.backups[i].path;
            unite(&holdings, &world.backups[i].holdings);
        }
    }
    check_bills(names, &holdings);
}

static void live_a_history(const char *top, uint64_t seed)
{
    struct machine *first = world.machines;

    memset(&world, 0, sizeof world);
    world.dice.state = seed;
    pj_format(world.directory, sizeof world.directory, "%s/%d", top, (int)seed);
    pj_format(world.fleet, sizeof world.fleet, "%s/fleet", world.directory);
    assert_true(mkdir(world.directory, 0700) == 0 && mkdir(world.fleet, 0700) == 0);

    world.n_machines = 1;
    node_init(&first->node, world.directory, "first");
    first->node.period_s = 600;
    start(first);
    sweep(first, true);
    export(first->node.path, &first->written);
    for (int i = 1; i < N_EVENTS; i++)
        let_something_happen();

    check_any_choice_of_files();
    for (size_t i = 0; i < world.n_machines; i++) {
        if (!world.machines[i].is_retired)
            node_kill(&world.machines[i].node);
    }
    remove_tree(strdup(world.directory));
}

static int name_the_seed(void **state)
{
    if (access(world.directory, F_OK) == 0)
        print_message("the history that failed is %s\n", world.directory);
    return remove_directory(state);
}

static void every_joule_that_was_kept_is_billed_once(void **state)
{
    /* Local hours cut the periods here, as in Nepal. */
    setenv("TZ", "<+0545>-5:45", 1);
    for (uint64_t seed = 1; seed <= N_HISTORIES; seed++)
        live_a_history(*state, seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_joule_that_was_kept_is_billed_once, make_directory,
                                        name_the_seed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
