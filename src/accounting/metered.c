/* SPDX-License-Identifier: MIT */
#include "accounting/metered.h"

#include <string.h>
#include <sys/param.h>

struct pj_metered pj_metered_none(const struct pj_snapshot *snapshot)
{
    return (struct pj_metered){.is_whole = true, .until_ns = snapshot->end_ns};
}

void pj_metered_intersect(struct pj_metered *all, struct pj_metered one)
{
    all->is_expected |= one.is_expected;
    all->is_whole &= one.is_whole;
    all->from_ns = MAX(all->from_ns, one.from_ns);
    all->until_ns = MIN(all->until_ns, one.until_ns);
}

/* A socket that is offline has nothing to meter, and neither has a device that is asleep. */
static bool is_in_use(const struct pj_book *book, const struct pj_snapshot *snapshot)
{
    if (book->domain.place == PJ_PLACE_DEVICE)
        return book->is_listed;
    return pj_book_is_of_host(book) || snapshot->sockets[book->domain.index].n_cpus > 0;
}

/* A sensor that has never answered has no book, so its silence must be found elsewhere. Many hosts
 * have a BMC with no power reading, so a platform meter is missed only if the options name one. */
static bool lacks_sensor(const struct pj_books *books, const struct pj_snapshot *snapshot,
                         enum pj_domain_id id)
{
    enum pj_platform_option platform = pj_options_platform(books->options);

    if (id == PJ_REST)
        return platform != PJ_PLATFORM_AUTO && platform != PJ_PLATFORM_NONE &&
               !pj_books_present(books, PJ_REST);

    for (size_t i = 0; id == PJ_ACCELERATOR && i < snapshot->n_devices; i++) {
        if (snapshot->devices[i].is_silent)
            return true;
    }
    return false;
}

struct pj_metered pj_metered_of(const struct pj_books *books, const struct pj_snapshot *snapshot,
                                enum pj_domain_id id)
{
    struct pj_metered all = pj_metered_none(snapshot);

    all.is_whole = !lacks_sensor(books, snapshot, id);
    all.is_expected = !all.is_whole || (id == PJ_ACCELERATOR && snapshot->n_devices > 0);

    for (const struct pj_book *book = books->items; book < books->items + books->count; book++) {
        struct pj_metered one = {
            .is_expected = true,
            .is_whole = book->shared >= 0,
            .from_ns = book->whole_since_ns,
            .until_ns = book->read_until_ns,
        };

        if (book->present && strcmp(book->domain.name, pj_domains[id].name) == 0 &&
            is_in_use(book, snapshot))
            pj_metered_intersect(&all, one);
    }
    return all;
}
