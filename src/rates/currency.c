/* SPDX-License-Identifier: MIT */
#include "rates/currency.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* ISO 4217's codes, each followed by a space or the end. */
static const char codes[] =
    "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BOV BRL BSD BTN "
    "BWP BYN BZD CAD CDF CHE CHF CHW CLF CLP CNY COP COU CRC CUC CUP CVE CZK DJF DKK DOP DZD EGP "
    "ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR "
    "ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD "
    "MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR "
    "PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SLL SOS SRD SSP STN SVC SYP SZL "
    "THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD USN UYI UYU UYW UZS VED VES VND VUV WST XAF "
    "XAG XAU XBA XBB XBC XBD XCD XCG XDR XOF XPD XPF XPT XSU XTS XUA XXX YER ZAR ZMW ZWG ZWL";

/* Other codes are also words or countries, such as ALL and CHE. */
#define OF_MARKETS "EUR,USD,GBP,CHF,DKK,SEK,NOK,PLN,CZK,HUF,RON,BGN,JPY,AUD,CAD,NZD,INR"

bool pj_currency_find(const char *heading, char code[PJ_CURRENCY_SIZE])
{
    char word[PJ_CURRENCY_SIZE], found[PJ_CURRENCY_SIZE] = "";

    for (const char *c = heading; strnlen(c, 3) == 3; c++) {
        pj_format(word, sizeof word, "%.3s", c);
        if ((c > heading && isupper((unsigned char)c[-1])) || isalpha((unsigned char)c[3]) ||
            !pj_list_has(OF_MARKETS, word))
            continue;
        if (found[0] && strcmp(found, word) != 0)
            return false;
        memcpy(found, word, sizeof word);
    }
    return pj_currency_parse(found, code);
}

bool pj_currency_has_sign(const char *code, const char *sign)
{
    if (strcmp(sign, "$") == 0)
        return code[2] == 'D' || pj_list_has("ARS,BRL,CLP,COP,CUP,DOP,MXN,NIO,UYU", code);
    if (strcmp(sign, "\u00a3") == 0)
        return pj_list_has("EGP,FKP,GBP,GIP,LBP,SHP,SSP,SYP", code);
    if (strcmp(sign, "\u00a5") == 0)
        return pj_list_has("CNY,JPY", code);
    return strcmp(code, "EUR") == 0;
}

bool pj_currency_parse(const char *text, char code[PJ_CURRENCY_SIZE])
{
    for (size_t at = 0; strlen(text) == 3 && at < sizeof codes; at += 4) {
        if (strncasecmp(codes + at, text, 3) == 0) {
            memcpy(code, codes + at, 3);
            code[3] = '\0';
            return true;
        }
    }
    return false;
}
