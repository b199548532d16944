/* SPDX-License-Identifier: MIT */
/* A host whose sweeps go through the accounting and the journal into a real ledger, and bills of
 * such ledgers. Its socket idles at 7 W, and a busy CPU adds 10 W. */
#pragma once

#include "scene.h"

#include "bill/statement.h"
#include "ledger/file.h"

#define IDLE_W 7
#define CPU_W 10
#define MARCH_S INT64_C(1772323200) /* the start of March 2026, in UTC */

struct node {
    char path[PATH_MAX], host[32];
    int period_s, days;
    int64_t now_s;        /* on its wall clock */
    uint64_t monotonic_s; /* and on the other */
    struct scene scene;
    struct pj_ledger_file file;
};

/* A fixture: a directory in memory, so that syncs cost nothing. */
int make_directory(void **state);
int remove_directory(void **state);

/* The ledger is DIRECTORY/HOST.db, with periods of an hour, and the clock says MARCH_S. It skips
 * the test in a build without SQLite. */
void node_init(struct node *node, const char *directory, const char *host);

/* `more` is one more option, or NULL. */
void node_start(struct node *node, const char *more);
void node_stop(struct node *node);
void node_kill(struct node *node);

/* A sweep is begun, given its work, and ended. Writing it is a step of its own. */
void node_begin(struct node *node, int64_t seconds);
struct pj_sample *node_work(struct node *node, uint64_t id, const char *team, int64_t cpu_seconds);
void node_end(struct node *node);
void node_write(struct node *node);

/* All four, for one workload that keeps one CPU busy. */
void node_run(struct node *node, const char *team, int64_t seconds);

void copy_file(const char *from, const char *to);

/* With its write-ahead log, as a snapshot of the disk has it. */
void copy_ledger(const char *from, const char *to);
int64_t query_number(const char *path, const char *text);

struct bill {
    struct pj_terms terms;
    struct pj_statement statement;
    struct pj_error error;
};

/* For all time. Change the terms, and then make it. A path may be NULL, and `names` end in NULL. */
void bill_init(struct bill *bill, const char *by);
void bill_read_files(struct bill *bill, const char *hosts, const char *map);
int bill_make(struct bill *bill, const char *const *names);
void bill_clear(struct bill *bill);

/* The sum of the lines whose first key has this value. */
struct pj_figures bill_figures(const struct bill *bill, const char *value);
uint64_t microjoules(struct pj_figures figures);
double figure_of(struct pj_figures figures, enum pj_bill_figure figure);
bool bill_warns(const struct bill *bill, const char *words);
