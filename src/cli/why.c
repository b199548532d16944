/* SPDX-License-Identifier: MIT */
/* perfjoule why: what holds a workload back. */
#include "cli/search.h"
#include "output/evidence_text.h"
#include "output/print.h"

#define DEFAULT_INTERVAL_S 3

/* Short sweeps tell best who shared a CPU, and over how many CPUs a stall was spread. */
#define SWEEP_S 1

struct inquiry {
    struct pj_evidence evidence;
    int err;
};

static void add_sweep(void *context, const struct pj_accounting *accounting,
                      const struct pj_subject *subject, int sweep)
{
    struct inquiry *inquiry = context;

    if (inquiry->err == 0)
        inquiry->err = pj_evidence_add(&inquiry->evidence, accounting, subject);
}

static const char *explain_unknown(const struct pj_evidence *evidence)
{
    if (!evidence->has_contention)
        return "Record with --report-contention, or with ReportContention in the plugin";
    return "It may have ended by then, or have another workload inside it. Or the host lacks "
           "pressure files: those need cgroup v2, Linux 5.13, and on some kernels psi=1 at boot";
}

static int print_verdict(const struct pj_call *call, struct inquiry *inquiry)
{
    struct pj_evidence *evidence = &inquiry->evidence;

    if (inquiry->err < 0) {
        pj_log(&call->log, PJ_ERROR, "out of memory");
        return 1;
    }
    if (evidence->elapsed_s == 0) {
        pj_log(&call->log, PJ_ERROR, "it is not known for how long %s waited. %s", evidence->name,
               explain_unknown(evidence));
        return 1;
    }

    enum pj_hindrance verdict = pj_evidence_judge(evidence);
    if (call->json)
        pj_print_json(stdout, pj_evidence_json(evidence, verdict));
    else
        pj_evidence_print(evidence, verdict, stdout);
    return 0;
}

static int run(struct pj_call *call)
{
    struct inquiry inquiry = {0};

    call->options.report_contention = true;
    call->options.report_pressure = true;
    if (!pj_options_given(&call->options, "Metrics"))
        call->options.metrics = PJ_METRIC_BIT(PJ_N_METRICS) - 1;

    int status = pj_search(
        call, (struct pj_search_visitor){add_sweep, &inquiry, DEFAULT_INTERVAL_S, SWEEP_S});
    if (status == 0)
        status = print_verdict(call, &inquiry);
    pj_evidence_clear(&inquiry.evidence);
    return status;
}

const struct pj_command pj_why_command = {
    .name = "why",
    .operands = "NAME",
    .summary = "Say what holds a workload, a pod or a namespace back, and what to do",
    .examples = "  sudo perfjoule why container_web\n"
                "  perfjoule why container_web --from host.jsonl --at 2026-03-01T14:05\n",
    .max_operands = 1,
    .flags =
        {
            [PJ_FROM_FLAG] = {"from", "FILE", "a recording; else this host is watched now"},
            [PJ_SWEEP_FLAG] = {"sweep", "N", "its Nth sweep, and not all of them"},
            [PJ_AT_FLAG] = {"at", "TIME", "its sweep at this time"},
            [PJ_INTERVAL_FLAG] = {"interval", "SECONDS", "for how long this host is watched (3)"},
        },
    .run = run,
};
