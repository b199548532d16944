/* SPDX-License-Identifier: MIT */
#include "bill/html/markup.h"

#include "base/json.h"
#include "bill/cells.h"

#include <string.h>

#define MAX_DECIMALS 9

void pj_html_text(const char *text, FILE *stream)
{
    PJ_AUTO(json_decref) json_t *utf8 = pj_json_text(text);
    size_t n_unsafe = 0; /* the bytes of an unsafe character that are still to be escaped */

    for (const char *c = json_string_value(utf8) ?: ""; *c; c++) {
        if (n_unsafe == 0)
            n_unsafe = pj_unsafe_length(c);

        if (n_unsafe > 0) {
            fprintf(stream, "\\x%02x", (unsigned char)*c);
            n_unsafe--;
        } else if (strchr("<>&\"'", *c)) {
            fprintf(stream, "&#%d;", *c);
        } else {
            fputc(*c, stream);
        }
    }
}

void pj_html_name(const char *name, FILE *stream)
{
    fputs("<bdi>", stream);
    pj_html_text(name, stream);
    fputs("</bdi>", stream);
}

void pj_html_number(long double number, int decimals, FILE *stream)
{
    char digits[128];

    pj_format(digits, sizeof digits, "%.*Lf", decimals, fabsl(number));
    if (number < 0)
        fputs("&minus;", stream);

    size_t n_whole = strcspn(digits, ".");
    for (size_t i = 0; digits[i]; i++) {
        if (i > 0 && i < n_whole && (n_whole - i) % 3 == 0)
            fputc(',', stream);
        fputc(digits[i], stream);
    }
}

void pj_html_quantity(long double number, FILE *stream)
{
    int decimals = 0;

    while (number != 0 && decimals < MAX_DECIMALS && fabsl(number) * powl(10, decimals) < 100)
        decimals++;
    pj_html_number(number, decimals, stream);
}

void pj_html_time(enum pj_time_style style, int64_t time_ns, FILE *stream)
{
    time_t time_s = (time_t)(time_ns / PJ_SECOND_NS);
    struct tm local = {0};
    char month[32] = "";

    localtime_r(&time_s, &local);
    strftime(month, sizeof month, "%B", &local);

    int year = local.tm_year + 1900;
    if (style == PJ_AS_MONTH)
        fprintf(stream, "%s %d", month, year);
    if (style == PJ_AS_DATE || style == PJ_AS_MOMENT)
        fprintf(stream, "%d %s %d", local.tm_mday, month, year);
    if (style == PJ_AS_MOMENT)
        fprintf(stream, ", %02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
    if (style == PJ_AS_SHORT_MONTH)
        fprintf(stream, "%.3s %d", month, year);
    if (style == PJ_AS_SHORT_DAY)
        fprintf(stream, "%d %.3s", local.tm_mday, month);
    if (style == PJ_AS_SHORT_HOUR)
        fprintf(stream, "%02d:%02d", local.tm_hour, local.tm_min);
}

void pj_html_range(int64_t from_s, int64_t to_s, FILE *stream)
{
    struct pj_span range = pj_span_of_seconds(from_s, to_s);
    struct pj_span month = pj_local_span(PJ_LOCAL_MONTH, range.begin_ns);
    struct pj_span first_day = pj_local_span(PJ_LOCAL_DAY, range.begin_ns);
    struct pj_span day_after = pj_local_span(PJ_LOCAL_DAY, range.end_ns);

    if (range.begin_ns == month.begin_ns && range.end_ns == month.end_ns) {
        pj_html_time(PJ_AS_MONTH, range.begin_ns, stream);
    } else if (range.begin_ns == first_day.begin_ns && range.end_ns == first_day.end_ns) {
        pj_html_time(PJ_AS_DATE, range.begin_ns, stream);
    } else if (range.begin_ns == first_day.begin_ns && range.end_ns == day_after.begin_ns) {
        pj_html_time(PJ_AS_DATE, range.begin_ns, stream);
        fputs(" to ", stream);
        pj_html_time(PJ_AS_DATE, range.end_ns - 1, stream);
    } else {
        pj_html_time(PJ_AS_MOMENT, range.begin_ns, stream);
        fputs(" to ", stream);
        pj_html_time(PJ_AS_MOMENT, range.end_ns, stream);
    }
}
