/* SPDX-License-Identifier: MIT */
#include "rates/heading.h"

#include "base/calendar.h"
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

static bool names_start(const char *heading)
{
    return matches("*@(start|begin)*", heading) || HAS_WORD(heading, "@(from|von)" END);
}

enum pj_ends pj_heading_ends(const char *heading)
{
    char letters[64];

    keep_letters(heading, letters, sizeof letters);
    if (names_start(heading))
        return PJ_STARTS;
    if (matches("?(?(delivery)date|datum)?(hour|period|interval|time|valid)"
                "@(end|ending|ende|to|until|bis)?(date)?(time)?(utc|gmt)",
                letters))
        return PJ_ENDS;

    bool speaks_of_end =
        HAS_WORD(heading,
                 "@(end|ends|ended|ending|ende|until|bis|fin|he|tot|til|till|hasta)" END) ||
        matches("*@(ending|endtime|periodend|intervalend)*", heading) ||
        matches_case("*[a-z]@(End|To)?([!a-z]*)", heading, 0);
    return speaks_of_end ? PJ_STARTS_OR_ENDS : PJ_STARTS;
}

int pj_heading_rank_as_start(const char *heading)
{
    if (matches("*@(publi|creat|updat|modif|issued|export|trade)*", heading))
        return -1;
    return names_start(heading);
}

/* Only "+1", "-05:30" or "+0530" may follow UTC, and no other number. */
static bool read_offset(const char *rest, char zone[PJ_ZONE_SIZE])
{
    const char *sign = rest + strspn(rest, " ");

    pj_format(zone, PJ_ZONE_SIZE, "UTC0");
    if (!strpbrk(rest, PJ_DIGITS))
        return true;
    if (!matches("[-+]*( )@(?([01])[0-9]?(:[0-5][0-9])|[01][0-9][0-5][0-9])*([!0-9])", sign))
        return false;

    /* TZ counts westwards. */
    const char *digits = sign + 1 + strspn(sign + 1, " ");
    int length = (int)strspn(digits, PJ_DIGITS ":");
    char west = *sign == '+' ? '-' : '+';

    if (strspn(digits, PJ_DIGITS) == 4)
        pj_format(zone, PJ_ZONE_SIZE, "UTC%c%.2s:%.2s", west, digits, digits + 2);
    else
        pj_format(zone, PJ_ZONE_SIZE, "UTC%c%.*s", west, length, digits);
    return true;
}

static bool find_place(const char *heading, char zone[PJ_ZONE_SIZE])
{
    for (const char *word = heading; *word; word += strspn(word, " ()[],")) {
        int length = (int)strcspn(word, " ()[],");

        pj_format(zone, PJ_ZONE_SIZE, "%.*s", length, word);
        if (matches_case(ZONE_PLACES "/*", zone, 0) && pj_zone_has_file(zone))
            return true;
        word += length;
    }
    *zone = '\0';
    return false;
}

bool pj_heading_zone(const char *heading, char zone[PJ_ZONE_SIZE])
{
    bool has_utc = matches("*UTC" END, heading) || HAS_WORD(heading, "GMT" END) ||
                   matches_case("*[a-z]GMT*", heading, 0);

    if (find_place(heading, zone))
        return true;
    if (matches("*@(CET/CEST|MEZ/MESZ)*", heading))
        return pj_format(zone, PJ_ZONE_SIZE, "CET-1CEST,M3.5.0,M10.5.0/3") == 0;
    if (matches_case("?(*[!A-Za-z])@(" ZONE_LETTERS "|" ZONE_PLACES "/*)?([!A-Za-z]*)", heading, 0))
        return false;
    if (!has_utc)
        return true;

    const char *utc = strcasestr(heading, "UTC") ?: strcasestr(heading, "GMT");
    if (read_offset(utc + strlen("UTC"), zone))
        return true;
    *zone = '\0';
    return false;
}

bool pj_heading_is_of_zones(const char *heading)
{
    return matches("*@(time?([ _-])zone|zeitzone|offset)*", heading) || HAS_WORD(heading, "tz" END);
}
