/* SPDX-License-Identifier: MIT */
#include "endpoint/scrapers.h"

#include <sys/param.h>

static uint64_t horizon_ns(uint64_t now_ns)
{
    return now_ns - MIN(now_ns, PJ_SCRAPER_PATIENCE_NS);
}

static bool still_comes(const struct pj_scraper *scraper, uint64_t now_ns)
{
    return scraper->seen.latest_ns > horizon_ns(now_ns);
}

/* Its index, or PJ_MAX_SCRAPERS. */
static size_t find_known(const struct pj_scrapers *scrapers, uint32_t id, uint64_t now_ns)
{
    for (size_t i = 0; i < PJ_MAX_SCRAPERS; i++) {
        if (scrapers->items[i].id == id && still_comes(&scrapers->items[i], now_ns))
            return i;
    }
    return PJ_MAX_SCRAPERS;
}

struct pj_seen pj_scrapers_find(const struct pj_scrapers *scrapers, uint32_t id, uint64_t now_ns)
{
    size_t index = find_known(scrapers, id, now_ns);
    struct pj_seen seen = scrapers->by_anyone;

    if (index < PJ_MAX_SCRAPERS)
        seen = scrapers->items[index].seen;
    seen.latest_ns = MAX(seen.latest_ns, horizon_ns(now_ns));
    seen.earlier_ns = MAX(seen.earlier_ns, horizon_ns(now_ns));
    return seen;
}

/* A slow scrape may end after a later one. */
static void advance(struct pj_seen *seen, uint64_t now_ns)
{
    if (now_ns >= seen->latest_ns)
        *seen = (struct pj_seen){.latest_ns = now_ns, .earlier_ns = seen->latest_ns};
}

void pj_scrapers_note(struct pj_scrapers *scrapers, uint32_t id, uint64_t now_ns)
{
    size_t index = find_known(scrapers, id, now_ns);

    for (size_t i = 0; index == PJ_MAX_SCRAPERS && i < PJ_MAX_SCRAPERS; i++) {
        if (!still_comes(&scrapers->items[i], now_ns)) {
            scrapers->items[i] = (struct pj_scraper){id, scrapers->by_anyone};
            index = i;
        }
    }
    if (index < PJ_MAX_SCRAPERS)
        advance(&scrapers->items[index].seen, now_ns);
    advance(&scrapers->by_anyone, now_ns);
}

uint64_t pj_scrapers_done_ns(const struct pj_scrapers *scrapers, uint64_t now_ns)
{
    uint64_t done_ns = scrapers->by_anyone.earlier_ns;

    for (size_t i = 0; i < PJ_MAX_SCRAPERS; i++) {
        if (still_comes(&scrapers->items[i], now_ns))
            done_ns = MIN(done_ns, scrapers->items[i].seen.earlier_ns);
    }
    return MAX(done_ns, horizon_ns(now_ns));
}
