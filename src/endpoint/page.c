/* SPDX-License-Identifier: MIT */
#include "endpoint/page.h"

#include "base/text.h"
#include "pj_config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MILLION UINT64_C(1000000)

static const char preamble[] =
    "# A counter is 0 in the first scrape that has it. The next scrape has its total.\n"
    "# HELP perfjoule_build_info The version of perfjoule.\n"
    "# TYPE perfjoule_build_info gauge\n"
    "perfjoule_build_info{version=\"" PACKAGE_VERSION "\"} 1\n";

struct pj_page *pj_page_new(uint64_t time_ns, size_t n_lines, size_t labels_size)
{
    struct pj_page *page = malloc(sizeof *page + n_lines * sizeof *page->lines + labels_size);
    if (!page)
        return NULL;

    atomic_init(&page->refs, 1);
    page->time_ns = time_ns;
    page->labels = (char *)&page->lines[n_lines];
    page->count = n_lines;
    return page;
}

struct pj_page *pj_page_ref(struct pj_page *page)
{
    atomic_fetch_add(&page->refs, 1);
    return page;
}

void pj_page_unref(struct pj_page *page)
{
    if (page && atomic_fetch_sub(&page->refs, 1) == 1)
        free(page);
}

/* With up to six decimals. printf() would take most of a scrape's time, and obeys the locale. */
static char *put_number(char *end, double number)
{
    if (number >= 0x1p64)
        return end + sprintf(end, "%.0f", number);

    uint64_t whole = (uint64_t)number;
    uint64_t millionths = (uint64_t)((number - (double)whole) * 1e6 + 0.5);

    end = pj_put_u64(end, whole + millionths / MILLION);
    if (millionths % MILLION == 0)
        return end;

    /* The leading 1 keeps the zeros after it, and then gives its place to the point. */
    char *point = end;
    end = pj_put_u64(end, MILLION + millionths);
    *point = '.';
    return end;
}

static char *put_heading(char *end, const struct pj_column *column)
{
    const char *type = column->measure->kind == PJ_GAUGE ? "gauge" : "counter";

    return end + sprintf(end, "# HELP %s %s\n# TYPE %s %s\n", column->name, column->measure->help,
                         column->name, type);
}

static char *put_line(char *end, const struct pj_page_reader *reader, const struct pj_line *line)
{
    const struct pj_column *column = line->cell.column;
    bool is_new = line->cell.first_ns > reader->seen.latest_ns;
    double number = line->cell.number / pj_measure_divisor(column->measure);

    end = mempcpy(end, column->name, column->name_length);
    if (line->labels_length + column->labels_length > 0) {
        *end++ = '{';
        end = mempcpy(end, reader->page->labels + line->labels_start, line->labels_length);
        end = mempcpy(end, column->labels, column->labels_length);
        end[-1] = '}'; /* in place of the last comma */
    }
    *end++ = ' ';
    end = put_number(end, is_new && column->measure->kind != PJ_GAUGE ? 0 : number);
    *end++ = '\n';
    return end;
}

/* An ended counter is in two more scrapes, because the first of them may have shown it as new. */
static bool is_shown(const struct pj_page_reader *reader, const struct pj_cell *cell)
{
    return cell->last_ns >= reader->page->time_ns || cell->last_ns > reader->seen.earlier_ns;
}

static void make_text(struct pj_page_reader *reader)
{
    const struct pj_page *page = reader->page;
    char *end = reader->text;

    for (; reader->next < page->count && end < reader->text + PJ_MAX_LINE_SIZE; reader->next++) {
        const struct pj_line *line = &page->lines[reader->next];
        const struct pj_column *column = line->cell.column;

        if (!is_shown(reader, &line->cell))
            continue;
        if (!reader->previous || reader->previous->family != column->family)
            end = put_heading(end, column);
        end = put_line(end, reader, line);
        reader->previous = column;
    }
    reader->start = 0;
    reader->end = (size_t)(end - reader->text);
}

void pj_page_begin(struct pj_page_reader *reader, const struct pj_page *page, struct pj_seen seen)
{
    reader->page = page;
    reader->seen = seen;
    reader->next = reader->start = 0;
    reader->previous = NULL;
    reader->end = (size_t)(stpcpy(reader->text, preamble) - reader->text);
}

size_t pj_page_read(struct pj_page_reader *reader, char *buffer, size_t size)
{
    if (reader->start == reader->end)
        make_text(reader);

    size_t length = MIN(size, reader->end - reader->start);
    memcpy(buffer, reader->text + reader->start, length);
    reader->start += length;
    return length;
}
