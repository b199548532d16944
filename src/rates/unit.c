/* SPDX-License-Identifier: MIT */
#include "rates/unit.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define MAX_WORDS 100
#define MAX_WORD_SIZE 32
#define GRAMS_IN_A_POUND 453.59237

/* In small letters. Signs and letters beyond ASCII are there as spreadsheets save them. */
#define HUNDREDTHS                                                                                 \
    "c,ct,cts,cent,cents,eurocent,eurocents,centimes,p,pence,rappen,ore,\u00f8re,\u00f6re,"        \
    "\xf8re,\xf6re,\u00a2,\xa2,c\u20ac,\u20acc,c\x80"
#define LIKE_DOLLARS                                                                               \
    "$,us$,\u20ac,\x80,\u00a3,\xa3,euro,euros,eur,usd,gbp,chf,aud,cad,nzd,price,preis,prix"

#define OF_EUROS "\u20ac,\x80,euro,euros,eurocent,eurocents,c\u20ac,\u20acc,c\x80"
#define OF_POUNDS "\u00a3,\xa3,p,pence"

static const struct spelling {
    const char *words;
    double factor;
} money[] = {{HUNDREDTHS, 0.01}, {LIKE_DOLLARS ",kr,\u00a5", 1}, {NULL, 0}},
  masses[] = {{"g,gram,grams", 1},
              {"kg", 1e3},
              {"lb,lbs", GRAMS_IN_A_POUND},
              {"t,tonne,tonnes", 1e6},
              {NULL, 0}},
  energies[] = {{"kwh", 1}, {"mwh,mwhr,mwhe", 1e-3}, {"gwh", 1e-6}, {NULL, 0}};

/* 0 if the word is not there. */
static double look_up(const struct spelling *table, const char *word)
{
    while (table->words && !pj_list_has(table->words, word))
        table++;
    return table->factor;
}

/* A slash and a bracket are words too. Three empty words come before the first, and one after the
 * last, so that read_unit() can look at any word's neighbours. */
#define FIRST_WORD 3

struct words {
    size_t count;
    struct word {
        char text[MAX_WORD_SIZE], typed[MAX_WORD_SIZE];
    } items[MAX_WORDS + 4];
};

/* "gCO2eq" is "g", and "CO2e" is no word at all. */
static void drop_gas(char *word)
{
    char *gas = strstr(word, "co2") ?: strstr(word, "co\u2082");

    if (gas && fnmatch("co@(2|\u2082)?(?(-)e?(q))", gas, FNM_EXTMATCH) == 0)
        *gas = '\0';
    if (strcmp(word, "eq") == 0)
        *word = '\0';
}

static void split(const char *text, struct words *words)
{
    *words = (struct words){.count = FIRST_WORD};

    while (*(text += strspn(text, PJ_SPACES "_,;:\"")) && words->count < MAX_WORDS) {
        size_t length = strcspn(text, PJ_SPACES "_,;:\"/()[]") ?: 1;
        struct word word = {0};

        pj_format(word.typed, MAX_WORD_SIZE, "%.*s", (int)length, text);
        for (size_t i = 0; word.typed[i]; i++)
            word.text[i] = (char)tolower((unsigned char)word.typed[i]);
        text += length;

        drop_gas(word.text);
        if (pj_list_has("per,pro,je,par", word.text))
            pj_format(word.text, MAX_WORD_SIZE, "/");
        if (word.text[0])
            words->items[words->count++] = word;
    }
}

static bool looks_like_energy(const struct word *word)
{
    if (fnmatch("*@([kmgt]wh|watt)*", word->text, FNM_EXTMATCH) == 0)
        return true;
    return strcmp(word[-1].text, "/") == 0 && pj_list_has("w,wh,kw,mw,gw,mj,gj", word->text);
}

/* `energy` is the last word of "EUR / MWh". A word next to those could change what they mean, as in
 * "1000 EUR/MWh" or "ct €/kWh". */
static bool read_unit(const struct word *energy, bool is_price, struct pj_rate_unit *unit)
{
    const struct word *amount = &energy[-2];
    const char *before = energy[-3].text, *after = energy[1].text;
    double factor = look_up(is_price ? money : masses, amount->text);

    *unit = (struct pj_rate_unit){.is_like_dollars = pj_list_has(LIKE_DOLLARS, amount->text)};

    /* On the markets, "GBp" is pence and "ZAc" cents. */
    if (is_price && fnmatch("[A-Z][A-Z][a-z]", amount->typed, 0) == 0)
        return false;
    if (is_price && pj_currency_parse(amount->text, unit->currency))
        factor = 1;

    if (strcmp(energy[-1].text, "/") != 0 || *after == '/' || *after == '*' ||
        fnmatch("x*([0-9])", after, FNM_EXTMATCH) == 0)
        return false;
    if (fnmatch("@(1*(0)|0.*|/|k|thousand|short)", before, FNM_EXTMATCH) == 0 ||
        (factor == 1 && is_price && pj_list_has(HUNDREDTHS, before)))
        return false;

    unit->factor = factor * look_up(energies, energy->text);
    if (is_price && pj_list_has(OF_EUROS, amount->text))
        pj_currency_parse("EUR", unit->currency);
    if (is_price && pj_list_has(OF_POUNDS, amount->text))
        pj_currency_parse("GBP", unit->currency);

    /* Messages are in ASCII. */
    const char *name = amount->typed;
    if (factor == 1 && unit->currency[0])
        name = unit->currency;
    else if (is_price && factor < 1 && *amount->text != 'p')
        name = "cents";
    pj_format(unit->name, sizeof unit->name, "%s/%s", name, energy->typed);
    return unit->factor > 0;
}

enum pj_unit_search pj_unit_find(const char *text, bool is_price, struct pj_rate_unit *unit)
{
    enum pj_unit_search result = PJ_NO_UNIT;
    struct words words;
    struct pj_rate_unit found;

    split(text, &words);
    for (size_t i = FIRST_WORD; i < words.count; i++) {
        if (!looks_like_energy(&words.items[i]))
            continue;
        if (!read_unit(&words.items[i], is_price, &found) ||
            (result == PJ_KNOWN_UNIT && found.factor != unit->factor))
            return PJ_UNKNOWN_UNIT;
        *unit = found;
        result = PJ_KNOWN_UNIT;
    }
    return result;
}

/* MOER is WattTime's name for a rate that it gives in lb/MWh. */
bool pj_unit_is_hinted(const char *text, bool is_price)
{
    const char *hints = is_price ? HUNDREDTHS ",rp,snt,eurc,usc,mw"
                                 : "kg,kilograms,lb,lbs,pounds,t,ton,tons,tonne,tonnes,moer";
    struct words words;

    if (!is_price && (strchr(text, '%') || strcasestr(text, "percent")))
        return true;

    split(text, &words);
    for (size_t i = FIRST_WORD; i < words.count; i++) {
        if (pj_list_has(hints, words.items[i].text))
            return true;
    }
    return false;
}

bool pj_unit_parse(const char *text, bool is_price, struct pj_rate_unit *unit)
{
    struct words words;

    split(text, &words);

    /* It is either one word, such as "MWh", or three, such as "EUR / MWh". */
    const struct word *last = &words.items[words.count - 1];
    if (is_price && words.count == FIRST_WORD + 1) {
        *unit = (struct pj_rate_unit){.factor = look_up(energies, last->text)};
        pj_format(unit->name, sizeof unit->name, "prices for a %s", last->typed);
        return unit->factor > 0;
    }
    return words.count == FIRST_WORD + 3 && read_unit(last, is_price, unit);
}
