/* SPDX-License-Identifier: MIT */
/* A bill: the entries of some ledgers, added up by keys. Its lines add up to what was metered. */
#pragma once

#include "bill/coverage.h"
#include "bill/lines.h"

/* The statement of --against. */
struct pj_earlier {
    bool is_given, has_figure[PJ_N_NAMED_FIGURES];
    int64_t from_s, to_s;
    struct pj_figures total;
    size_t n_lost_hosts;        /* it has them, and no ledger of this statement does */
    struct pj_warnings changes; /* in what it was made from */
};

struct pj_statement {
    const struct pj_terms *terms;
    struct pj_tariffs tariffs;
    struct pj_coverage coverage;
    struct pj_warnings warnings;

    /* What the entries are added to. */
    struct pj_lines gathered;  /* divided by the keys of --by, --only and --share */
    struct pj_lines workloads; /* with `wants_details`: by those of --by, and by workload */
    struct pj_lines hours;     /* with `wants_details`: only by kind and hour, and only kWh */
    struct pj_lines labels;    /* no lines, only the ledgers' values of the keys that files set */
    struct pj_sum charged_joules;         /* all that was gathered, to check the lines against */
    struct pj_figures floorless, assumed; /* as in pj_charges; only joules and kWh */
    size_t n_floorless_periods, n_assumed_periods;
    bool cuts_period; /* the range begins or ends inside an entry, and not at midnight */

    /* Set by pj_statement_finish(). All of it is narrowed by --only. */
    struct pj_lines lines;
    struct pj_figures idle, other, total;
    struct pj_figures unshared; /* the total before --share */
    int decimals[PJ_N_PRINTED_COLUMNS];
    double units[PJ_N_PRINTED_COLUMNS]; /* the sums of the lines' `units` */

    struct pj_earlier earlier;
};

/* The statement must be all zeros, and the terms complete. Returns 0, or -errno with a text. */
int pj_statement_open(struct pj_statement *statement, const struct pj_terms *terms,
                      struct pj_error *error);

/* Makes the lines from what was gathered: shares out, rounds, and narrows. Returns 0, or -errno
 * with a text. */
int pj_statement_finish(struct pj_statement *statement, struct pj_error *error);

/* Puts the lines in order of time, kind and size. */
void pj_statement_sort(struct pj_statement *statement);
void pj_statement_clear(struct pj_statement *statement);

/* Whether the terms give the statement this figure, and whether a table has this column. */
bool pj_statement_has(const struct pj_statement *statement, enum pj_bill_figure figure);
bool pj_statement_prints(const struct pj_statement *statement, enum pj_printed_column column);

/* The cost if the statement has one, and otherwise kWh. */
enum pj_printed_column pj_statement_main_column(const struct pj_statement *statement);

/* The column that --against compares: the cost if both statements have one, and otherwise kWh. */
enum pj_printed_column pj_statement_compared(const struct pj_statement *statement);

/* A figure as it is printed, given the `units` of a line or of the statement. */
long double pj_statement_rounded(const struct pj_statement *statement, const double *units,
                                 enum pj_printed_column column);

/* The mean price, or grams of CO2, for a kWh, weighted by energy. 0 if there is no energy. */
long double pj_statement_mean(const struct pj_statement *statement, enum pj_rate_kind kind);
