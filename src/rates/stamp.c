/* SPDX-License-Identifier: MIT */
#include "rates/stamp.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

#define UNIX_TIME "unix"

/* A year of two digits is in this century. */
const struct pj_date_format pj_date_formats[] = {
    {PJ_ISO_DATE, NULL}, {"%Y/%m/%d", NULL},  {"%Y.%m.%d", NULL},  {"%d.%m.%Y", NULL},
    {"%d/%m/%Y", "dmy"}, {"%m/%d/%Y", "mdy"}, {"%d-%m-%Y", "dmy"}, {"%m-%d-%Y", "mdy"},
    {"%d-%b-%Y", NULL},  {"%d %b %Y", NULL},  {"%b %d, %Y", NULL}, {UNIX_TIME, NULL},
    {NULL, NULL},
};

bool pj_time_text(const struct pj_row *row, size_t column, char text[PJ_TIME_TEXT_SIZE])
{
    const char *cell = pj_row_cell(row, column), *next = pj_row_cell(row, column + 1);
    bool is_split = !strchr(cell, ':') && strchr(next, ':') &&
                    fnmatch("?([0-9])[0-9]:[0-9][0-9]*", next, FNM_EXTMATCH) == 0;

    if (is_split)
        pj_format(text, PJ_TIME_TEXT_SIZE, "%s %s", cell, next);
    else
        pj_format(text, PJ_TIME_TEXT_SIZE, "%s", cell);
    return is_split;
}

/* In seconds, or in milliseconds. */
static bool parse_unix_time(const char *text, struct pj_stamp *out)
{
    size_t length = strlen(text);
    uint64_t seconds;

    if ((length != 10 && length != 13) || strspn(text, PJ_DIGITS) != length || *text >= '5' ||
        pj_parse_u64(text, &seconds) < 0)
        return false;
    if (length == 13)
        seconds /= 1000;
    *out = (struct pj_stamp){.naive_s = (int64_t)seconds, .has_zone = true, .has_time = true};
    return true;
}

static char *find_dash(const char *text, bool is_range)
{
    char *dash = strstr(text, " - ") ?: strstr(text, "\u2013");
    const char *colon = strchr(text, ':');

    if (!dash && is_range && colon)
        dash = strchr(colon, '-');
    return dash;
}

const char *pj_time_text_end(const char *text, bool is_range)
{
    const char *dash = find_dash(text, is_range);

    if (!dash)
        return NULL;
    dash = pj_skip_prefix(dash, "\u2013") ?: dash;
    return dash + strspn(dash, " -");
}

bool pj_time_text_parse(const char *text, const char *date_format, bool is_range,
                        struct pj_stamp *out)
{
    char copy[PJ_TIME_TEXT_SIZE];

    if (strcmp(date_format, UNIX_TIME) == 0)
        return parse_unix_time(text, out);

    pj_format(copy, sizeof copy, "%s", text);

    char *dash = find_dash(copy, is_range);
    if (dash)
        *dash = '\0';

    /* ENTSO-E marks the times next to a change of the clocks. */
    char *start = pj_trim(copy);
    bool is_winter = pj_cut_suffix(start, " (CET)"), is_summer = pj_cut_suffix(start, " (CEST)");
    if (!pj_stamp_parse(start, date_format, out))
        return false;
    if (is_winter || is_summer) {
        out->has_zone = true;
        out->offset_s = is_summer ? 7200 : 3600;
    }
    return true;
}

bool pj_time_text_guess(const char *text, bool is_range, struct pj_stamp *out)
{
    if (strlen(text) < strlen("1/1/26") || !strpbrk(text, PJ_DIGITS))
        return false;

    for (const struct pj_date_format *date = pj_date_formats; date->format; date++) {
        if (pj_time_text_parse(text, date->format, is_range, out))
            return true;
    }
    return false;
}
