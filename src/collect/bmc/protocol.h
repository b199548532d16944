/* SPDX-License-Identifier: MIT */
/* How a BMC is asked for the machine's power. All of it runs on a worker. */
#pragma once

#include "base/http.h"
#include "config/options.h"

#include <limits.h>

/* Where a chassis's power is read. An empty link is none. */
struct pj_gauge {
    char paths[3][PJ_URL_SIZE]; /* of resources that may each have the whole reading */
    char supplies[PJ_URL_SIZE]; /* of a list of supplies to add up, if none of those has */
};

/* Copies of the options, and what has been found out. An empty text is none. */
struct pj_redfish {
    char origin[NAME_MAX + 1], user[NAME_MAX + 1], chassis[NAME_MAX + 1], sensor[NAME_MAX + 1];
    char password_file[PATH_MAX], ca_file[PATH_MAX];
    bool is_insecure;

    struct pj_gauge gauge;
    uint64_t search_due_ns, search_pause_ns;
    uint32_t password_hash;    /* of the password that was read last */
    bool has_worked;           /* the BMC has accepted that password */
    uint64_t refused_until_ns; /* that password is not tried again before this */
};

struct pj_bmc_query {
    int stop_fd; /* when it is readable, give up */
    struct pj_redfish redfish;
    long serial;

    double watts;
    char where[2 * NAME_MAX]; /* where the reading came from, for the log */
    uint64_t retry_after_ns;  /* after an error: do not ask again for this long */
    struct pj_error error;
};

/* Each sets `watts`, which may be 0, and `where`. Or it returns -errno, with the cause and the
 * remedy in `error`. */
int pj_ipmi_read(struct pj_bmc_query *query);
int pj_redfish_read(struct pj_bmc_query *query);

#define PJ_IPMI_DEVICE "/dev/ipmi0"

/* Before the first read. Returns 0, or -errno with a text. */
int pj_redfish_init(struct pj_redfish *redfish, const struct pj_options *options,
                    struct pj_error *error);
