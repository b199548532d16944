/* SPDX-License-Identifier: MIT */
/* Random maps, hosts and shares, on real ledgers. The truth tries every row of the map on every
 * quarter of an hour, and knows nothing of lines, slices or indexes. */
#include "node.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#define N_TRIALS 300
#define N_HOSTS 2
#define N_HOURS 30 /* so there are two days */
#define N_DAYS 2
#define N_WORKLOADS 12
#define N_TEAMS 5
#define MAX_ROWS 12
#define QUARTER_S 900
#define N_QUARTERS (4L * N_HOURS)
#define IDLE N_TEAMS /* in the truth, it is one more team */

static const char *const teams[N_TEAMS] = {"web", "data", "ops", "shop", "lab"};
static const char *const hosts[N_HOSTS] = {"fra-1", "osl-1"};

/* CPU seconds in each quarter of the hour. */
static int64_t busy_s[N_HOSTS][N_HOURS][N_WORKLOADS];

struct row {
    const char *workload, *team, *host;
    int from, to; /* in quarters, or -1 */
    int set_team; /* or -1 */
};

struct trial {
    const char *directory;
    struct row rows[MAX_ROWS];
    size_t n_rows;
    double price[N_HOSTS], pue[N_HOSTS], cost_per_hour[N_HOSTS];
    bool is_shared[N_TEAMS + 1];
    bool is_by_day;

    uint64_t joules[N_DAYS][N_TEAMS + 1];
    double cost[N_DAYS][N_TEAMS + 1];
};

static void run_host(const char *directory, size_t host, struct dice *dice)
{
    struct node node;

    node_init(&node, directory, hosts[host]);
    node_start(&node, NULL);
    for (size_t hour = 0; hour < N_HOURS; hour++) {
        node_begin(&node, PJ_HOUR_S);
        for (size_t i = 0; i < N_WORKLOADS; i++) {
            busy_s[host][hour][i] = 1 + (int64_t)roll(dice, 250);
            node_work(&node, i + 1, teams[i % N_TEAMS], 4 * busy_s[host][hour][i]);
        }
        node_end(&node);
        node_write(&node);
    }
    node_stop(&node);
}

#define PICK(dice, choices) (choices)[roll(dice, PJ_LENGTH(choices))]

static struct row roll_row(struct dice *dice)
{
    static const char *const workloads[] = {"",         "*",     "w1",  "W2",     "w1*",
                                            "w1?",      "*2",    "*1*", "w[3-6]", "?7",
                                            "w[!1-8]*", "[w]11", "w",   "x*"};
    static const char *const team_patterns[] = {"", "", "", "web", "DATA", "*o*", "?ab", "shop*"};
    static const char *const host_patterns[] = {"", "", "", "fra-*", "OSL-1", "*-1"};
    struct row row = {PICK(dice, workloads), PICK(dice, team_patterns), PICK(dice, host_patterns),
                      .from = -1, .to = -1};

    if (roll(dice, 2))
        row.from = (int)roll(dice, N_QUARTERS);
    if (roll(dice, 2))
        row.to = row.from + 2 + (int)roll(dice, N_QUARTERS);
    row.set_team = (int)roll(dice, N_TEAMS + 1) - 1;
    return row;
}

static const char *format_quarter(int quarter, char text[PJ_TIME_SIZE])
{
    return quarter < 0 ? "" : pj_time_format(MARCH_S + (int64_t)quarter * QUARTER_S, true, text);
}

static void roll_trial(struct trial *trial, struct dice *dice)
{
    char map[4096] = "workload,team,host,from,to,set:team";
    char terms[512] = "host,price,pue,cost-per-hour";
    char from[PJ_TIME_SIZE], to[PJ_TIME_SIZE];

    trial->n_rows = roll(dice, MAX_ROWS + 1);
    for (size_t i = 0; i < trial->n_rows; i++) {
        struct row row = trial->rows[i] = roll_row(dice);

        pj_append(map, sizeof map, "\n", "%s,%s,%s,%s,%s,%s", row.workload, row.team, row.host,
                  format_quarter(row.from, from), format_quarter(row.to, to),
                  row.set_team < 0 ? "" : teams[row.set_team]);
    }
    put_file(trial->directory, "map.csv", map);

    for (size_t i = 0; i < N_HOSTS; i++) {
        trial->price[i] = (double)(1 + roll(dice, 100000)) / 64;
        trial->pue[i] = 1 + (double)roll(dice, 8) / 8;
        trial->cost_per_hour[i] = (double)roll(dice, 100) / 16;
        pj_append(terms, sizeof terms, "\n", "%s,%.6f,%.3f,%.4f", hosts[i], trial->price[i],
                  trial->pue[i], trial->cost_per_hour[i]);
    }
    put_file(trial->directory, "hosts.csv", terms);

    for (size_t i = 0; i < N_TEAMS; i++)
        trial->is_shared[i] = roll(dice, 4) == 0;
    trial->is_by_day = roll(dice, 2);
}

static bool fits(const char *pattern, const char *value)
{
    return !*pattern || fnmatch(pattern, value, FNM_CASEFOLD) == 0;
}

static size_t find_team(const struct trial *trial, size_t host, size_t workload, int quarter)
{
    char name[8];

    pj_format(name, sizeof name, "w%zu", workload + 1);
    for (size_t i = 0; i < trial->n_rows; i++) {
        const struct row *row = &trial->rows[i];

        if (row->set_team < 0 || quarter < row->from || (row->to >= 0 && quarter >= row->to))
            continue;
        if (fits(row->workload, name) && fits(row->team, teams[workload % N_TEAMS]) &&
            fits(row->host, hosts[host]))
            return (size_t)row->set_team;
    }
    return workload % N_TEAMS;
}

static void work_out_truth(struct trial *trial)
{
    for (size_t host = 0; host < N_HOSTS; host++) {
        double per_joule = trial->price[host] * trial->pue[host] / 3.6e6;

        for (int quarter = 0; quarter < N_QUARTERS; quarter++) {
            int day = trial->is_by_day ? quarter / (4 * 24) : 0;

            for (size_t i = 0; i < N_WORKLOADS; i++) {
                size_t team = find_team(trial, host, i, quarter);
                uint64_t joules = (uint64_t)busy_s[host][quarter / 4][i] * CPU_W;

                trial->joules[day][team] += joules;
                trial->cost[day][team] += (double)joules * per_joule;
            }
            trial->joules[day][IDLE] += (uint64_t)IDLE_W * QUARTER_S;
            trial->cost[day][IDLE] +=
                IDLE_W * QUARTER_S * per_joule + trial->cost_per_hour[host] / 4;
        }
    }
}

/* Returns false if the bill must be refused. */
static bool share_truth(struct trial *trial)
{
    for (size_t team = 0; team < N_TEAMS; team++) {
        if (trial->is_shared[team] && trial->joules[0][team] + trial->joules[1][team] == 0)
            return false;
    }
    for (size_t day = 0; day < N_DAYS; day++) {
        double *cost = trial->cost[day];
        double given = 0, taking = 0;

        for (size_t team = 0; team < N_TEAMS; team++) {
            if (trial->is_shared[team])
                given += cost[team];
            else
                taking += cost[team];
        }
        if (given > 0 && taking == 0)
            return false;
        for (size_t team = 0; team < N_TEAMS && given > 0; team++)
            cost[team] = trial->is_shared[team] ? 0 : cost[team] * (1 + given / taking);
    }
    return true;
}

static void add_team(struct bill *bill, struct pj_conditions *conditions, size_t team)
{
    static const char *const texts[N_TEAMS] = {"team=web", "team=data", "team=ops", "team=shop",
                                               "team=lab"};

    assert_int_equal(pj_terms_add_condition(&bill->terms, conditions, texts[team], &bill->error),
                     0);
}

/* `only` is a team, or -1. */
static int make_bill(struct bill *bill, const struct trial *trial, const char *by, int only)
{
    char hosts_path[PATH_MAX], map_path[PATH_MAX];

    bill_init(bill, by);
    for (size_t team = 0; team < N_TEAMS; team++) {
        if (trial->is_shared[team])
            add_team(bill, &bill->terms.shares, team);
    }
    if (only >= 0)
        add_team(bill, &bill->terms.only, (size_t)only);

    pj_format(hosts_path, sizeof hosts_path, "%s/hosts.csv", trial->directory);
    pj_format(map_path, sizeof map_path, "%s/map.csv", trial->directory);
    bill_read_files(bill, hosts_path, map_path);
    return bill_make(bill, (const char *const[]){trial->directory, NULL});
}

static size_t team_of(const struct pj_line *line)
{
    size_t team = 0;

    while (team < N_TEAMS && strcmp(teams[team], line->party->values[0] ?: "") != 0)
        team++;
    return team;
}

struct due {
    uint64_t energy_uj;
    double cents;
};

/* Adds up what is due from each team. The daemon rounds each workload's share to a microjoule, so
 * only the total can be compared exactly. */
static void check_rows(const struct bill *bill, const struct trial *trial, struct due *dues)
{
    const struct pj_statement *statement = &bill->statement;
    double total_cost = 0, total_cents = 0;
    uint64_t total_joules = 0;

    assert_int_equal(statement->decimals[PJ_PRINTED_COST], 2);
    for (size_t i = 0; i < statement->lines.count; i++) {
        const struct pj_line *line = statement->lines.items[i];
        size_t day = line->time.begin_ns > MARCH_S * PJ_SECOND_NS, team = team_of(line);
        double printed = line->units[PJ_PRINTED_COST];

        if (line->party->kind == PJ_LINE_OTHER)
            continue;
        assert_near((double)microjoules(line->figures), (double)(trial->joules[day][team] * JOULE),
                    1e-8);
        assert_near(figure_of(line->figures, PJ_COST), trial->cost[day][team], 1e-8);
        assert_true(printed == floor(printed) &&
                    fabs(printed - 100 * trial->cost[day][team]) < 1.001);
        dues[team].energy_uj += microjoules(line->figures);
        dues[team].cents += printed;
        total_cents += printed;
    }

    for (size_t team = 0; team <= N_TEAMS; team++) {
        total_joules += trial->joules[0][team] + trial->joules[1][team];
        total_cost += trial->cost[0][team] + trial->cost[1][team];
    }
    assert_int_equal(microjoules(statement->total), total_joules * JOULE);
    assert_true(figure_of(statement->total, PJ_SHARED_COST) == 0);
    assert_true(total_cents == statement->units[PJ_PRINTED_COST]);
    assert_true(fabs(total_cents - 100 * total_cost) < 0.501);
}

/* A tenant's own statement has the cents of the whole one, whichever keys it is divided by. */
static void check_tenant(const struct trial *trial, const char *by, size_t team, struct due due)
{
    struct bill bill;

    assert_int_equal(make_bill(&bill, trial, by, (int)team), due.energy_uj > 0 ? 0 : -ENODATA);
    assert_int_equal(microjoules(bill.statement.total), due.energy_uj);
    assert_true(bill.statement.units[PJ_PRINTED_COST] == due.cents);
    bill_clear(&bill);
}

/* Returns whether there was a bill. */
static bool check_trial(struct trial *trial, struct dice *dice)
{
    const char *by = trial->is_by_day ? "team,day" : "team";
    struct due dues[N_TEAMS + 1] = {0};
    struct bill bill;

    work_out_truth(trial);

    bool is_possible = share_truth(trial);
    int err = make_bill(&bill, trial, by, -1);
    assert_int_equal(err, is_possible ? 0 : -EINVAL);
    if (is_possible)
        check_rows(&bill, trial, dues);
    bill_clear(&bill);
    if (!is_possible)
        return false;

    size_t team = roll(dice, N_TEAMS);
    check_tenant(trial, by, team, dues[team]);
    check_tenant(trial, trial->is_by_day ? "workload,day" : "host", team, dues[team]);
    return true;
}

static void random_maps_and_shares_give_the_plain_answer_and_add_up(void **state)
{
    struct dice dice = {1};
    int n_bills = 0;

    for (size_t host = 0; host < N_HOSTS; host++)
        run_host(*state, host, &dice);

    for (int i = 0; i < N_TRIALS; i++) {
        struct trial trial = {.directory = *state};

        roll_trial(&trial, &dice);
        n_bills += check_trial(&trial, &dice);
    }
    assert_in_range(n_bills, N_TRIALS / 2, N_TRIALS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(random_maps_and_shares_give_the_plain_answer_and_add_up,
                                        make_directory, remove_directory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
