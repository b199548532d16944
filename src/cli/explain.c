/* SPDX-License-Identifier: MIT */
/* perfjoule explain: why a workload got its watts. */
#include "cli/search.h"
#include "output/explanation.h"
#include "output/explanation_text.h"
#include "output/print.h"

struct choice {
    json_t *explanation;
    bool ran; /* in the sweep that is explained */
};

/* Unless one sweep is asked for, the last in which the workload ran is explained. */
static void consider(void *context, const struct pj_accounting *accounting,
                     const struct pj_subject *subject, int sweep)
{
    const struct pj_allocation *allocation = pj_accounting_allocation(accounting);
    bool ran = pj_explanation_has_work(allocation, subject);
    struct choice *choice = context;

    if (!ran && choice->ran)
        return;

    json_decref(choice->explanation);
    choice->explanation =
        pj_explanation_json(allocation, pj_accounting_report(accounting), subject);
    choice->ran = ran;
    if (sweep > 0)
        json_object_set_new(choice->explanation, "sweep", json_integer(sweep));
}

static int run(struct pj_call *call)
{
    struct choice choice = {0};

    int status = pj_search(call, (struct pj_search_visitor){consider, &choice, .interval_s = 1});
    PJ_AUTO(json_decref) json_t *explanation = choice.explanation;
    if (status != 0)
        return status;
    if (!explanation) {
        pj_log(&call->log, PJ_ERROR, "out of memory");
        return 1;
    }

    if (call->json)
        pj_print_json(stdout, PJ_TAKE(explanation));
    else
        pj_explanation_print(explanation, stdout);
    return 0;
}

const struct pj_command pj_explain_command = {
    .name = "explain",
    .operands = "NAME",
    .summary = "Show the arithmetic behind the watts of a workload, a pod or a namespace",
    .examples =
        "  sudo perfjoule explain container_web --state-file /var/lib/collectd/perfjoule.state\n"
        "  perfjoule explain container_web --from host.jsonl\n"
        "  perfjoule explain shop --from host.jsonl --at 2026-03-01T14:05\n",
    .max_operands = 1,
    .flags =
        {
            [PJ_FROM_FLAG] = {"from", "FILE", "a recording; else one sweep is taken now"},
            [PJ_SWEEP_FLAG] = {"sweep", "N", "its Nth sweep, and not the last in which NAME ran"},
            [PJ_AT_FLAG] = {"at", "TIME", "its sweep at this time"},
            [PJ_INTERVAL_FLAG] = {"interval", "SECONDS",
                                  "the length of the sweep that is taken now (1)"},
        },
    .run = run,
};
