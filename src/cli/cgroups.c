/* SPDX-License-Identifier: MIT */
/* perfjoule cgroups: who would be counted, and why the others would not. */
#include "base/text.h"
#include "cli/command.h"
#include "inspect/inspect.h"
#include "output/print.h"

#include <string.h>
#include <sys/param.h>

#define MAX_COLUMN 60

static const char *name_of(const struct pj_subject *subject)
{
    return subject ? subject->name : NULL;
}

struct listing {
    const struct pj_groupings *groupings;
    json_t *cgroups;
};

static void add_labels(json_t *cgroup, const struct pj_groupings *groupings,
                       const struct pj_survey_entry *entry)
{
    const struct pj_labels *labels = entry->labels;
    json_t *groups = json_object();

    for (size_t i = 0; i < groupings->count; i++)
        json_object_set_new(groups, groupings->items[i].name,
                            json_pack("{ss ss? so}", "value", entry->values[i].name, "source",
                                      entry->values[i].source, "from",
                                      pj_json_text(entry->values[i].from)));
    json_object_set_new(cgroup, "groups", groups);
    json_object_set_new(cgroup, "controller", pj_json_text(labels->of[PJ_LABEL_CONTROLLER]));
    json_object_set_new(cgroup, "image", pj_json_text(labels->of[PJ_LABEL_IMAGE]));
    json_object_set_new(cgroup, "cpus_requested",
                        labels->request_millicpus > 0 ? json_real(labels->request_millicpus / 1e3)
                                                      : json_null());
}

static void keep(void *context, const struct pj_survey_entry *entry)
{
    const struct pj_subject *subject = entry->subjects[PJ_SCOPE_WORKLOAD];
    struct listing *listing = context;
    const char *kind = NULL;

    if (subject)
        kind =
            subject->labels->kind == PJ_KIND_PATH ? "path" : pj_kind_names[subject->labels->kind];

    json_t *cgroup = json_pack(
        "{so ss? ss? ss? ss? ss?}", "path", pj_json_text(*entry->path ? entry->path : "/"),
        "series", name_of(subject), "kind", kind, "pod", name_of(entry->subjects[PJ_SCOPE_POD]),
        "namespace", name_of(entry->subjects[PJ_SCOPE_NAMESPACE]), "reason", entry->reason);
    if (entry->labels && listing->groupings->count > 0)
        add_labels(cgroup, listing->groupings, entry);
    json_array_append_new(listing->cgroups, cgroup);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_values(const json_t *cgroup)
{
    const char *name;
    json_t *group;

    json_object_foreach(json_object_get(cgroup, "groups"), name, group) {
        const char *source = pj_json_member(group, "source"), *from = text_of(group, "from");
        char line[PJ_MESSAGE_SIZE];

        pj_format(line, sizeof line, "  %s = %s", name, text_of(group, "value"));
        if (from)
            pj_append(line, sizeof line, ", ", "by %s%s",
                      strcmp(source, "rule") == 0 ? "the GroupRule for " : "", from);
        if (pj_list_has("api,runtime", source))
            pj_append(line, sizeof line, " ", "from the %s",
                      strcmp(source, "api") == 0 ? "API server" : "runtime's files");
        pj_print_line(stdout, line);
    }
}

/* Prints the value of `key` and the path, for each cgroup that has that key. */
static void print_those_with(const json_t *cgroups, const char *key, const char *heading)
{
    size_t width = strlen(heading), i;
    const json_t *cgroup;

    json_array_foreach(cgroups, i, cgroup)
        width = MAX(width, MIN(json_string_length(json_object_get(cgroup, key)), MAX_COLUMN));

    printf("%s%-*s  PATH%s\n", pj_style(stdout, PJ_BOLD), (int)width, heading,
           pj_style(stdout, PJ_PLAIN));
    json_array_foreach(cgroups, i, cgroup) {
        const char *text = text_of(cgroup, key);

        if (text) {
            printf("%-*s  ", (int)width, text);
            pj_print_line(stdout, text_of(cgroup, "path"));
            print_values(cgroup);
        }
    }
}

static int run(struct pj_call *call)
{
    PJ_AUTO(json_decref) json_t *cgroups = json_array();
    struct pj_error error;

    if (pj_survey(&call->options, &call->log, keep,
                  &(struct listing){&call->options.groupings, cgroups}, &error) < 0) {
        pj_log(&call->log, PJ_ERROR, "%s", error.text);
        return 1;
    }
    if (call->json) {
        pj_print_json(stdout, json_pack("{sO}", "cgroups", cgroups));
        return 0;
    }

    print_those_with(cgroups, "series", "SERIES");
    putchar('\n');
    print_those_with(cgroups, "reason", "LEFT OUT BECAUSE");
    return 0;
}

const struct pj_command pj_cgroups_command = {
    .name = "cgroups",
    .operands = "",
    .summary = "List the workloads and their series names, and why other cgroups are left out",
    .examples = "  sudo perfjoule cgroups\n"
                "  perfjoule cgroups --depth 2\n"
                "  sudo perfjoule cgroups --group-by team --group-by controller\n"
                "  sudo perfjoule cgroups --cgroup '/^k8s_/' --json\n",
    .run = run,
};
