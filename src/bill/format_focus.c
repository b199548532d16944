/* SPDX-License-Identifier: MIT */
#include "bill/formats.h"

#include "base/json.h"
#include "bill/cells.h"
#include "config/grouping.h"
#include "schema/keys.h"

#include <string.h>

#define NO_CURRENCY "XXX" /* ISO 4217's code for "no currency" */
#define TAG_PREFIX "perfjoule/"
#define RESOURCE_SIZE 4096

/* FOCUS 1.2's 21 mandatory columns, the others that apply, and our own. */
static const char headings[] =
    "BillingAccountId,BillingAccountName,InvoiceIssuerName,ProviderName,PublisherName,"
    "BillingCurrency,BillingPeriodStart,BillingPeriodEnd,ChargePeriodStart,ChargePeriodEnd,"
    "ChargeCategory,ChargeClass,ChargeFrequency,InvoiceId,"
    "ServiceCategory,ServiceSubcategory,ServiceName,ChargeDescription,"
    "BilledCost,ContractedCost,EffectiveCost,ListCost,"
    "PricingQuantity,PricingUnit,ConsumedQuantity,ConsumedUnit,"
    "ResourceId,ResourceName,ResourceType,Tags,x_Line,";

static const struct {
    enum pj_bill_figure figure;
    const char *heading;
} last_columns[] = {
    {PJ_ENERGY_COST, "x_EnergyCost"},        {PJ_HOST_COST, "x_HostCost"},
    {PJ_SHARED_COST, "x_SharedCost"},        {PJ_MARKET_CO2_KG, "x_MarketCo2Kg"},
    {PJ_EMBODIED_CO2_KG, "x_EmbodiedCo2Kg"},
};

/* Returns NULL for a key of time, which has columns of its own, and for an unassigned value: FOCUS
 * wants null for what is not known, and no placeholder. */
static const char *value_of(const struct pj_line *line, size_t key)
{
    const char *value = line->party->values[key];

    if (!value || strcmp(value, PJ_UNASSIGNED) == 0)
        return NULL;
    return value;
}

/* By team and host, the id is "web/node1", the name "team web, host node1", and the type
 * "team/host". A value that is not known leaves its place in the id empty. */
static void print_resource(const struct pj_statement *statement, const struct pj_line *line,
                           FILE *stream)
{
    const struct pj_bill_keys *keys = &statement->terms->keys;
    char id[RESOURCE_SIZE] = "", name[RESOURCE_SIZE] = "", type[RESOURCE_SIZE] = "";

    for (size_t key = 0; key < keys->n_by; key++) {
        const char *value = value_of(line, key);

        if (keys->items[key].is_of_time)
            continue;

        bool is_first = !type[0];
        if (!is_first)
            pj_append(id, sizeof id, "", "/");
        pj_append(type, sizeof type, "/", "%s", keys->items[key].name);
        if (value) {
            pj_append(id, sizeof id, "", "%s", value);
            pj_append(name, sizeof name, ", ", "%s %s", keys->items[key].name, value);
        }
    }

    /* Idle, other and a line with no known value name no resource. */
    if (line->party->kind != PJ_LINE_WORKLOADS || !name[0]) {
        fputs(",,,", stream);
        return;
    }
    pj_print_cell(id, stream);
    pj_print_cell(name, stream);
    pj_print_cell(type, stream);
}

/* Groups are the user's own tags. The other keys are ours, and so get a prefix. */
static json_t *make_tags(const struct pj_statement *statement, const struct pj_line *line)
{
    const struct pj_bill_keys *keys = &statement->terms->keys;
    json_t *tags = json_object();
    char name[RESOURCE_SIZE];

    for (size_t key = 0; key < keys->n_by; key++) {
        const char *value = value_of(line, key);
        const char *text = keys->items[key].name;
        bool is_ours = strcmp(text, "host") == 0 || pj_key_parse(text) < PJ_N_BUILT_IN_KEYS;

        pj_format(name, sizeof name, "%s%s", is_ours ? TAG_PREFIX : "", text);
        if (value)
            json_object_set_new(tags, name, pj_json_text(value));
    }
    return tags;
}

static void print_tags(const struct pj_statement *statement, const struct pj_line *line,
                       FILE *stream)
{
    PJ_AUTO(json_decref) json_t *tags = make_tags(statement, line);
    PJ_AUTO_FREE char *text = json_dumps(tags, JSON_COMPACT | JSON_ENSURE_ASCII);

    if (!text || json_object_size(tags) == 0) {
        fputc(',', stream);
        return;
    }

    /* In JSON, a semicolon can be hidden from a spreadsheet without changing the value. */
    fputc('"', stream);
    for (const char *c = text; *c; c++) {
        if (*c == '"')
            fputs("\"\"", stream);
        else if (*c == ';')
            fputs("\\u003b", stream);
        else
            fputc(*c, stream);
    }
    fputs("\",", stream);
}

static void print_period(struct pj_span period, FILE *stream)
{
    char time[PJ_TIME_SIZE];

    pj_print_cell(pj_time_format(period.begin_ns / PJ_SECOND_NS, true, time), stream);
    pj_print_cell(pj_time_format(period.end_ns / PJ_SECOND_NS, true, time), stream);
}

/* A whole number gets ".0", so that a program that infers types does not take it for an integer. */
static void print_decimal(long double number, const char *after, FILE *stream)
{
    char text[64];

    pj_format(text, sizeof text, "%.15LG", number);
    fprintf(stream, "%s%s%s", text, strpbrk(text, ".E") ? "" : ".0", after);
}

static void print_charge(const struct pj_statement *statement, const struct pj_line *line,
                         const char *issuer, FILE *stream)
{
    const char *currency = statement->tariffs.currency;
    const struct pj_figures *figures = &line->figures;
    const char *kind = pj_line_kind_names[line->party->kind];
    struct pj_span billed = {statement->coverage.from_s * PJ_SECOND_NS,
                             statement->coverage.to_s * PJ_SECOND_NS};

    /* The account's id and name, the invoice's issuer, the provider and the publisher. */
    for (int i = 0; i < 5; i++)
        pj_print_cell(issuer, stream);
    pj_print_cell(*currency ? currency : NO_CURRENCY, stream);
    print_period(billed, stream);
    print_period(pj_span_overlap(line->time, billed), stream);
    fprintf(stream, "Usage,,Usage-Based,,Compute,Other (Compute),Electricity,Energy: %s,", kind);

    /* There are no discounts, so the billed, contracted, effective and list costs are equal. */
    for (int i = 0; i < 4; i++)
        print_decimal(pj_figure(figures, PJ_COST), ",", stream);

    /* The priced quantity and the consumed quantity, each with its unit. */
    for (int i = 0; i < 2; i++)
        print_decimal(pj_figure(figures, PJ_KWH), ",kWh,", stream);

    print_resource(statement, line, stream);
    print_tags(statement, line, stream);
    fprintf(stream, "%s,", kind);
    if (pj_statement_has(statement, PJ_CO2_KG))
        print_decimal(pj_figure(figures, PJ_CO2_KG), ",", stream);
    pj_print_metered_cells(figures, stream);

    for (size_t i = 0; i < PJ_LENGTH(last_columns); i++) {
        if (!pj_statement_has(statement, last_columns[i].figure))
            continue;
        fputc(',', stream);
        print_decimal(pj_figure(figures, last_columns[i].figure), "", stream);
    }
    fputc('\n', stream);
}

void pj_statement_print_focus(const struct pj_statement *statement, const char *issuer,
                              FILE *stream)
{
    fputs(headings, stream);
    if (pj_statement_has(statement, PJ_CO2_KG))
        fputs("x_Co2Kg,", stream);
    fputs("x_Joules,x_CpuSeconds,x_IdleJoules,x_EstimatedJoules,x_FloorUnknown,x_FloorAssumed,"
          "x_RequestedCpuSeconds",
          stream);
    for (size_t i = 0; i < PJ_LENGTH(last_columns); i++) {
        if (pj_statement_has(statement, last_columns[i].figure))
            fprintf(stream, ",%s", last_columns[i].heading);
    }
    fputc('\n', stream);

    for (size_t i = 0; i < statement->lines.count; i++)
        print_charge(statement, statement->lines.items[i], issuer, stream);
}
