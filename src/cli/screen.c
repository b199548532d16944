/* SPDX-License-Identifier: MIT */
#include "cli/screen.h"

#include "base/text.h"

#include <curses.h>
#include <string.h>
#include <sys/param.h>

#define ESCAPE 27
#define DELETE 127

/* In the order of enum pj_column. */
static const char sort_keys[] = "cixmwdreahzpbfostvun";

bool pj_screen_open(struct pj_screen *screen)
{
    screen->terminal = newterm(NULL, stdout, stdin);
    if (!screen->terminal)
        return false;

    cbreak();
    noecho();
    curs_set(0);
    set_escdelay(50);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    return true;
}

void pj_screen_close(struct pj_screen *screen)
{
    if (!screen->terminal)
        return;
    endwin();
    delscreen(screen->terminal);
    screen->terminal = NULL;
}

static void edit_filter(struct pj_screen *screen, struct pj_view *view, int key)
{
    size_t length = strlen(view->filter);

    if (key == ESCAPE)
        view->filter[0] = '\0';
    if (key == ESCAPE || key == '\n' || key == KEY_ENTER)
        screen->typing = false;
    else if ((key == KEY_BACKSPACE || key == DELETE || key == '\b') && length > 0)
        view->filter[length - 1] = '\0';
    else if (key > ' ' && key < DELETE)
        pj_append(view->filter, sizeof view->filter, "", "%c", key);
    screen->first_row = 0;
}

static void show_next_group(struct pj_view *view)
{
    view->grouping = view->scope == PJ_SCOPE_GROUPING ? view->grouping + 1 : 0;
    if (view->scope < PJ_SCOPE_NAMESPACE)
        view->scope++;
    else if (view->grouping < view->groupings->count)
        view->scope = PJ_SCOPE_GROUPING;
    else
        view->scope = PJ_SCOPE_WORKLOAD;
}

static void take_key(struct pj_screen *screen, struct pj_view *view, int key)
{
    const char *sort = key > 0 && key < DELETE ? strchr(sort_keys, key) : NULL;
    size_t page = (size_t)MAX(LINES / 2, 1);

    if (sort)
        view->sort = (enum pj_column)(sort - sort_keys);
    else if (key == 'g')
        show_next_group(view);
    else if (key == '/')
        screen->typing = true;
    else if (key == ESCAPE)
        view->filter[0] = '\0';
    else if (key == KEY_DOWN || key == KEY_NPAGE)
        screen->first_row += key == KEY_DOWN ? 1 : page;
    else if (key == KEY_UP || key == KEY_PPAGE)
        screen->first_row -= MIN(screen->first_row, key == KEY_UP ? 1 : page);
}

bool pj_screen_take_keys(struct pj_screen *screen, struct pj_view *view)
{
    for (int key; (key = getch()) != ERR;) {
        if (screen->typing)
            edit_filter(screen, view, key);
        else if (key == 'q')
            return false;
        else
            take_key(screen, view, key);
    }
    return true;
}

static void put_line(int y, const char *text, attr_t look)
{
    mvaddnstr(y, 0, text, COLS);
    mvchgat(y, 0, -1, look, 0, NULL);
}

static void describe_keys(const struct pj_screen *screen, const struct pj_table *table,
                          const struct pj_view *view, char line[PJ_LINE_SIZE])
{
    if (screen->typing) {
        pj_format(line, PJ_LINE_SIZE, "Filter: %s_", view->filter);
        return;
    }

    pj_format(line, PJ_LINE_SIZE,
              "q quit  g group  / filter%s%s  sort:", view->filter[0] ? "=" : "", view->filter);
    for (enum pj_column column = 0; column <= PJ_BY_NAME; column++) {
        if (column == PJ_BY_NAME || table->has[column])
            pj_append(line, PJ_LINE_SIZE, " ", column == view->sort ? "[%c %s]" : " %c %s",
                      sort_keys[column], pj_column_name(column));
    }
}

void pj_screen_draw(struct pj_screen *screen, const struct pj_table *table,
                    const struct pj_view *view)
{
    int y = 0, bottom = LINES - 1;
    char line[PJ_LINE_SIZE];

    erase();
    for (size_t i = 0; i < table->n_summaries && y < LINES / 3; i++) {
        pj_table_summary_line(table, i, line);
        put_line(y++, line, A_NORMAL);
    }
    if (screen->problem[0])
        put_line(y++, screen->problem, A_BOLD);

    pj_table_heading(table, view, line);
    put_line(y++, line, A_REVERSE);

    size_t room = (size_t)MAX(bottom - y, 0);
    screen->first_row = MIN(screen->first_row, table->n_rows > room ? table->n_rows - room : 0);
    for (size_t i = screen->first_row; i < table->n_rows && y < bottom; i++) {
        pj_table_row_line(table, i, line);
        put_line(y++, line, A_NORMAL);
    }

    describe_keys(screen, table, view, line);
    put_line(bottom, line, A_DIM);
    refresh();
}
