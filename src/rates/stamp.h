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

/* Copies the cell to `text`. If the next cell has the time of day, appends it and returns true. */
bool pj_time_text(const struct pj_row *row, size_t column, char text[PJ_TIME_TEXT_SIZE]);

/* Parses a time, or the start of a range. With `is_range`, "10:00-11:00" is a range, and not a time
 * with its offset. */
bool pj_time_text_parse(const char *text, const char *date_format, bool is_range,
                        struct pj_stamp *out);

/* Returns the text of a range's end, or NULL if the text is not a range. */
const char *pj_time_text_end(const char *text, bool is_range);

/* As pj_time_text_parse(), in whichever format fits. */
bool pj_time_text_guess(const char *text, bool is_range, struct pj_stamp *out);
