/* SPDX-License-Identifier: MIT */
#include "track/workload.h"

#include "base/text.h"
#include "track/rules.h"

#include <stdlib.h>
#include <string.h>

#define SHORT_ID 12
#define SHORT_UUID 8

/* What the components so far mean for the next one. */
struct context {
    char user[24];                /* the uid whose slice this is */
    struct pj_workload enclosing; /* the service, user or helper that this is inside */
    char pod_id[PJ_ID_SIZE];
};

static void copy_span(char *buffer, size_t size, struct pj_span span)
{
    pj_format(buffer, size, "%.*s", span.length, span.length ? span.start : "");
}

/* Undoes systemd's \xNN. */
static void unescape(char *name)
{
    char *out = name;

    for (const char *in = name; *in; in++) {
        char hex[3] = "";

        if (in[0] == '\\' && in[1] == 'x' && strspn(in + 2, PJ_HEX_DIGITS) >= 2)
            memcpy(hex, in + 2, 2);

        long byte = strtol(hex, NULL, 16);
        *out++ = (char)(byte ? byte : *in);
        in += byte ? 3 : 0;
    }
    *out = '\0';
}

static void take_name(const struct pj_rule *rule, const struct pj_match *match,
                      struct pj_workload *out)
{
    pj_format(out->name, sizeof out->name, "%s%.*s", rule->name ?: "", match->name.length,
              match->name.start ?: "");
    copy_span(out->id, sizeof out->id, match->id.length ? match->id : match->name);
    unescape(out->name);

    if (match->index.length)
        pj_append(out->name, sizeof out->name, "_", "%.*s", match->index.length,
                  match->index.start);
    else if (!out->name[0])
        pj_format(out->name, sizeof out->name, "%.*s", SHORT_ID, out->id);
    else if (match->id.length && rule->registry == PJ_REGISTRY_NONE)
        pj_append(out->name, sizeof out->name, "_", "%.*s", SHORT_UUID, out->id);
}

static void note_context(const struct pj_rule *rule, const struct pj_match *match,
                         struct context *context)
{
    if (match->pod.length) {
        copy_span(context->pod_id, sizeof context->pod_id, match->pod);
        for (char *c = context->pod_id; (c = strchr(c, '_'));)
            *c = '-';
    }

    /* The outermost user wins, so that nobody can pass their work off as another's. */
    if (rule->kind == PJ_KIND_SLICE && match->name.length && !context->user[0])
        copy_span(context->user, sizeof context->user, match->name);
}

static void describe(const char *path, const char *end, struct context *context,
                     struct pj_workload *out)
{
    struct pj_match match;
    const struct pj_rule *rule = pj_rule_find(path, end, &match);
    enum pj_kind enclosing = context->enclosing.kind;
    bool had_user = context->user[0];

    *out = (struct pj_workload){.kind = PJ_KIND_PATH, .role = PJ_ROLE_PLAIN};
    if (rule) {
        out->kind = rule->kind;
        out->registry = rule->registry;
        take_name(rule, &match, out);
        note_context(rule, &match, context);
    }

    bool is_users = context->user[0] && (out->kind == PJ_KIND_PATH || out->kind == PJ_KIND_SERVICE);
    if ((out->kind == PJ_KIND_PATH && enclosing != PJ_KIND_PATH) ||
        (is_users && enclosing == PJ_KIND_USER)) {
        *out = context->enclosing;
        out->role = enclosing == PJ_KIND_HELPER ? PJ_ROLE_NONE : PJ_ROLE_PART;
    } else if (is_users) {
        *out = (struct pj_workload){.kind = PJ_KIND_USER, .role = PJ_ROLE_UNIT};
        pj_format(out->name, sizeof out->name, "%s", context->user);
    } else if (out->kind == PJ_KIND_SERVICE) {
        out->role = PJ_ROLE_UNIT;
    } else if (out->registry == PJ_REGISTRY_POD) {
        out->role = PJ_ROLE_POD;
        memcpy(out->pod_id, context->pod_id, sizeof out->pod_id);
    } else if (!had_user && context->user[0] && rule && pj_skip_prefix(rule->pattern, "user")) {
        out->role = PJ_ROLE_HOME;
    } else if (out->kind == PJ_KIND_SLICE || out->kind == PJ_KIND_HELPER) {
        out->role = PJ_ROLE_NONE;
    } else if (out->kind != PJ_KIND_PATH) {
        out->role = PJ_ROLE_SEALED;
        memcpy(out->pod_id, context->pod_id, sizeof out->pod_id);
    }

    if (out->role == PJ_ROLE_UNIT || out->kind == PJ_KIND_HELPER)
        context->enclosing = *out;
    out->path_length = (size_t)(end - path);
    memcpy(out->user, context->user, sizeof out->user);
}

void pj_workload_recognise(const char *path, size_t root_length, struct pj_workload *out)
{
    struct context context = {0};

    *out = (struct pj_workload){.kind = PJ_KIND_SLICE};
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        describe(path, end, &context, out);

        if ((size_t)(end - path) > root_length) {
            if (out->role == PJ_ROLE_SEALED)
                return;
        } else if (out->kind != PJ_KIND_SLICE) {
            context = (struct context){0};
        }
    }

    if (out->path_length <= root_length)
        *out = (struct pj_workload){.kind = PJ_KIND_SLICE, .path_length = root_length};
}

void pj_workload_describe(const char *path, size_t root_length, int depth, struct pj_workload *out)
{
    const char *end = path + root_length;

    if (depth < 0) {
        pj_workload_recognise(path, root_length, out);
        return;
    }

    for (; *end && depth > 0; depth--)
        end = strchrnul(end + 1, '/');
    *out = (struct pj_workload){
        .kind = PJ_KIND_PATH,
        .role = depth == 0 ? PJ_ROLE_SEALED : PJ_ROLE_NONE,
        .path_length = (size_t)(end - path),
    };
}

int pj_workload_labels(const struct pj_workload *workload, const char *below,
                       struct pj_labels *labels)
{
    bool is_pod = workload->role == PJ_ROLE_POD;
    const char *name = is_pod ? workload->pod_id : workload->name;

    labels->kind = is_pod ? PJ_KIND_KUBERNETES : workload->kind;
    if (workload->role == PJ_ROLE_HOME)
        labels->kind = PJ_KIND_USER;
    if (workload->kind == PJ_KIND_PATH)
        name = *below ? below + 1 : "root";

    /* Only Podman's pods have ids of 64 digits. */
    if (workload->kind != PJ_KIND_PATH && !is_pod && strlen(workload->pod_id) == PJ_ID_SIZE - 1 &&
        pj_format_new(&labels->of[PJ_LABEL_POD], "%.*s", SHORT_ID, workload->pod_id) < 0)
        return -ENOMEM;
    if (workload->user[0] && pj_format_new(&labels->of[PJ_LABEL_USER], "%s", workload->user) < 0)
        return -ENOMEM;
    return pj_format_new(&labels->of[PJ_LABEL_NAME], "%s", name)
               ?: pj_format_new(&labels->of[PJ_LABEL_PATH], "%s", below);
}
