/* SPDX-License-Identifier: MIT */
/* What each scraper has seen. Prometheus's increase() counts nothing before a series' first sample
 * or after its last. So a scraper must see a new counter at 0, and must see an ended counter's last
 * value. That is tracked for each scraper, because Prometheus often runs as a pair, and because
 * somebody's curl must not take the 0 away from it. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>
#include <stddef.h>

/* What is older counts as seen, so that a scraper that has gone holds on to nothing. */
#define PJ_SCRAPER_PATIENCE_NS (600 * PJ_SECOND)

#define PJ_MAX_SCRAPERS 16

/* The times of the sweeps that its latest two scrapes showed. */
struct pj_seen {
    uint64_t latest_ns, earlier_ns;
};

/* All zeros has had no scrape. */
struct pj_scrapers {
    struct pj_scraper {
        uint32_t id;
        struct pj_seen seen;
    } items[PJ_MAX_SCRAPERS];
    struct pj_seen by_anyone;
};

/* `now_ns` is the time of the sweep that is scraped. A scraper that is not known may be a known one
 * at a new address, to which a 0 would look like a reset. So it has seen what anyone has. */
struct pj_seen pj_scrapers_find(const struct pj_scrapers *scrapers, uint32_t id, uint64_t now_ns);

/* After a scrape has been sent whole. A newcomer never pushes out a scraper that still comes. */
void pj_scrapers_note(struct pj_scrapers *scrapers, uint32_t id, uint64_t now_ns);

/* Counters that were last reported by this time are needed by no scraper. */
uint64_t pj_scrapers_done_ns(const struct pj_scrapers *scrapers, uint64_t now_ns);
