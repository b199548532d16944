/* SPDX-License-Identifier: MIT */
#include "node.h"

#include "bill/bill.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>

int make_directory(void **state)
{
    setenv("TZ", "UTC", 1);
    *state = mkdtemp(strdup("/dev/shm/perfjoule-ledgers-XXXXXX"));
    return *state ? 0 : -1;
}

int remove_directory(void **state)
{
    remove_tree(*state);
    return 0;
}

void node_init(struct node *node, const char *directory, const char *host)
{
    struct pj_error error;

    if (pj_sql_check_build(&error) < 0) {
        print_message("%s\n", error.text);
        skip();
    }
    *node = (struct node){.period_s = 3600, .days = 400, .now_s = MARCH_S, .monotonic_s = 1000};
    pj_format(node->path, sizeof node->path, "%s/%s.db", directory, host);
    pj_format(node->host, sizeof node->host, "%s", host);
}

void node_start(struct node *node, const char *more)
{
    char period[32];

    pj_format(period, sizeof period, "LedgerPeriod %d", node->period_s);
    scene_open(&node->scene, (const char *const[]){"Attribution CpuTime", "IdleWatts 7",
                                                   "GroupBy team", "Ledger x", period, more, NULL});
    node->scene.snapshot.end_ns = node->monotonic_s * PJ_SECOND;

    node->file = (struct pj_ledger_file){
        .lock_fd = -1, .writer.period_s = node->period_s, .pruner.days = node->days};
    memcpy(node->file.path, node->path, sizeof node->path);
    memcpy(node->file.writer.host, node->host, sizeof node->host);
}

void node_kill(struct node *node)
{
    pj_ledger_file_close(&node->file);
    scene_close(&node->scene);
}

void node_stop(struct node *node)
{
    pj_ledger_file_finish(&node->file);
    scene_close(&node->scene);
}

void node_begin(struct node *node, int64_t seconds)
{
    node->now_s += seconds;
    node->monotonic_s += (uint64_t)seconds;
    scene_begin(&node->scene, (uint64_t)seconds * PJ_SECOND, 1);
    node->scene.snapshot.time_ns = (uint64_t)node->now_s * PJ_SECOND;
}

struct pj_sample *node_work(struct node *node, uint64_t id, const char *team, int64_t cpu_seconds)
{
    char name[32];

    pj_format(name, sizeof name, "w%d", (int)id);

    struct pj_sample *sample = scene_cgroup(&node->scene, id, name, NULL);
    scene_label(&node->scene, team, team ? 0 : PJ_AWAITS_POD);
    if (cpu_seconds > 0)
        scene_work(&node->scene, 0, (double)cpu_seconds, 0, 0);
    return sample;
}

void node_end(struct node *node)
{
    const struct pj_snapshot *snapshot = &node->scene.snapshot;
    uint64_t elapsed_us = (snapshot->end_ns - snapshot->begin_ns) / 1000;

    scene_energy(&node->scene, PJ_PACKAGE, 0,
                 IDLE_W * elapsed_us + CPU_W * (snapshot->sockets[0].busy_ns / 1000));
    scene_sweep(&node->scene);
}

void node_write(struct node *node)
{
    struct pj_batch batch = {0};
    struct pj_error error;

    pj_journal_take(node->scene.journal, &batch);

    int err = pj_ledger_file_add(&node->file, &batch, &error);
    pj_batch_clear(&batch);
    if (err < 0)
        fail_msg("%s: %s", node->path, error.text);
}

void node_run(struct node *node, const char *team, int64_t seconds)
{
    node_begin(node, seconds);
    node_work(node, 1, team, seconds);
    node_end(node);
    node_write(node);
}

void copy_file(const char *from, const char *to)
{
    PJ_AUTO_CLOSE int in = open(from, O_RDONLY | O_CLOEXEC);
    PJ_AUTO_CLOSE int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    assert_true(in >= 0 && out >= 0);
    assert_true(sendfile(out, in, NULL, INT_MAX) >= 0);
}

void copy_ledger(const char *from, const char *to)
{
    char from_log[PJ_WAL_PATH_SIZE], to_log[PJ_WAL_PATH_SIZE];

    pj_format(from_log, sizeof from_log, "%s-wal", from);
    pj_format(to_log, sizeof to_log, "%s-wal", to);
    copy_file(from, to);
    if (access(from_log, F_OK) == 0)
        copy_file(from_log, to_log);
}

int64_t query_number(const char *path, const char *text)
{
    PJ_AUTO(pj_sql_close) struct pj_sql *sql = pj_sql_open(path, PJ_SQL_READ);
    int64_t number = pj_sql_run(sql, text, NULL);
    struct pj_error error;

    if (pj_sql_error(sql, &error) < 0)
        fail_msg("%s: %s", text, error.text);
    return number;
}

void bill_init(struct bill *bill, const char *by)
{
    PJ_AUTO_FREE char *list = strdup(by);
    char *rest = list;

    *bill = (struct bill){.terms = {.from_s = INT64_MIN, .to_s = INT64_MAX}};
    for (char *key; (key = strsep(&rest, ","));)
        assert_true(pj_bill_keys_add(&bill->terms.keys, key, &bill->error) >= 0);
    bill->terms.keys.n_by = bill->terms.keys.count;
}

void bill_read_files(struct bill *bill, const char *hosts, const char *map)
{
    struct pj_strings maps = {.items = (char **)&map, .count = map != NULL};

    if (pj_terms_read_files(&bill->terms, hosts, &maps, &bill->error) < 0)
        fail_msg("%s", bill->error.text);
}

static void print_line(void *context, enum pj_level level, const char *line)
{
    print_message("%s\n", line);
}

int bill_make(struct bill *bill, const char *const *names)
{
    const struct pj_log log = {.sink = print_line};

    int err = pj_statement_open(&bill->statement, &bill->terms, &bill->error);
    if (err < 0)
        return err;
    return pj_bill((char *const *)names, &bill->statement, &log, &bill->error);
}

void bill_clear(struct bill *bill)
{
    pj_statement_clear(&bill->statement);
    pj_terms_clear(&bill->terms);
}

struct pj_figures bill_figures(const struct bill *bill, const char *value)
{
    struct pj_figures sum = {0};

    for (size_t i = 0; i < bill->statement.lines.count; i++) {
        const struct pj_line *line = bill->statement.lines.items[i];

        if (strcmp(line->party->values[0] ?: "", value) == 0)
            pj_figures_add(&sum, &line->figures);
    }
    return sum;
}

uint64_t microjoules(struct pj_figures figures)
{
    return figures.joules.whole * JOULE + figures.joules.millionths;
}

double figure_of(struct pj_figures figures, enum pj_bill_figure figure)
{
    return (double)pj_figure(&figures, figure);
}

bool bill_warns(const struct bill *bill, const char *words)
{
    const struct pj_strings *texts = &bill->statement.warnings.texts;

    for (size_t i = 0; i < texts->count; i++) {
        if (strstr(texts->items[i], words))
            return true;
    }
    return false;
}
