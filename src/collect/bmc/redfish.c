/* SPDX-License-Identifier: MIT */
/* Asks a BMC for the machine's power by Redfish. */
#include "collect/bmc/protocol.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/bmc/gauge.h"
#include "collect/bmc/search.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A BMC that is starting shows only some of its chassis, so a search is repeated, ever later. */
#define FIRST_SEARCH_PAUSE_NS (15 * PJ_SECOND)
#define MAX_SEARCH_PAUSE_NS (PJ_SECOND * 6 * 3600)

int pj_redfish_init(struct pj_redfish *redfish, const struct pj_options *options,
                    struct pj_error *error)
{
    const char *url = options->redfish_url;

    if (!url)
        return PJ_FAIL(error, -EINVAL,
                       "PlatformSource \"Redfish\" needs RedfishURL, the BMC's address as "
                       "https://host");
    if (options->redfish_sensor && !strstr(options->redfish_sensor, PJ_REDFISH_ROOT "/"))
        return PJ_FAIL(
            error, -EINVAL,
            "RedfishSensor must be a whole path, as /redfish/v1/Chassis/1/Sensors/Power");

    const char *path = strchrnul(strstr(url, "//") + 2, '/');
    pj_format(redfish->origin, sizeof redfish->origin, "%.*s", (int)(path - url), url);
    if (strncasecmp(url, "https:", strlen("https:")) == 0)
        pj_cut_suffix(redfish->origin, ":443");
    pj_format(redfish->user, sizeof redfish->user, "%s", options->redfish_user ?: "");
    pj_format(redfish->chassis, sizeof redfish->chassis, "%s", options->redfish_chassis ?: "");
    pj_format(redfish->sensor, sizeof redfish->sensor, "%s", options->redfish_sensor ?: "");
    pj_format(redfish->password_file, PATH_MAX, "%s", options->redfish_password_file ?: "");
    pj_format(redfish->ca_file, PATH_MAX, "%s", options->redfish_ca_file ?: "");
    redfish->is_insecure = options->redfish_insecure;
    return pj_http_init(error);
}

static int read_given_sensor(struct pj_session *session)
{
    struct pj_bmc_query *query = session->query;
    const char *sensor = query->redfish.sensor;

    pj_format(query->where, sizeof query->where, "Redfish at %s, %s", query->redfish.origin,
              sensor);

    int err = pj_gauge_read_link(session, sensor, &query->watts);
    if (err == -ENOENT || (err == 0 && isnan(query->watts)))
        return PJ_FAIL(&query->error, -ENODATA,
                       "it has %s there. Correct RedfishSensor, or leave it out and run "
                       "`perfjoule check` to see what there is",
                       err ? "nothing" : "no reading in watts");
    return err;
}

static int search_and_read(struct pj_session *session)
{
    struct pj_bmc_query *query = session->query;
    struct pj_redfish *redfish = &query->redfish;

    if (pj_now_ns() >= redfish->search_due_ns) {
        int err = pj_redfish_search(session);
        if (err < 0)
            return err;
        redfish->search_pause_ns =
            MIN(MAX(4 * redfish->search_pause_ns, FIRST_SEARCH_PAUSE_NS), MAX_SEARCH_PAUSE_NS);
        redfish->search_due_ns = pj_now_ns() + redfish->search_pause_ns;
    }
    return pj_gauge_read(session, &redfish->gauge, &query->watts);
}

int pj_redfish_read(struct pj_bmc_query *query)
{
    __attribute__((cleanup(pj_session_close))) struct pj_session session = {.query = query};
    struct pj_redfish *redfish = &query->redfish;

    if (!query->where[0])
        pj_format(query->where, sizeof query->where, "Redfish at %s", redfish->origin);

    int err = pj_session_open(&session);
    if (err == 0)
        err = redfish->sensor[0] ? read_given_sensor(&session) : search_and_read(&session);
    if (err == -ENOENT)
        redfish->search_due_ns = redfish->search_pause_ns = 0;
    redfish->has_worked |= err == 0;
    return err;
}
