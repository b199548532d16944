/* SPDX-License-Identifier: MIT */
#include "bill/cells.h"

#include "base/array.h"

#include <string.h>

/* Characters that act on a terminal, cannot be seen, or turn the text around them backwards. Each
 * range is given in UTF-8, whose bytes sort as the characters do. */
static const struct {
    const char *first, *last;
} unsafe_ranges[] = {
    {"\x01", "\x1f"},     {"\x7f", "\x7f"},     {"\xc2\x80", "\xc2\x9f"},
    {"\u00ad", "\u00ad"}, {"\u061c", "\u061c"}, {"\u180e", "\u180e"},
    {"\u200b", "\u200f"}, {"\u2028", "\u202f"}, {"\u2060", "\u206f"},
    {"\ufeff", "\ufeff"}, {"\ufff9", "\ufffb"}, {"\U000e0000", "\U000e007f"},
};

size_t pj_unsafe_length(const char *text)
{
    for (size_t i = 0; i < PJ_LENGTH(unsafe_ranges); i++) {
        size_t length = strlen(unsafe_ranges[i].first);

        if (strncmp(text, unsafe_ranges[i].first, length) >= 0 &&
            strncmp(text, unsafe_ranges[i].last, length) <= 0)
            return strnlen(text, length);
    }
    return 0;
}

/* A spreadsheet runs a cell that begins with =, +, - or @ as a formula, even in quotes or after
 * spaces. An apostrophe in front prevents that. In some locales a spreadsheet splits rows at
 * semicolons, so what follows a semicolon is treated as the start of a cell too. */
void pj_print_cell(const char *text, FILE *stream)
{
    bool is_quoted = strpbrk(text, ",;\"") != NULL;
    bool is_at_start = true;
    size_t n_unsafe = 0; /* the bytes of an unsafe character that are still to be escaped */

    if (is_quoted)
        fputc('"', stream);
    for (const char *c = text; *c; c++) {
        if (is_at_start && strchr("=+-@", *c))
            fputc('\'', stream);
        if (*c == ';')
            is_at_start = true;
        else if (*c != ' ' && *c != '"')
            is_at_start = false;

        if (n_unsafe == 0)
            n_unsafe = pj_unsafe_length(c);
        if (n_unsafe > 0) {
            fprintf(stream, "\\x%02x", (unsigned char)*c);
            n_unsafe--;
        } else if (*c == '"') {
            fputs("\"\"", stream);
        } else {
            fputc(*c, stream);
        }
    }
    if (is_quoted)
        fputc('"', stream);
    fputc(',', stream);
}

void pj_print_metered_cells(const struct pj_figures *figures, FILE *stream)
{
    const struct pj_sum sums[] = {figures->joules, figures->cpu_seconds, figures->idle_joules,
                                  figures->estimated_joules};
    char text[PJ_SUM_SIZE];

    for (size_t i = 0; i < PJ_LENGTH(sums); i++)
        fprintf(stream, "%s,", pj_sum_format(sums[i], text));
    fputs(figures->lacks_floor ? "true," : "false,", stream);
    fputs(figures->assumes_floor ? "true," : "false,", stream);
    fputs(pj_sum_format(figures->requested_cpu_seconds, text), stream);
}
