/* SPDX-License-Identifier: MIT */
#include "endpoint/label_text.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* Our other labels of a workload, Prometheus's own, and those that it keeps for histograms. */
#define TAKEN_NAMES                                                                                \
    "workload,kind,namespace,pod,container,controller,domain,event,socket,cpu,stall,part,"         \
    "job,instance,le,quantile"

static bool is_free(const struct pj_group_labels *groups, const char *name)
{
    for (size_t i = 0; i < groups->count; i++) {
        if (strcmp(groups->names[i], name) == 0)
            return false;
    }
    return !pj_list_has(TAKEN_NAMES, name) && !isdigit(*name) && !pj_skip_prefix(name, "__");
}

/* "costCentre" becomes "cost_centre", as Prometheus's conventions ask. */
static void put_snake_case(char *end, const char *name)
{
    for (const char *c = name; *c; c++) {
        if (c > name && islower(c[-1]) && isupper(*c))
            *end++ = '_';
        *end++ = (char)tolower(*c);
    }
    *end = '\0';
}

void pj_group_labels_init(struct pj_group_labels *groups, const struct pj_groupings *groupings)
{
    for (groups->count = 0; groups->count < groupings->count; groups->count++) {
        const char *grouping = groupings->items[groups->count].name;
        char *name = groups->names[groups->count], *prefix_end = name;

        put_snake_case(name, grouping);
        while (!is_free(groups, name)) {
            prefix_end = stpcpy(prefix_end, "group_");
            put_snake_case(prefix_end, grouping);
        }
    }
}

/* The length of the printable character of UTF-8 beyond ASCII that starts here, or 0. The rows are
 * those of table 3-7 in the Unicode standard, less the C1 controls. */
static size_t measure_wide_character(const unsigned char *text)
{
    static const struct {
        unsigned char first_min, first_max, second_min, second_max, length;
    } forms[] = {
        {0xc2, 0xc2, 0xa0, 0xbf, 2}, {0xc3, 0xdf, 0x80, 0xbf, 2}, {0xe0, 0xe0, 0xa0, 0xbf, 3},
        {0xe1, 0xec, 0x80, 0xbf, 3}, {0xed, 0xed, 0x80, 0x9f, 3}, {0xee, 0xef, 0x80, 0xbf, 3},
        {0xf0, 0xf0, 0x90, 0xbf, 4}, {0xf1, 0xf3, 0x80, 0xbf, 4}, {0xf4, 0xf4, 0x80, 0x8f, 4},
    };

    for (size_t i = 0; i < PJ_LENGTH(forms); i++) {
        if (text[0] < forms[i].first_min || text[0] > forms[i].first_max)
            continue;
        if (text[1] < forms[i].second_min || text[1] > forms[i].second_max)
            return 0;

        size_t length = 2;
        while (length < forms[i].length && (text[length] & 0xc0) == 0x80)
            length++;
        return length == forms[i].length ? length : 0;
    }
    return 0;
}

/* Invalid UTF-8 would fail the whole scrape, and a control character could drive a terminal. So
 * those bytes read \xNN, as in the log. */
static char *put_escaped_byte(char *end, unsigned char byte)
{
    *end++ = '\\';
    if (byte == '\n')
        return stpcpy(end, "n");
    if (byte == '"' || byte == '\\') {
        *end++ = (char)byte;
        return end;
    }
    end = stpcpy(end, "\\x");
    *end++ = PJ_HEX_DIGITS[byte >> 4];
    *end++ = PJ_HEX_DIGITS[byte & 0xf];
    return end;
}

char *pj_put_label(char *end, const char *name, const char *value)
{
    const unsigned char *text = (const unsigned char *)(value ?: "");

    end = stpcpy(stpcpy(end, name), "=\"");
    for (size_t i = 0; text[i] && i < PJ_MAX_LABEL_BYTES;) {
        if (text[i] >= ' ' && text[i] <= '~' && text[i] != '"' && text[i] != '\\') {
            *end++ = (char)text[i++];
            continue;
        }

        size_t length = measure_wide_character(text + i);
        if (length > 0) {
            end = mempcpy(end, text + i, length);
            i += length;
        } else {
            end = put_escaped_byte(end, text[i++]);
        }
    }
    return stpcpy(end, "\",");
}

static char *put_workload(char *end, const struct pj_subject *subject,
                          const struct pj_group_labels *groups)
{
    const struct pj_labels *labels = subject->labels;

    end = pj_put_label(end, "workload", subject->name);
    end = pj_put_label(end, "kind", pj_kind_names[labels->kind]);
    end = pj_put_label(end, "namespace", labels->of[PJ_LABEL_NAMESPACE]);
    end = pj_put_label(end, "pod", labels->of[PJ_LABEL_POD]);
    end = pj_put_label(end, "container", labels->of[PJ_LABEL_NAME]);
    end = pj_put_label(end, "controller", labels->of[PJ_LABEL_CONTROLLER]);
    for (size_t i = 0; i < groups->count; i++) {
        const struct pj_subject *group = subject->grouped[i];

        end = pj_put_label(end, groups->names[i], group ? group->value : NULL);
    }
    return end;
}

/* `name` tells apart what has the same texts, such as a Compose project and a namespace. */
static char *put_pod_or_namespace(char *end, const struct pj_subject *subject)
{
    end = pj_put_label(end, "name", subject->name);
    end = pj_put_label(end, "namespace", subject->labels->of[PJ_LABEL_NAMESPACE]);
    if (subject->scope == PJ_SCOPE_POD)
        end = pj_put_label(end, "pod", subject->labels->of[PJ_LABEL_POD]);
    return end;
}

char *pj_put_subject_labels(char *end, const struct pj_subject *subject,
                            const struct pj_group_labels *groups)
{
    switch (subject->scope) {
    case PJ_SCOPE_WORKLOAD:
        return put_workload(end, subject, groups);
    case PJ_SCOPE_POD:
    case PJ_SCOPE_NAMESPACE:
        return put_pod_or_namespace(end, subject);
    case PJ_SCOPE_GROUPING:
        end = pj_put_label(end, "group", subject->grouping);
        return pj_put_label(end, "value", subject->value);
    case PJ_SCOPE_PROCESS:
        return pj_put_label(end, "process", subject->name);
    case PJ_SCOPE_SOCKET:
        return pj_put_label(end, "socket", subject->name);
    case PJ_SCOPE_ACCELERATOR:
        return pj_put_label(end, "accelerator", subject->name);
    case PJ_SCOPE_BALANCE:
        return pj_put_label(end, "place", subject->name);
    default:
        return stpcpy(end, "");
    }
}
