/* SPDX-License-Identifier: MIT */
/* Serves the latest page at /metrics, and /healthz, from a thread of its own. */
#pragma once

#include "base/log.h"
#include "endpoint/page.h"

struct pj_server;

/* If no page comes for `patience_ns`, the daemon counts as hung. Returns 0, or -errno with the
 * cause and the remedy. */
int pj_server_start(const char *address, uint64_t patience_ns, struct pj_server **out,
                    struct pj_error *error);
void pj_server_stop(struct pj_server *server);

/* Neither waits for a scrape. The first takes over the caller's reference to the page. */
void pj_server_publish(struct pj_server *server, struct pj_page *page);
uint64_t pj_server_done_ns(struct pj_server *server, uint64_t now_ns);
