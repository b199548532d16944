/* SPDX-License-Identifier: MIT */
#include "inspect/finding.h"

#include "base/text.h"
#include "ledger/schema.h"

#include <libgen.h>

/* It only reads: the daemon may be running. */
static int check_ledger(const char *path, struct pj_error *error)
{
    char directory[PATH_MAX];

    pj_format(directory, sizeof directory, "%s", path);
    if (access(dirname(directory), W_OK) < 0)
        return PJ_FAIL(error, -EIO,
                       "its directory cannot be written to (%s). Make it, or grant access there",
                       pj_strerror(-errno));

    PJ_AUTO_FREE char *absolute = realpath(path, NULL);
    PJ_AUTO(pj_sql_close) struct pj_sql *sql = absolute ? pj_sql_open(absolute, false) : NULL;
    int err = sql ? pj_ledger_check_version(sql, error) : 0;
    return err == -ENODATA ? 0 : err;
}

void pj_tell_ledger(const struct pj_monitor *monitor, const struct pj_reporter *reporter)
{
    const struct pj_options *options = monitor->machine.options;
    struct pj_error error;

    if (!options->ledger || !*options->ledger)
        return;
    if (reporter->is_check &&
        (pj_sql_check_build(&error) ?: check_ledger(options->ledger, &error)) < 0)
        pj_say(reporter, "ledger", PJ_PROBLEM, "%s cannot be the ledger: %.600s", options->ledger,
               error.text);
    else
        pj_say(reporter, "ledger", PJ_NEWS,
               "the daemon keeps its ledger in %s, in periods of %d s for %d days", options->ledger,
               options->ledger_period_s, options->ledger_days);
}
