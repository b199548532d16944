/* SPDX-License-Identifier: MIT */
/* Gets Redfish's resources from one BMC, with its password and from no other host. It can block. */
#pragma once

#include "base/json.h"
#include "collect/bmc/protocol.h"

#define PJ_REDFISH_ROOT "/redfish/v1"

/* Set `query`, and leave the rest zero. */
struct pj_session {
    struct pj_bmc_query *query;
    char *secret; /* the contents of the password's file */
    const char *password;
    bool is_let_in; /* the BMC has given a resource that needs a login */
};

/* Reads the password. If the BMC has refused that password before, it fails without a request.
 * This function and pj_session_get() describe their errors in the query. */
int pj_session_open(struct pj_session *session);

/* `link` is as a resource gave it. Returns -ENOENT if the BMC has no such thing, and -EREMOTEIO
 * if it fails at this one but may give others. */
int pj_session_get(struct pj_session *session, const char *link, json_t **out);
void pj_session_close(struct pj_session *session);

/* Whether it is worth asking for other resources after this result. */
static inline bool pj_spoils_no_other(int err)
{
    return err == 0 || err == -ENOENT || err == -EREMOTEIO;
}
