/* SPDX-License-Identifier: MIT */
#include "rates/heading.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define END "?([!a-z]*)"
#define ZONE_LETTERS "[CEW]E?(S)T|ME?(S)Z|[ECMP]?([SDP])T|[BIJK]ST|A[ECW][SD]T|NZ[SD]T"
#define ZONE_PLACES "@(Africa|America|Asia|Australia|Europe|Pacific|US)"

static bool matches_case(const char *pattern, const char *text, int flags)
{
    char start[300];

    pj_format(start, sizeof start, "%s", text);
    return fnmatch(pattern, start, FNM_EXTMATCH | flags) == 0;
}

static bool matches(const char *pattern, const char *text)
{
    return matches_case(pattern, text, FNM_CASEFOLD);
}

/* Whether the pattern matches from the start of some word to the end of the text. */
#define HAS_WORD(text, pattern) matches("?(*[!a-z])" pattern, text)

bool pj_heading_names_rate(const char *heading, bool is_price)
{
    return matches(is_price ? "*@(price|preis|prix|tarif)*" : "*@(intensity|co2|co\u2082)*",
                   heading);
}

/* Only the letters, and none from a bracket on: "Hour Ending (EST)" is "hourending". */
static void keep_letters(const char *heading, char *letters, size_t size)
{
    size_t length = 0;

    for (; *heading && !strchr("([", *heading) && length + 1 < size; heading++) {
        if (isalpha((unsigned char)*heading))
            letters[length++] = *heading;
    }
    letters[length] = '\0';
}

enum pj_ends pj_heading_ends(const char *heading)
{
    char letters[64];

    keep_letters(heading, letters, sizeof letters);
    if (matches("*@(start|begin)*", heading) || HAS_WORD(heading, "@(from|von)" END))
        return PJ_STARTS;
    if (matches("?(?(delivery)date|datum)?(hour|period|interval|time|valid)"
                "@(end|ending|ende|to|until|bis)?(date)?(time)?(utc|gmt)",
                letters))
        return PJ_ENDS;

    bool speaks_of_end = HAS_WORD(heading, "@(end|ends|ended|ending|ende|until|bis|fin|he)" END) ||
                         matches("*@(ending|endtime|periodend|intervalend)*", heading) ||
                         matches_case("*[a-z]@(End|To)?([!a-z]*)", heading, 0);
    return speaks_of_end ? PJ_STARTS_OR_ENDS : PJ_STARTS;
}

bool pj_heading_zone(const char *heading, char zone[PJ_ZONE_SIZE])
{
    const char *utc = strcasestr(heading, "UTC") ?: strcasestr(heading, "GMT");
    const char *sign = utc ? utc + 3 + strspn(utc + 3, " ") : "";
    int length = *sign == '+' || *sign == '-' ? (int)strspn(sign + 1, PJ_DIGITS ":") : 0;

    *zone = '\0';
    if (matches("*@(CET/CEST|MEZ/MESZ)*", heading))
        pj_format(zone, PJ_ZONE_SIZE, "CET-1CEST,M3.5.0,M10.5.0/3");
    else if (matches_case("?(*[!A-Za-z])@(" ZONE_LETTERS "|" ZONE_PLACES "/*)?([!A-Za-z]*)",
                          heading, 0))
        return false;
    else if (length == 4 && !memchr(sign, ':', 5))
        pj_format(zone, PJ_ZONE_SIZE, "UTC%c%.2s:%.2s", *sign == '+' ? '-' : '+', sign + 1,
                  sign + 3);
    else if (length > 0) /* TZ counts westwards */
        pj_format(zone, PJ_ZONE_SIZE, "UTC%c%.*s", *sign == '+' ? '-' : '+', length, sign + 1);
    else if (matches("*UTC" END, heading) || HAS_WORD(heading, "GMT" END) ||
             matches_case("*[a-z]GMT*", heading, 0))
        pj_format(zone, PJ_ZONE_SIZE, "UTC0");
    return true;
}
