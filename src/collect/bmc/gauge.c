/* SPDX-License-Identifier: MIT */
#include "collect/bmc/gauge.h"

#include "base/array.h"
#include "collect/bmc/chassis.h"
#include "collect/bmc/watts.h"

#include <math.h>
#include <string.h>

#define MAX_SUPPLIES 16

int pj_gauge_read_link(struct pj_session *session, const char *link, double *watts)
{
    PJ_AUTO(json_decref) json_t *resource = NULL;
    const char *fragment = strchr(link, '#');

    int err = link[0] ? pj_session_get(session, link, &resource) : -ENOENT;
    *watts = pj_redfish_watts(pj_redfish_at(resource, fragment ? fragment + 1 : ""));
    return err;
}

/* A Power resource holds its supplies whole. A collection has only a link to each. */
static int read_supply(struct pj_session *session, const json_t *member, double *watts)
{
    PJ_AUTO(json_decref) json_t *fetched = NULL;
    PJ_AUTO(json_decref) json_t *metrics = NULL;
    const char *link = json_object_size(member) == 1 ? pj_redfish_link(member, NULL) : NULL;

    int err = link ? pj_session_get(session, link, &fetched) : 0;
    const json_t *supply = fetched ?: member;

    link = pj_redfish_link(supply, "Metrics");
    if (link && pj_supply_watts(supply, NULL) != 0)
        err = pj_session_get(session, link, &metrics);
    *watts = pj_supply_is_shared(supply) ? NAN : pj_supply_watts(supply, metrics);
    return err;
}

/* If one supply's power is unknown, so is the sum. */
static int read_supplies(struct pj_session *session, const char *link, double *watts)
{
    PJ_AUTO(json_decref) json_t *resource = NULL;

    int err = pj_session_get(session, link, &resource);
    const json_t *supplies =
        json_object_get(resource, "PowerSupplies") ?: json_object_get(resource, "Members");
    size_t count = json_array_size(supplies);

    *watts = count > 0 && count <= MAX_SUPPLIES ? 0 : NAN;
    for (size_t i = 0; i < count && !isnan(*watts); i++) {
        double supply_watts;

        err = read_supply(session, json_array_get(supplies, i), &supply_watts);
        *watts += supply_watts;
    }
    return err;
}

static void try_first_from_now_on(struct pj_gauge *gauge, size_t i)
{
    char working[PJ_URL_SIZE];

    memcpy(working, gauge->paths[i], PJ_URL_SIZE);
    memmove(gauge->paths + 1, gauge->paths, i * PJ_URL_SIZE);
    memcpy(gauge->paths[0], working, PJ_URL_SIZE);
}

int pj_gauge_read(struct pj_session *session, struct pj_gauge *gauge, double *watts)
{
    int outcome = -ENOENT;
    double found;

    *watts = NAN;
    for (size_t i = 0; i < PJ_LENGTH(gauge->paths); i++) {
        int err = pj_gauge_read_link(session, gauge->paths[i], &found);
        if (!pj_spoils_no_other(err))
            return err;

        if (outcome != 0 && err != -ENOENT)
            outcome = err;
        *watts = fmax(*watts, found);
        if (found > 0) {
            try_first_from_now_on(gauge, i);
            return 0;
        }
    }
    return gauge->supplies[0] ? read_supplies(session, gauge->supplies, watts) : outcome;
}
