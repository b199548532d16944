/* SPDX-License-Identifier: MIT */
/* perfjoule export: merges a ledger into a fleet's directory. */
#include "ledger/export.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/json.h"
#include "cli/flags.h"
#include "output/print.h"

/* It prints nothing when all is well, since cron would mail that. */
static int run(struct pj_call *call)
{
    struct pj_export export = {0};
    struct pj_error error;
    char time[PJ_TIME_SIZE];

    if (!call->operands[0] || !call->operands[1])
        return pj_usage_error(call, "give a ledger, and the directory to export it to");

    const char *ledger = call->operands[0];
    if (pj_sql_check_build(&error) < 0 ||
        pj_export(&export, ledger, call->operands[1], &error) < 0) {
        pj_log(&call->log, PJ_ERROR, "cannot export %.200s: %.650s", ledger, error.text);
        return 1;
    }
    if (call->json)
        pj_print_json(stdout, json_pack("{so sI}", "file", pj_json_text(export.path),
                                        "entries_copied", (json_int_t) export.merge.n_copied));
    if (export.merge.n_conflicts == 0)
        return 0;

    pj_log(&call->log, PJ_ERROR,
           "%.200s and %.300s differ in %zu of their periods, the first from %s, and neither is "
           "the later, so one has been edited. Those periods stay as they were, and all else is "
           "exported. To keep an edit, raise the `revision` of its entries",
           ledger, export.path, export.merge.n_conflicts,
           pj_time_format(export.merge.conflict_ns / PJ_SECOND_NS, false, time));
    return 1;
}

const struct pj_command pj_export_command = {
    .name = "export",
    .operands = "LEDGER DIRECTORY",
    .summary = "Copy a ledger to a fleet's directory, and lose nothing that is there",
    .examples = "  sudo perfjoule export /var/lib/collectd/perfjoule.db /srv/ledgers\n",
    .max_operands = 2,
    .has_no_options = true,
    .run = run,
};
