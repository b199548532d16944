/* SPDX-License-Identifier: MIT */
#include "config/address.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

static bool parse_host(char *host, in_port_t port, union pj_address *out)
{
    bool has_brackets = *host == '[' && pj_cut_suffix(host, "]");

    out->v4 = (struct sockaddr_in){AF_INET, port, {htonl(INADDR_LOOPBACK)}, {0}};
    if (!*host || strcasecmp(host, "localhost") == 0)
        return true;

    /* Brackets may hold either kind, so that "[$(POD_IP)]:28283" works in any cluster. */
    if (has_brackets)
        host++;
    if (inet_pton(AF_INET, host, &out->v4.sin_addr) == 1)
        return true;

    out->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
    return has_brackets && inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1;
}

bool pj_address_parse(const char *text, union pj_address *out)
{
    const char *colon = strrchr(text, ':');
    char host[INET6_ADDRSTRLEN + sizeof "[]"] = "";
    int port;

    if (colon) {
        if (pj_format(host, sizeof host, "%.*s", (int)(colon - text), text) < 0)
            return false;
        text = colon + 1;
    }
    if (pj_parse_int(text, &port) < 0 || port < 1 || port > UINT16_MAX)
        return false;
    return parse_host(host, htons((uint16_t)port), out);
}
