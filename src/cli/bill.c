/* SPDX-License-Identifier: MIT */
/* perfjoule bill: a statement from ledgers. */
#include "bill/bill.h"
#include "bill/against.h"
#include "bill/formats.h"
#include "bill/remarks.h"
#include "cli/bill_flags.h"
#include "cli/flags.h"

static void log_warnings(const struct pj_call *call, const struct pj_statement *statement)
{
    for (size_t i = 0; i < statement->warnings.texts.count; i++)
        pj_log(&call->log, PJ_WARNING, "%s", statement->warnings.texts.items[i]);
}

/* What a format has no place for goes to standard error. So do the page's warnings, since whoever
 * makes it may mail it unread. */
static void log_remarks(const struct pj_call *call, const struct pj_statement *statement)
{
    fflush(stdout);
    if (call->flags[PJ_BILL_FOCUS] && !statement->tariffs.currency[0])
        pj_log(&call->log, PJ_WARNING,
               "BillingCurrency is XXX, which stands for none. Give --currency");
    if (call->flags[PJ_BILL_CSV] || call->flags[PJ_BILL_FOCUS]) {
        pj_remark_on_rates(statement, &call->log);
        pj_remark_on_metering(statement, &call->log);
    }
    log_warnings(call, statement);
}

static int print(const struct pj_call *call, const struct pj_statement *statement,
                 struct pj_error *error)
{
    const char *issuer = call->flags[PJ_BILL_ISSUER];
    int err = 0;

    if (call->json) {
        err = pj_statement_print_json(statement, stdout);
    } else if (call->flags[PJ_BILL_HTML]) {
        err = pj_statement_print_html(statement, issuer, stdout);
    } else if (call->flags[PJ_BILL_CSV]) {
        pj_statement_print_csv(statement, stdout);
    } else if (call->flags[PJ_BILL_FOCUS]) {
        pj_statement_print_focus(statement, issuer ?: "perfjoule", stdout);
    } else {
        pj_statement_print_table(statement, stdout);
        return 0;
    }
    if (err < 0)
        return PJ_NO_MEMORY(error);

    log_remarks(call, statement);
    return 0;
}

static int run(struct pj_call *call)
{
    __attribute__((cleanup(pj_terms_clear))) struct pj_terms terms = {0};
    __attribute__((cleanup(pj_statement_clear))) struct pj_statement statement = {0};
    const char *const *flags = call->flags;
    struct pj_error error;

    if (!pj_bill_read_flags(call, &terms))
        return PJ_EXIT_USAGE;

    int err =
        pj_terms_read_files(&terms, flags[PJ_BILL_HOSTS], &call->repeats[PJ_BILL_MAP], &error);
    if (err == 0)
        err = pj_statement_open(&statement, &terms, &error);
    if (err == 0 && flags[PJ_BILL_FOCUS] && !pj_statement_has(&statement, PJ_COST))
        return pj_usage_error(call, "--focus is about cost, so it needs --price");

    if (err == 0)
        err = pj_bill(call->operands, &statement, &call->log, &error);
    if (err == 0 && flags[PJ_BILL_AGAINST])
        err = pj_set_against(&statement, flags[PJ_BILL_AGAINST], &error);
    if (err == 0)
        err = print(call, &statement, &error);

    if (err == -ENOKEY)
        return pj_usage_error(call, "%s", error.text);
    if (err < 0) {
        log_warnings(call, &statement);
        pj_log(&call->log, PJ_ERROR, "%s", error.text);
        return 1;
    }
    return 0;
}

/* clang-format off */
#define RATE_FLAGS(name, what, units)                                                              \
    {name, "FILE", what ": a number, or CSV with times and values"},                               \
    {name "-unit", "UNIT", units},                                                                 \
    {name "-column", "COLUMN", "its number, or a part of its heading"},                            \
    {name "-where", "COLUMN=VALUE", "use only those rows; repeatable"},                            \
    {name "-zone", "ZONE", "of the file's times, if they name none"},                              \
    {name "-ends", NULL, "the file's times are the ends of intervals"},                            \
    {"no-" name "-ends", NULL, "they are the starts"},                                             \
    {name "-step", "MINUTES", "each date's rows follow at this step from midnight"}
/* clang-format on */

const struct pj_command pj_bill_command = {
    .name = "bill",
    .operands = "LEDGER|DIRECTORY...",
    .summary = "Turn the ledgers of one host or of a fleet into a statement",
    .examples =
        "  sudo perfjoule bill /var/lib/collectd/perfjoule.db\n"
        "  perfjoule bill --by team --month 2026-03 --price 0.25 --idle requests /srv/ledgers\n"
        "  perfjoule bill --by team --hosts hosts.csv --only team=web --html /srv/ledgers\n"
        "  perfjoule bill --by team,day --price prices.csv --focus --currency EUR /srv/ledgers\n",
    .max_operands = INT_MAX,
    .has_no_options = true,
    .flags =
        {
            [PJ_BILL_BY] = {"by", "KEY,...",
                            "groups, built-in keys, host, month, day and hour (workload)"},
            [PJ_BILL_MONTH] = {"month", "MONTH", "such as 2026-03, in local time"},
            [PJ_BILL_FROM] = {"from", "TIME", "the start of the range"},
            [PJ_BILL_TO] = {"to", "TIME", "its end, which is not in it"},
            [PJ_BILL_IDLE] = {"idle", "RULE", "separate, usage or requests"},
            [PJ_BILL_MAP] = {"map", "FILE", "CSV that corrects or adds keys; repeatable"},
            [PJ_BILL_HOSTS] = {"hosts", "FILE", "CSV with each host's rates and keys"},
            [PJ_BILL_SHARE] = {"share", "KEY=VALUE|other",
                               "spread that cost over the other rows; repeatable"},
            [PJ_BILL_ONLY] = {"only", "KEY=VALUE", "print only those rows; repeatable"},
            [PJ_BILL_AGAINST] = {"against", "FILE", "compare with an earlier --json statement"},
            [PJ_BILL_MIN_COVERAGE] = {"min-coverage", "PERCENT",
                                      "fail if less of the range was metered"},
            [PJ_BILL_WAIT] = {"wait", "SECONDS", "at most so long, for the ledgers to catch up"},
            [PJ_BILL_CSV] = {"csv", NULL, "print CSV"},
            [PJ_BILL_FOCUS] = {"focus", NULL, "print FOCUS 1.2"},
            [PJ_BILL_HTML] = {"html", NULL, "print a page that can be mailed"},
            [PJ_BILL_ISSUER] = {"issuer", "NAME", "for FOCUS and the page, who bills"},
            {"pue", "X", "multiplies kWh, and so cost and carbon"},
            {"currency", "CODE", "of the price, such as EUR"},
            RATE_FLAGS("price", "the price of a kWh", PJ_PRICE_UNITS),
            RATE_FLAGS("carbon", "grams of CO2 for a kWh", PJ_CARBON_UNITS),
            RATE_FLAGS("market-carbon", "the same, by contract", PJ_CARBON_UNITS),
            {"date-order", "ORDER", "dmy or mdy"},
            {"decimal", "MARK", "the files' decimal mark"},
            {"hold", NULL, "where a file has no value, use the nearest earlier one"},
        },
    .run = run,
};
