/* SPDX-License-Identifier: MIT */
/* The terms of a bill: its range, how it is divided into lines, who pays, and at what rates. */
#pragma once

#include "bill/map.h"
#include "bill/settings.h"

enum pj_idle_rule {
    PJ_IDLE_SEPARATE,
    PJ_IDLE_BY_USAGE,
    PJ_IDLE_BY_REQUESTS,
    PJ_N_IDLE_RULES,
};

extern const char *const pj_idle_rule_names[PJ_N_IDLE_RULES];

/* What --share or --only names, each as KEY=VALUE. All zeros is none. */
struct pj_conditions {
    struct pj_condition {
        size_t key;
        const char *value;
    } * items;
    size_t count, capacity;
    uint64_t keys; /* the set of their keys */
};

/* The texts that it points to must outlive it. */
struct pj_terms {
    struct pj_bill_keys keys;
    int64_t from_s, to_s; /* INT64_MIN and INT64_MAX for no bound */
    enum pj_idle_rule idle;
    struct pj_settings settings; /* of the command line */
    struct pj_strings texts;     /* those of the settings' texts that it owns */

    struct pj_map *hosts; /* or NULL */
    struct pj_map *maps;
    size_t n_maps;
    struct pj_conditions shares, only;
    bool shares_other;

    bool wants_details; /* each line's workloads, and the energy in each hour */
    int wait_s;         /* for the ledgers to catch up; or 0 */
    double min_coverage_percent;
};

/* Adds the condition and its key. Returns 0, or -errno with a text. */
int pj_terms_add_condition(struct pj_terms *terms, struct pj_conditions *conditions,
                           const char *text, struct pj_error *error);

/* `hosts` may be NULL. Returns 0, or -errno with a text. */
int pj_terms_read_files(struct pj_terms *terms, const char *hosts, const struct pj_strings *maps,
                        struct pj_error *error);
void pj_terms_clear(struct pj_terms *terms);

/* Returns the range to bill. An open start is 0, and an open end is INT64_MAX. */
struct pj_span pj_terms_range(const struct pj_terms *terms);

/* Returns the time that a line covers, given a moment in it. That is the local hour, day or month,
 * whichever is the shortest among the keys. Without such a key, a line covers all time. */
struct pj_span pj_terms_line_time(const struct pj_terms *terms, int64_t at_ns);

/* `values` has a value or NULL for each key. */
bool pj_terms_meets(const struct pj_terms *terms, const struct pj_condition *condition,
                    const char *const *values);

/* Whether --only lets a line through: for each key that it names, one of its values must fit. */
bool pj_terms_shows(const struct pj_terms *terms, const char *const *values);

static inline bool pj_terms_are_narrowed(const struct pj_terms *terms)
{
    return terms->only.count > 0;
}

static inline bool pj_terms_share_costs(const struct pj_terms *terms)
{
    return terms->shares.count > 0 || terms->shares_other;
}
