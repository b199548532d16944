/* SPDX-License-Identifier: MIT */
#include "collect/bmc/search.h"

#include "base/clock.h"
#include "base/index.h"
#include "base/name.h"
#include "base/text.h"
#include "collect/bmc/chassis.h"
#include "collect/bmc/gauge.h"
#include "collect/bmc/watts.h"

#include <math.h>
#include <string.h>

#define MAX_CHASSIS 128
#define MAX_SENSORS 128 /* that one search reads */
#define MAX_LINKS 2048
#define MAX_PAGES 16
#define UNSETTLED_NS (600 * PJ_SECOND) /* until the next search, if this one chose nothing */
#define LIST_SIZE (PJ_MESSAGE_SIZE / 3)

struct candidate {
    json_t *chassis;
    char id[PJ_NAME_SIZE];
    struct pj_gauge gauge;
    double watts; /* NaN if it has no reading, or was not read */
    bool is_likeliest;
};

/* A reading that is not known to be the machine's. Only the user can choose it. */
struct offer {
    char name[PJ_NAME_SIZE];
    double watts;
};

struct search {
    struct pj_session *session;
    struct candidate items[MAX_CHASSIS];
    size_t count;
    bool lacks_some;
    char all[LIST_SIZE]; /* their ids */

    struct offer offers[MAX_CHASSIS + MAX_SENSORS];
    size_t n_offers, n_sensors_read;
};

static void free_search(struct search *search)
{
    for (size_t i = 0; i < search->count; i++)
        json_decref(search->items[i].chassis);
    free(search);
}

PJ_DEFINE_CLEANUP(struct search *, free_search)

/* The last part of a link. Returns `id`. */
static const char *id_in(const char *link, char id[PJ_NAME_SIZE])
{
    char path[PJ_URL_SIZE];

    pj_format(path, sizeof path, "%s", link);
    pj_cut_suffix(path, "/");
    pj_format(id, PJ_NAME_SIZE, "%s", basename(path));
    return id;
}

/* The members of the collection that `owner` links to under `key`, if it does. */
static int list_members(struct pj_session *session, const json_t *owner, const char *key,
                        struct pj_strings *links)
{
    PJ_AUTO(json_decref) json_t *resource = NULL;
    const char *next = pj_redfish_link(owner, key);
    const json_t *member;
    size_t i;
    int err = 0;

    for (int n_pages = 0; err == 0 && next && n_pages < MAX_PAGES; n_pages++) {
        json_t *page = NULL;

        err = pj_session_get(session, next, &page);
        json_decref(resource);
        resource = page;
        next = json_string_value(json_object_get(resource, "Members@odata.nextLink"));
        json_array_foreach(json_object_get(resource, "Members"), i, member) {
            const char *link = pj_redfish_link(member, NULL);

            if (link && links->count < MAX_LINKS && !pj_strings_has(links, link) &&
                pj_strings_add_n(links, link, strnlen(link, PJ_URL_SIZE)) < 0)
                return PJ_NO_MEMORY(&session->query->error);
        }
    }
    return err;
}

static void set_link(char path[PJ_URL_SIZE], const json_t *resource, const char *key)
{
    pj_format(path, PJ_URL_SIZE, "%s", pj_redfish_link(resource, key) ?: "");
}

static int get_candidates(struct search *search, const struct pj_strings *links)
{
    char wanted[PJ_NAME_SIZE];

    id_in(search->session->query->redfish.chassis, wanted);
    for (size_t i = 0; i < links->count && search->count < MAX_CHASSIS; i++) {
        struct candidate *next = &search->items[search->count];

        pj_append(search->all, sizeof search->all, ", ", "%s", id_in(links->items[i], next->id));
        if (wanted[0] && strcasecmp(wanted, next->id) != 0)
            continue;

        int err = pj_session_get(search->session, links->items[i], &next->chassis);
        if (!pj_spoils_no_other(err))
            return err;
        search->lacks_some |= err < 0;
        search->count += err == 0;
        next->watts = NAN;
        set_link(next->gauge.paths[0], next->chassis, "EnvironmentMetrics");
        set_link(next->gauge.paths[1], next->chassis, "Power");
    }
    return 0;
}

static void add_offer(struct search *search, const char *name, double watts)
{
    if (watts > 0 && search->n_offers < PJ_LENGTH(search->offers)) {
        struct offer *offer = &search->offers[search->n_offers++];

        pj_format(offer->name, sizeof offer->name, "%s", name);
        offer->watts = watts;
    }
}

/* Takes the chassis's one sensor that is known to measure all of it, and offers the others. */
static int find_sensor(struct search *search, struct candidate *candidate)
{
    PJ_AUTO_STRINGS struct pj_strings links = {0};
    const char *whole = NULL;
    size_t n_whole = 0;

    int err = list_members(search->session, candidate->chassis, "Sensors", &links);
    for (size_t i = 0; i < links.count && pj_spoils_no_other(err); i++) {
        PJ_AUTO(json_decref) json_t *sensor = NULL;
        char id[PJ_NAME_SIZE];

        id_in(links.items[i], id);
        if (!pj_sensor_is_whole(id, NULL) &&
            (!pj_sensor_may_be_power(id) || search->n_sensors_read >= MAX_SENSORS))
            continue;

        search->n_sensors_read++;
        err = pj_session_get(search->session, links.items[i], &sensor);
        add_offer(search, links.items[i], pj_redfish_watts(sensor));
        if (pj_redfish_watts(sensor) > 0 && pj_sensor_is_whole(id, sensor)) {
            whole = links.items[i];
            n_whole++;
        }
    }
    if (n_whole == 1)
        pj_format(candidate->gauge.paths[2], PJ_URL_SIZE, "%s", whole);
    return pj_spoils_no_other(err) ? 0 : err;
}

/* Only a server that stands by itself has its supplies to itself. */
static bool owns_its_supplies(const struct search *search, const struct candidate *candidate)
{
    for (const struct candidate *c = search->items; c < search->items + search->count; c++) {
        if (c != candidate && pj_chassis_contains(c->chassis, candidate->chassis))
            return false;
    }
    return pj_chassis_stands_alone(candidate->chassis);
}

/* A reading that is not above 0 is still a number, and the chassis a candidate. */
static int read_gauge(struct search *search, struct candidate *candidate)
{
    double watts;

    int err = pj_gauge_read(search->session, &candidate->gauge, &watts);
    candidate->watts = fmax(candidate->watts, watts);
    return err == -ENOENT ? 0 : err;
}

/* PowerSubsystem is tried first, and then Power, which Redfish has deprecated. */
static int find_supplies(struct search *search, struct candidate *candidate)
{
    PJ_AUTO(json_decref) json_t *subsystem = NULL;
    const char *link = pj_redfish_link(candidate->chassis, "PowerSubsystem");

    int err = link ? pj_session_get(search->session, link, &subsystem) : 0;
    if (!pj_spoils_no_other(err))
        return err;

    const char *lists[] = {pj_redfish_link(subsystem, "PowerSupplies"),
                           pj_redfish_link(candidate->chassis, "Power")};
    for (size_t i = 0; i < PJ_LENGTH(lists); i++) {
        pj_format(candidate->gauge.supplies, PJ_URL_SIZE, "%s", lists[i] ?: "");
        err = lists[i] ? read_gauge(search, candidate) : 0;
        if (!pj_spoils_no_other(err) || candidate->watts > 0)
            return err;
    }
    candidate->gauge.supplies[0] = '\0';
    return 0;
}

/* A chassis's own figure is preferred to a sensor's, and that to a sum. */
static int find_gauge(struct search *search, struct candidate *candidate)
{
    int err = read_gauge(search, candidate);

    if (err == 0 && !(candidate->watts > 0))
        err = find_sensor(search, candidate);
    if (err == 0 && candidate->gauge.paths[2][0])
        err = read_gauge(search, candidate);
    if (err == 0 && !(candidate->watts > 0) && owns_its_supplies(search, candidate))
        err = find_supplies(search, candidate);
    return err;
}

/* Reads the likeliest chassis. A lower rank is tried only if none of the higher has a meter. */
static int read_likeliest(struct search *search)
{
    enum pj_chassis_rank least =
        search->count == 1 ? PJ_CHASSIS_NOT_A_MACHINE : PJ_CHASSIS_MISNAMED;
    bool is_settled = false;

    for (int rank = PJ_CHASSIS_BLADE; rank >= (int)least && !is_settled; rank--) {
        /* A chassis that did not answer may be a blade in any that is not plainly one machine. */
        if (search->lacks_some && (rank == PJ_CHASSIS_OTHER || rank == PJ_CHASSIS_NOT_A_MACHINE))
            continue;

        for (struct candidate *c = search->items; c < search->items + search->count; c++) {
            if ((int)pj_chassis_rank(c->chassis) != rank)
                continue;

            int err = find_gauge(search, c);
            if (err < 0)
                return err;
            c->is_likeliest = !isnan(c->watts);

            /* A blade with no meter of its own must still keep its enclosure's from being used. */
            is_settled |=
                c->is_likeliest || rank == PJ_CHASSIS_BLADE || pj_chassis_has_meter(c->chassis);
        }
    }
    return 0;
}

/* Whether its power is in another's already. */
static bool is_included(const struct search *search, const struct candidate *inner)
{
    for (const struct candidate *c = search->items; c < search->items + search->count; c++) {
        if (c == inner || !c->is_likeliest)
            continue;

        bool is_twin =
            c->gauge.paths[0][0] && strcmp(c->gauge.paths[0], inner->gauge.paths[0]) == 0;
        if (is_twin ? c < inner : pj_chassis_contains(c->chassis, inner->chassis))
            return true;
    }
    return false;
}

static int by_falling_watts(const void *a, const void *b)
{
    const struct offer *first = a, *second = b;

    return PJ_COMPARE(second->watts, first->watts);
}

/* The largest come first, and as many follow as fit. */
static void list_offers(struct search *search, char list[LIST_SIZE])
{
    qsort(search->offers, search->n_offers, sizeof *search->offers, by_falling_watts);
    for (size_t i = 0; i < search->n_offers; i++) {
        const struct offer *offer = &search->offers[i];

        if (strlen(list) + strlen(offer->name) + sizeof ", (99999 W) and 999 more" > LIST_SIZE) {
            pj_append(list, LIST_SIZE, " ", "and %zu more", search->n_offers - i);
            return;
        }
        pj_append(list, LIST_SIZE, ", ", "%s (%.0f W)", offer->name, offer->watts);
    }
}

static int fail_with_offers(struct search *search)
{
    struct pj_bmc_query *query = search->session->query;
    const char *which =
        query->redfish.chassis[0] ? "RedfishChassis names" : "seems to be this machine";
    char offers[LIST_SIZE] = "";

    for (struct candidate *c = search->items; c < search->items + search->count; c++) {
        int err = read_gauge(search, c);
        if (!pj_spoils_no_other(err))
            return err;
        add_offer(search, c->id, c->watts);
    }
    list_offers(search, offers);
    if (!offers[0])
        return PJ_FAIL(&query->error, -ENODATA,
                       "no chassis that %s has a power reading. It lists: %s. RedfishChassis "
                       "chooses one, and RedfishSensor any resource with watts",
                       which, search->all[0] ? search->all : "none");
    return PJ_FAIL(&query->error, -ENODATA,
                   "no chassis that %s has a power reading. These may be a part of it, or hold "
                   "more: %s. Only if one is all of this machine, set RedfishChassis to that id or "
                   "RedfishSensor to that path",
                   which, offers);
}

static int choose(struct search *search)
{
    struct pj_bmc_query *query = search->session->query;
    const struct candidate *chosen = NULL;
    char rivals[LIST_SIZE] = "";
    size_t count = 0;

    for (const struct candidate *c = search->items; c < search->items + search->count; c++) {
        if (c->is_likeliest && !is_included(search, c)) {
            pj_append(rivals, sizeof rivals, ", ", "%s (%.0f W)", c->id, c->watts);
            chosen = c;
            count++;
        }
    }
    if (count == 1) {
        query->redfish.gauge = chosen->gauge;
        query->retry_after_ns = 0;
        pj_format(query->where, sizeof query->where, "Redfish at %s, %schassis %s",
                  query->redfish.origin, chosen->gauge.supplies[0] ? "the supplies of " : "",
                  chosen->id);
        return 0;
    }

    int err;
    if (count == 0)
        err = fail_with_offers(search);
    else
        err = PJ_FAIL(&query->error, -EINVAL,
                      "the chassis is ambiguous: %s each have a reading. Set "
                      "RedfishChassis to the one that is this machine",
                      rivals);
    query->retry_after_ns = search->count > 1 && !search->lacks_some ? UNSETTLED_NS : 0;
    return err;
}

int pj_redfish_search(struct pj_session *session)
{
    struct pj_bmc_query *query = session->query;
    PJ_AUTO(free_search) struct search *search = calloc(1, sizeof *search);
    PJ_AUTO(json_decref) json_t *root = NULL;
    PJ_AUTO_STRINGS struct pj_strings links = {0};

    if (!search)
        return PJ_NO_MEMORY(&query->error);
    search->session = session;

    int err = pj_session_get(session, PJ_REDFISH_ROOT, &root);
    if (err == 0)
        err = list_members(session, root, "Chassis", &links);
    if (err < 0)
        return err;
    if (links.count > MAX_CHASSIS && !query->redfish.chassis[0])
        return PJ_FAIL(&query->error, -E2BIG, "it has more than %d chassis. Set RedfishChassis",
                       MAX_CHASSIS);
    return get_candidates(search, &links) ?: read_likeliest(search) ?: choose(search);
}
