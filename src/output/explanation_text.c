/* SPDX-License-Identifier: MIT */
#include "output/explanation_text.h"

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* Four digits, with a prefix: "2.913 G". */
static void format_quantity(double value, char *buffer, size_t size)
{
    static const char *const prefixes[] = {"f", "p", "n", "u", "m", "", "k", "M", "G", "T"};
    size_t i = 5;

    for (; value > 0 && value < 0.1 && i > 0; i--)
        value *= 1000;
    for (; value >= 1000 && i + 1 < PJ_LENGTH(prefixes); i++)
        value /= 1000;
    pj_format(buffer, size, "%#.4g %s", value, prefixes[i]);
}

static void print_term(const json_t *term, FILE *stream)
{
    char rate[32], price[32];

    format_quantity(number(term, "per_second"), rate, sizeof rate);
    format_quantity(number(term, "joules_each"), price, sizeof price);
    fprintf(stream, "    %8.2f W  = %s%s%s a second", number(term, "watts"), rate,
            rate[strlen(rate) - 1] == ' ' ? "" : " ", pj_json_member(term, "count"));
    if (json_object_get(term, "core_type"))
        fprintf(stream, " on core type %.0f", number(term, "core_type"));
    fprintf(stream, " x %sJ each\n", price);
}

static const char *name_floor(const json_t *domain)
{
    const char *floor = pj_json_member(domain, "floor");

    if (strcmp(floor, "given") == 0 && strcmp(pj_json_member(domain, "domain"), "dram") == 0)
        return "from IdleDramWatts";
    if (strcmp(floor, "given") == 0)
        return json_object_get(domain, "socket") ? "from IdleWatts" : "from IdlePlatformWatts";
    return strcmp(floor, "unknown") == 0 ? "not yet known" : floor;
}

static void print_factor(const json_t *domain, FILE *stream)
{
    const char *origin = pj_json_member(domain, "k_origin");

    if (strcmp(origin, "assumed") == 0)
        origin = "assumed until the load has varied";
    else if (strcmp(origin, "given") == 0)
        origin = "from IdlePlatformWatts";

    fprintf(stream, ", which is the platform less all else:\n");
    fprintf(stream, "    %8.2f W  its other watts\n", number(domain, "socket_watts"));
    fprintf(stream, "  x %8.3f    k, what the rest rises by for each of those; %s\n",
            number(domain, "k"), origin);
    fprintf(stream, "  = %8.2f W  its share\n", number(domain, "watts"));
    fprintf(stream, "  All of the rest is %.2f W, of which %.2f W are the idle floor (%s).\n",
            number(domain, "measured_watts"), number(domain, "idle_watts"), name_floor(domain));
}

static void print_step(const json_t *domain, FILE *stream)
{
    double all_w = number(domain, "host_watts");

    fprintf(stream, ", from the host:\n    %8.2f W  this virtual machine's share there%s\n", all_w,
            json_is_true(json_object_get(domain, "estimated")) ? ", estimated" : "");
    fprintf(stream, "  x %8.2f %%  its part of the work in the host's last sweep, of %.1f s\n",
            all_w > 0 ? 100 * number(domain, "watts") / all_w : 0, number(domain, "step_seconds"));
    fprintf(stream, "  = %8.2f W  its share\n", number(domain, "watts"));
}

static const char *name_rule(const char *rule)
{
    if (strcmp(rule, "use") == 0)
        return "by the use of each process";
    if (strcmp(rule, "slices") == 0)
        return "by the size of each MIG slice that is held";
    if (strcmp(rule, "holders") == 0)
        return "equally among its holders, since use by process is not known";
    return "equally among its MPS clients and other holders";
}

static void print_reading_and_floor(const json_t *domain, FILE *stream)
{
    bool is_estimate = json_is_true(json_object_get(domain, "estimated"));

    fprintf(stream, "    %8.2f W  %s\n", number(domain, "measured_watts"),
            is_estimate ? "estimated, not measured" : "measured");
    fprintf(stream, "  - %8.2f W  idle floor, %s\n", number(domain, "idle_watts"),
            name_floor(domain));
}

static void print_device(const json_t *domain, FILE *stream)
{
    fprintf(stream, ", shared %s:\n", name_rule(pj_json_member(domain, "rule")));
    print_reading_and_floor(domain, stream);
    fprintf(stream, "  = %8.2f W  to be shared\n", number(domain, "shared_watts"));
    fprintf(stream, "  x %8.2f %%  its part by that rule\n", number(domain, "weight_percent"));
    fprintf(stream, "  = %8.2f W  its share\n", number(domain, "watts"));
}

static void print_prices(const json_t *domain, FILE *stream)
{
    double carried_w = number(domain, "measured_watts") - number(domain, "idle_watts") -
                       number(domain, "shared_watts");
    const json_t *term;
    size_t i;

    fprintf(stream, ", shared by %s", pj_json_member(domain, "method"));
    if (json_object_get(domain, "model_weight_percent") &&
        number(domain, "model_weight_percent") < 100)
        fprintf(stream, " (the model is %.0f%% calibrated)",
                number(domain, "model_weight_percent"));
    fputs(":\n", stream);
    print_reading_and_floor(domain, stream);
    if (fabs(carried_w) >= 0.005)
        fprintf(stream, "  - %8.2f W  that this sweep's work does not explain\n", carried_w);
    fprintf(stream, "  = %8.2f W  to be shared\n", number(domain, "shared_watts"));
    fprintf(stream, "  x %8.2f %%  its weight among all work on the %s\n",
            number(domain, "weight_percent"),
            json_object_get(domain, "socket") ? "socket" : "host");
    fprintf(stream, "  = %8.2f W  its share\n  Its counts, and their prices:\n",
            number(domain, "watts"));

    json_array_foreach(json_object_get(domain, "terms"), i, term)
        print_term(term, stream);
    fprintf(stream, "  All else, at the same prices:\n    %8.2f W  to other cgroups (%.0f ran)\n",
            number(domain, "other_cgroups_watts"), number(domain, "other_cgroups"));
    fprintf(stream, "    %8.2f W  to unmonitored work (%.2f CPUs)\n",
            number(domain, "unmonitored_watts"), number(domain, "unmonitored_cpus"));
}

static void print_domain(const json_t *domain, FILE *stream)
{
    fprintf(stream, "\n%s", pj_json_member(domain, "domain"));
    if (json_object_get(domain, "socket"))
        fprintf(stream, " on socket %.0f", number(domain, "socket"));
    if (json_object_get(domain, "device"))
        fprintf(stream, " %.0f", number(domain, "device"));

    if (!json_object_get(domain, "watts"))
        fputs(" is not known: its sensor or the host's load gave no reading for this sweep.\n",
              stream);
    else if (json_object_get(domain, "rule"))
        print_device(domain, stream);
    else if (json_object_get(domain, "k"))
        print_factor(domain, stream);
    else if (json_object_get(domain, "host_watts"))
        print_step(domain, stream);
    else
        print_prices(domain, stream);

    if (json_object_get(domain, "idle_share_watts"))
        fprintf(stream, "  ShareIdle also gives it %.2f W of the floor, %s.\n",
                number(domain, "idle_share_watts"),
                json_object_get(domain, "device") ? "as a holder" : "by CPU time");
}

void pj_explanation_print(const json_t *explanation, FILE *stream)
{
    const json_t *domains = json_object_get(explanation, "domains"), *domain;
    size_t i;

    fprintf(stream, "%s used %.2f CPUs", pj_json_member(explanation, "name"),
            number(explanation, "cpus"));
    if (json_object_get(explanation, "watts"))
        fprintf(stream, " and got %.2f W", number(explanation, "watts"));
    fprintf(stream, " in the %.2f s up to %s", number(explanation, "elapsed_seconds"),
            pj_json_member(explanation, "time"));
    if (json_object_get(explanation, "sweep"))
        fprintf(stream, " (sweep %.0f)", number(explanation, "sweep"));
    fputs(".\n", stream);

    if (json_is_true(json_object_get(explanation, "skipped")))
        fputs("Not all of its cgroups were counted, so its watts are not known: see "
              "count-cgroups_skipped.\n",
              stream);
    else if (number(explanation, "cpus") == 0 && number(explanation, "watts") == 0)
        fputs("It did not run, and only work gets a share of the energy.\n", stream);
    else if (!json_object_get(explanation, "watts"))
        fputs("Its watts are not known: some or all of the energy where it ran was not measured. "
              "`perfjoule check` says why.\n",
              stream);

    json_array_foreach(domains, i, domain)
        print_domain(domain, stream);
    if (json_array_size(domains) < 2 || !json_object_get(explanation, "watts"))
        return;

    json_array_foreach(domains, i, domain)
        fprintf(stream, "%s %.2f", i == 0 ? "\nIn all:" : " +", number(domain, "watts"));
    fprintf(stream, " = %.2f W\n", number(explanation, "watts"));
}
