/* SPDX-License-Identifier: MIT */
/* Every series as it stood after one sweep. A page never changes once it is made, so scrapes read
 * it with no lock while later sweeps go on. That costs one allocation in each sweep. It becomes
 * text only as it is sent. */
#pragma once

#include "endpoint/columns.h"
#include "endpoint/label_text.h"
#include "endpoint/scrapers.h"

#include <stdatomic.h>

/* One series. */
struct pj_cell {
    const struct pj_column *column;
    double number;
    uint64_t first_ns, last_ns; /* the first and the latest sweep that had it */
};

struct pj_page {
    atomic_uint refs;
    uint64_t time_ns;
    char *labels; /* of all the subjects */
    size_t count;

    /* In the order of their families. */
    struct pj_line {
        struct pj_cell cell;
        uint32_t labels_start, labels_length;
    } lines[];
};

/* With one reference, and the lines and labels still to be filled in. NULL without memory. */
struct pj_page *pj_page_new(uint64_t time_ns, size_t n_lines, size_t labels_size);
struct pj_page *pj_page_ref(struct pj_page *page);
void pj_page_unref(struct pj_page *page);

/* A line with all its labels, and the heading of its family. */
#define PJ_MAX_LINE_SIZE (PJ_SUBJECT_LABELS_SIZE + 5 * PJ_LABEL_SIZE)

/* One scraper's way through a page. */
struct pj_page_reader {
    const struct pj_page *page;
    struct pj_seen seen;
    size_t next;
    const struct pj_column *previous;

    /* Text that has been made and not yet read. */
    size_t start, end;
    char text[2 * PJ_MAX_LINE_SIZE];
};

void pj_page_begin(struct pj_page_reader *reader, const struct pj_page *page, struct pj_seen seen);

/* Gives the next bytes in Prometheus's text format. Returns how many, and 0 at the end. */
size_t pj_page_read(struct pj_page_reader *reader, char *buffer, size_t size);
