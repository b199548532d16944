/* SPDX-License-Identifier: MIT */
#include "cli/view.h"

#include "base/text.h"
#include "cli/flags.h"
#include "output/print.h"
#include "schema/keys.h"

#include <string.h>

/* "--group label:team" is short for "--group-by label_team,label:team --group label_team". */
static void name_group(const struct pj_call *call, char name[PJ_NAME_SIZE])
{
    const char *group = call->flags[PJ_GROUP_FLAG] ?: "workload";

    if (pj_key_parse(group) == PJ_NO_KEY)
        pj_format(name, PJ_NAME_SIZE, "%s", group);
    else
        pj_name_make(name, PJ_GROUPING_NAME_SIZE - 1, group);
}

static int find_scope(const char *name)
{
    for (int scope = 0; scope < PJ_N_CGROUP_SCOPES; scope++) {
        if (strcasecmp(name, pj_scope_headings[scope]) == 0)
            return scope;
    }
    return -1;
}

bool pj_view_read(struct pj_call *call, struct pj_view *view)
{
    const char *sort = call->flags[PJ_SORT_FLAG] ?: "watts";
    const char *group = call->flags[PJ_GROUP_FLAG] ?: "";
    char name[PJ_NAME_SIZE];
    struct pj_error error;

    pj_format(view->filter, sizeof view->filter, "%s", call->flags[PJ_FILTER_FLAG] ?: "");
    while (view->sort < PJ_BY_NAME && strcasecmp(sort, pj_column_name(view->sort)) != 0)
        view->sort++;
    if (strcasecmp(sort, pj_column_name(view->sort)) != 0) {
        pj_usage_error(call, "--sort \"%s\" is not allowed: it takes %s", sort,
                       call->command->flags[PJ_SORT_FLAG].help);
        return false;
    }

    name_group(call, name);
    if (pj_key_parse(group) == PJ_NO_KEY || find_scope(group) >= 0 ||
        pj_groupings_find(&call->options.groupings, name) >= 0)
        return true;

    char *line[] = {name, (char *)group};
    if (pj_options_set(&call->options, "GroupBy", &(struct pj_strings){line, 2, 2}, &error) < 0) {
        pj_usage_error(call, "--group: %s", error.text);
        return false;
    }
    return true;
}

bool pj_view_choose(const struct pj_call *call, const struct pj_groupings *groupings,
                    struct pj_view *view)
{
    char name[PJ_NAME_SIZE];

    name_group(call, name);

    int grouping = call->flags[PJ_GROUP_FLAG] ? pj_groupings_find(groupings, name) : -1,
        scope = find_scope(name);
    char names[PJ_MESSAGE_SIZE / 2] = "workload, pod, namespace";

    view->groupings = groupings;
    view->grouping = (size_t)grouping;
    view->scope = grouping >= 0 ? PJ_SCOPE_GROUPING : (enum pj_scope)scope;
    if (grouping >= 0 || scope >= 0)
        return true;

    for (size_t i = 0; i < groupings->count; i++)
        pj_append(names, sizeof names, ", ", "%s", groupings->items[i].name);
    pj_usage_error(
        call,
        "--group \"%s\" is not allowed: it takes %s, or a key such as controller or label:%s. "
        "--group-by defines other groups",
        name, names, name);
    return false;
}

void pj_view_print(const struct pj_call *call, const struct pj_view *view,
                   const struct pj_table *table)
{
    if (call->json)
        pj_print_json(stdout, pj_table_json(table));
    else
        pj_table_print(table, view, stdout);
}
