/* SPDX-License-Identifier: MIT */
/* The address that Listen takes. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#define PJ_DEFAULT_LISTEN "127.0.0.1:28283"

union pj_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Takes "127.0.0.1:28283" and "[::1]:28283". A port alone, or after "localhost", is on loopback.
 * No other name is looked up, since that can block. */
bool pj_address_parse(const char *text, union pj_address *out);
