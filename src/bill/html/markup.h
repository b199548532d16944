/* SPDX-License-Identifier: MIT */
/* Text, numbers and dates on the page. */
#pragma once

#include "bill/spans.h"

#include <stdio.h>

/* Prints untrusted text. It cannot become markup, and hides nothing. */
void pj_html_text(const char *text, FILE *stream);

/* The same for a name, which must not turn the text around it even if it reads from the right. */
void pj_html_name(const char *name, FILE *stream);

/* Prints 1,234.50, with a true minus sign. */
void pj_html_number(long double number, int decimals, FILE *stream);

/* The same, with the decimals that give it at least three digits. */
void pj_html_quantity(long double number, FILE *stream);

enum pj_time_style {
    PJ_AS_MONTH,       /* March 2026 */
    PJ_AS_DATE,        /* 9 March 2026 */
    PJ_AS_MOMENT,      /* 9 March 2026, 14:05:30 */
    PJ_AS_SHORT_MONTH, /* Mar 2026 */
    PJ_AS_SHORT_DAY,   /* 9 Mar */
    PJ_AS_SHORT_HOUR,  /* 14:00 */
};

/* Prints it in local time. */
void pj_html_time(enum pj_time_style style, int64_t time_ns, FILE *stream);

/* Prints "March 2026", "9 March 2026 to 15 March 2026", or the same with times of day. */
void pj_html_range(int64_t from_s, int64_t to_s, FILE *stream);
