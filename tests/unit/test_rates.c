/* SPDX-License-Identifier: MIT */
/* What the headings of a file of rates are taken to say. Whole files are in tests/e2e. */
#include "support.h"

#include "base/array.h"
#include "rates/heading.h"
#include "rates/unit.h"

#define REFUSED (-1)

struct heading {
    const char *text;
    double factor; /* 0 if it has no unit */
};

static void check_headings(const struct heading *headings, size_t count, bool is_price)
{
    for (size_t i = 0; i < count; i++) {
        struct pj_rate_unit unit = {0};
        enum pj_unit_search found = pj_unit_find(headings[i].text, is_price, &unit);
        double factor = found == PJ_KNOWN_UNIT ? unit.factor : 0;

        if (found == PJ_UNKNOWN_UNIT ||
            (found == PJ_NO_UNIT && pj_unit_is_hinted(headings[i].text, is_price)))
            factor = REFUSED;
        check_near(factor, headings[i].factor, 1e-12, headings[i].text, __FILE__, __LINE__);
    }
}

static void a_price_has_a_unit_from_the_list_or_is_refused(void **state)
{
    static const struct heading headings[] = {
        {"Day-ahead Price [EUR/MWh]", 1e-3},
        {"LBMP ($/MWHr)", 1e-3},
        {"CT price ($/MWh)", 1e-3},
        {"price_sek_per_mwh", 1e-3},
        {"EUR/kWh incl. 19 per cent VAT", 1},
        {"Price per kWh", 1},
        {"Agile Import price (p/kWh)", 0.01},
        {"Preis in ct / kWh", 0.01},
        {"SpotPriceEUR", 0},
        {"Tarif (Rp/kWh)", REFUSED},
        {"EURc/kWh", REFUSED},
        {"snt/kWh", REFUSED},
        {"$/MW", REFUSED},
        {"k\u20ac/MWh", REFUSED},
        {"ct \u20ac/kWh", REFUSED},
        {"1000 EUR/MWh", REFUSED},
        {"EUR/100 kWh", REFUSED},
        {"EUR/kWh x100", REFUSED},
        {"EUR/kW/month", REFUSED},
        {"EUR/MWh or ct/kWh", REFUSED},
        {"PriceMWh", REFUSED},
        {"Price (cents)", REFUSED},
        {"gCO2/kWh", REFUSED},
    };

    check_headings(headings, PJ_LENGTH(headings), true);
}

static void so_has_an_intensity(void **state)
{
    static const struct heading headings[] = {
        {"Carbon Intensity gCO\u2082eq/kWh (LCA)", 1},
        {"Taux de CO2 (g/kWh)", 1},
        {"kg CO2e per kWh", 1e3},
        {"kgCO2/MWh", 1},
        {"tCO2/MWh", 1e3},
        {"lbs/MWh", 0.45359237},
        {"CARBON_INTENSITY", 0},
        {"tons/MWh", REFUSED},
        {"mg/kWh", REFUSED},
        {"gCO2/MJ", REFUSED},
        {"Emissions (kg CO2e)", REFUSED},
        {"MOER", REFUSED},
        {"EUR/MWh", REFUSED},
    };

    check_headings(headings, PJ_LENGTH(headings), false);
}

static void only_a_few_headings_say_that_times_are_ends(void **state)
{
    static const struct {
        const char *text;
        enum pj_ends ends;
    } headings[] = {
        {"Date Hour Ending", PJ_ENDS},
        {"INTERVALENDTIME_GMT", PJ_ENDS},
        {"Period to", PJ_ENDS},
        {"Datum bis", PJ_ENDS},
        {"time (converted to UTC)", PJ_STARTS},
        {"Calendar day", PJ_STARTS},
        {"Period from - to", PJ_STARTS},
        {"datetime_beginning_utc", PJ_STARTS},
        {"Time (end of interval)", PJ_STARTS_OR_ENDS},
        {"datetime_ending_ept", PJ_STARTS_OR_ENDS},
        {"Week ending", PJ_STARTS_OR_ENDS},
    };

    for (size_t i = 0; i < PJ_LENGTH(headings); i++) {
        if (pj_heading_ends(headings[i].text) != headings[i].ends)
            fail_msg("\"%s\" gives %d", headings[i].text, pj_heading_ends(headings[i].text));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_price_has_a_unit_from_the_list_or_is_refused),
        cmocka_unit_test(so_has_an_intensity),
        cmocka_unit_test(only_a_few_headings_say_that_times_are_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
