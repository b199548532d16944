/* SPDX-License-Identifier: MIT */
#include "cli/bill_flags.h"

#include "base/text.h"
#include "cli/flags.h"

#include <fnmatch.h>
#include <string.h>

static const char *name_of(const struct pj_call *call, int flag)
{
    return call->command->flags[flag].name;
}

static bool refuse(const struct pj_call *call, int flag, const char *allowed)
{
    pj_usage_error(call, "--%s \"%s\" is not allowed: it takes %s", name_of(call, flag),
                   call->flags[flag], allowed);
    return false;
}

static bool is_repeatable(const struct pj_call *call, int flag)
{
    return fnmatch("@(map|share|only|*-where)", name_of(call, flag), FNM_EXTMATCH) == 0;
}

/* A flag holds for all ledgers, wherever it stands among them. */
static bool has_no_repeats(const struct pj_call *call)
{
    for (int flag = 0; name_of(call, flag); flag++) {
        const struct pj_strings *values = &call->repeats[flag];

        if (is_repeatable(call, flag))
            continue;
        for (size_t i = 1; i < values->count; i++) {
            if (strcmp(values->items[i], values->items[0]) == 0)
                continue;
            pj_usage_error(call,
                           "--%s is given twice, as \"%s\" and \"%s\". It holds for all the "
                           "ledgers, so give it once. --hosts gives each host its own terms",
                           name_of(call, flag), values->items[0], values->items[i]);
            return false;
        }
    }
    return true;
}

static const char *find_conflict(const struct pj_call *call)
{
    const char *const *flags = call->flags;

    if (!call->operands[0])
        return "give the ledgers to bill, such as /var/lib/collectd/perfjoule.db";
    if (flags[PJ_BILL_MONTH] && (flags[PJ_BILL_FROM] || flags[PJ_BILL_TO]))
        return "give --month, or --from and --to, but not both";
    if (call->json + !!flags[PJ_BILL_CSV] + !!flags[PJ_BILL_FOCUS] + !!flags[PJ_BILL_HTML] > 1)
        return "give only one of --csv, --json, --focus and --html";
    if (flags[PJ_BILL_FOCUS] && flags[PJ_BILL_AGAINST])
        return "FOCUS has no place for an earlier statement, so give --against with another format";
    return NULL;
}

static bool has_no_conflict(const struct pj_call *call)
{
    const char *conflict = find_conflict(call), *zone = getenv("TZ");

    if (conflict)
        pj_usage_error(call, "%s", conflict);
    else if (zone && !pj_zone_is_known(zone))
        pj_usage_error(
            call,
            "TZ is \"%s\", which is no time zone. Set it to one that tzdata has, such as "
            "UTC or Europe/Berlin",
            zone);
    else
        return has_no_repeats(call);
    return false;
}

static bool read_keys(const struct pj_call *call, struct pj_bill_keys *keys)
{
    PJ_AUTO_FREE char *list = strdup(call->flags[PJ_BILL_BY] ?: "workload");
    const char *allowed = "1 to 16 keys, such as team,day";
    struct pj_error error;
    char *rest = list;

    for (char *name; (name = strsep(&rest, ", "));) {
        if (!*name)
            continue;

        int key = pj_bill_keys_add(keys, name, &error);
        if (key < 0 || key >= PJ_MAX_BY_KEYS)
            return refuse(call, PJ_BILL_BY, allowed);
        keys->items[key].is_used = true;
    }
    keys->n_by = keys->count;
    if (keys->n_by == 0)
        return refuse(call, PJ_BILL_BY, allowed);

    /* The page shows each row's workloads. */
    return !call->flags[PJ_BILL_HTML] || pj_bill_keys_add(keys, "workload", &error) >= 0;
}

static bool read_conditions(const struct pj_call *call, int flag, struct pj_terms *terms,
                            struct pj_conditions *conditions)
{
    struct pj_error why;

    for (size_t i = 0; i < call->repeats[flag].count; i++) {
        const char *text = call->repeats[flag].items[i];

        if (flag == PJ_BILL_SHARE && strcasecmp(text, "other") == 0) {
            terms->shares_other = true;
        } else if (flag == PJ_BILL_SHARE && strcasecmp(text, "idle") == 0) {
            pj_usage_error(call, "to share the idle floor, give --idle usage or --idle requests");
            return false;
        } else if (pj_terms_add_condition(terms, conditions, text, &why) < 0) {
            pj_usage_error(call, "--%s \"%.200s\" is not allowed: %.500s", name_of(call, flag),
                           text, why.text);
            return false;
        }
    }
    return true;
}

static bool read_time(const struct pj_call *call, int flag, int64_t *seconds)
{
    if (!call->flags[flag] || pj_time_parse(call->flags[flag], seconds))
        return true;
    return refuse(call, flag, "a time such as 2026-03-01, 2026-03-01T14:00 or 2026-03-01T13:00Z");
}

static bool read_month(const struct pj_call *call, struct pj_terms *terms)
{
    struct pj_stamp stamp;
    struct tm date;

    if (!pj_stamp_parse(call->flags[PJ_BILL_MONTH], "%Y-%m", &stamp) || stamp.has_time ||
        stamp.has_zone)
        return refuse(call, PJ_BILL_MONTH, "a month such as 2026-03");

    terms->from_s = pj_stamp_resolve(&stamp, INT64_MIN);
    gmtime_r(&(time_t){(time_t)stamp.naive_s}, &date);
    date.tm_mon++;
    stamp.naive_s = timegm(&date);
    terms->to_s = pj_stamp_resolve(&stamp, INT64_MIN);
    return true;
}

static bool read_range(const struct pj_call *call, struct pj_terms *terms)
{
    if (call->flags[PJ_BILL_MONTH])
        return read_month(call, terms);
    if (!read_time(call, PJ_BILL_FROM, &terms->from_s) ||
        !read_time(call, PJ_BILL_TO, &terms->to_s))
        return false;
    if (terms->from_s >= terms->to_s)
        return refuse(call, PJ_BILL_TO, "a time after --from, and is not itself in the range");
    return true;
}

static bool read_idle_rule(const struct pj_call *call, enum pj_idle_rule *rule)
{
    for (*rule = 0; *rule < PJ_N_IDLE_RULES; ++*rule) {
        if (strcasecmp(call->flags[PJ_BILL_IDLE] ?: "separate", pj_idle_rule_names[*rule]) == 0)
            return true;
    }
    return refuse(call, PJ_BILL_IDLE, "separate, usage or requests");
}

/* 0.99 is probably meant as 99%, and would let nearly any bill pass. */
static bool read_min_coverage(const struct pj_call *call, double *percent)
{
    char text[32];

    if (!call->flags[PJ_BILL_MIN_COVERAGE])
        return true;

    pj_format(text, sizeof text, "%s", call->flags[PJ_BILL_MIN_COVERAGE]);
    pj_cut_suffix(text, "%");
    if (pj_parse_double(text, percent) == 0 && (*percent == 0 || (*percent > 1 && *percent <= 100)))
        return true;
    return refuse(call, PJ_BILL_MIN_COVERAGE, "a percentage above 1 and up to 100, such as 99.5");
}

static bool check_issuer(const struct pj_call *call)
{
    const char *issuer = call->flags[PJ_BILL_ISSUER];

    if (issuer && !issuer[strspn(issuer, PJ_SPACES)])
        return refuse(call, PJ_BILL_ISSUER, "the name of who bills");
    return true;
}

/* Returns the setting that a flag gives, or -1. */
static int find_setting(const char *name)
{
    name = pj_skip_prefix(name, "no-") ?: name;
    for (int i = 0; i < PJ_N_SETTINGS; i++) {
        if (strcmp(pj_setting_names[i], name) == 0)
            return i;
    }
    return -1;
}

/* Joins the values of a repeatable flag, with a line for each. Returns NULL without memory. */
static const char *join_lines(const struct pj_strings *values, struct pj_terms *terms)
{
    PJ_AUTO_FREE char *text = strdup(values->items[0]);

    for (size_t i = 1; text && i < values->count; i++) {
        if (pj_format_new(&text, "%s\n%s", text, values->items[i]) < 0)
            return NULL;
    }
    if (!text || pj_strings_add(&terms->texts, text) < 0)
        return NULL;
    return terms->texts.items[terms->texts.count - 1];
}

static bool read_setting(const struct pj_call *call, int flag, size_t setting,
                         struct pj_terms *terms)
{
    const char *name = pj_setting_names[setting];
    const char *text = call->flags[flag];

    if (terms->settings.texts[setting]) {
        pj_usage_error(call, "give only one of --%s and --no-%s", name, name);
        return false;
    }
    if (!call->command->flags[flag].value)
        text = pj_skip_prefix(name_of(call, flag), "no-") ? "no" : "yes";
    if (is_repeatable(call, flag))
        text = join_lines(&call->repeats[flag], terms);
    if (!text) {
        pj_usage_error(call, "out of memory");
        return false;
    }

    const char *allowed = pj_setting_check(setting, text);
    if (allowed) {
        pj_usage_error(call, "--%s \"%s\" is not allowed: it takes %s", name, text, allowed);
        return false;
    }
    terms->settings.texts[setting] = text;
    return true;
}

/* Without --hosts, a flag such as --price-unit would have nothing to apply to. */
static bool has_its_rate(const struct pj_call *call, int flag, size_t setting,
                         const struct pj_settings *settings)
{
    size_t rate = setting - setting % PJ_N_RATE_SETTINGS;

    if (setting >= PJ_DATE_ORDER || settings->texts[rate] || call->flags[PJ_BILL_HOSTS])
        return true;
    pj_usage_error(call, "--%s needs --%s", name_of(call, flag), pj_setting_names[rate]);
    return false;
}

/* Each rate's own flag comes before those that say how to read it. */
static bool read_settings(const struct pj_call *call, struct pj_terms *terms)
{
    for (int flag = 0; name_of(call, flag); flag++) {
        int setting = find_setting(name_of(call, flag));

        if (setting < 0 || !call->flags[flag])
            continue;
        if (!read_setting(call, flag, (size_t)setting, terms))
            return false;
        if (!has_its_rate(call, flag, (size_t)setting, &terms->settings))
            return false;
    }
    return true;
}

bool pj_bill_read_flags(const struct pj_call *call, struct pj_terms *terms)
{
    *terms = (struct pj_terms){
        .from_s = INT64_MIN,
        .to_s = INT64_MAX,
        .wants_details = call->flags[PJ_BILL_HTML] != NULL,
    };

    return has_no_conflict(call) && read_keys(call, &terms->keys) && read_range(call, terms) &&
           read_idle_rule(call, &terms->idle) && check_issuer(call) && read_settings(call, terms) &&
           read_conditions(call, PJ_BILL_SHARE, terms, &terms->shares) &&
           read_conditions(call, PJ_BILL_ONLY, terms, &terms->only) &&
           read_min_coverage(call, &terms->min_coverage_percent) &&
           pj_flag_count(call, PJ_BILL_WAIT, &terms->wait_s);
}
