/* SPDX-License-Identifier: MIT */
/* A price or a carbon intensity for a kWh: one number, or steps in time from a CSV file. */
#pragma once

#include "base/array.h"
#include "base/log.h"
#include "rates/source.h"
#include "rates/unit.h"

/* What the flags say. The pointers may be NULL, but for the first. */
struct pj_rates_options {
    const char *flag; /* such as "price", as in the names of its flags */
    bool is_price;
    const char *column, *zone, *date_order, *decimal;
    const struct pj_strings *filters; /* each is COLUMN=VALUE */
    struct pj_rate_unit unit;         /* with a factor of 0 if none is given */
    bool has_ends, has_starts;        /* if neither, the heading decides */
    int step_minutes;                 /* or 0 */
    bool holds;                       /* the nearest value stands in where the file has none */
};

/* Once it has been read, it has at least one step. */
struct pj_rates {
    struct pj_rates_options options;
    const char *name;
    bool is_from_file;
    char sha256[PJ_SHA256_SIZE]; /* of that file */
    struct pj_rate_unit unit;    /* in which it was given; its name is empty if nothing named one */
    struct pj_rate {
        int64_t from_s, until_s;
        double value; /* NaN if the row has none */
        size_t line;
    } * steps;
    size_t count;
};

void pj_rates_clear(struct pj_rates *rates);

/* Finds the mean over an interval. Returns 0, or -ERANGE with a text if it is not covered. */
int pj_rates_mean(const struct pj_rates *rates, int64_t from_s, int64_t to_s, double *mean,
                  struct pj_error *error);
