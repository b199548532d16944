/* SPDX-License-Identifier: MIT */
/* The times in the cells of a file of rates. */
#pragma once

#include "base/calendar.h"
#include "rates/csv.h"

#define PJ_TIME_TEXT_SIZE 128

struct pj_date_format {
    const char *format;
    const char *order; /* "dmy" or "mdy" if the other would look the same; else NULL */
};

/* Ends with a NULL format. */
extern const struct pj_date_format pj_date_formats[];

/* The cell, and the next one too if that has the time of day. Returns whether it has. */
bool pj_time_text(const struct pj_row *row, size_t column, char text[PJ_TIME_TEXT_SIZE]);

/* Of a range it takes the start. With `is_range`, "10:00-11:00" is one, and not a time with its
 * offset. */
bool pj_time_text_parse(const char *text, const char *date_format, bool is_range,
                        struct pj_stamp *out);

/* The end of a range, or NULL if the text is none. */
const char *pj_time_text_end(const char *text, bool is_range);

/* As pj_time_text_parse(), in whichever format fits. */
bool pj_time_text_guess(const char *text, bool is_range, struct pj_stamp *out);
