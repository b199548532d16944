/* SPDX-License-Identifier: MIT */
#include "bill/waiting.h"

#include "ledger/reader.h"

#include <sys/param.h>

#define PAUSE_NS (200 * PJ_MILLISECOND)

/* A sweep is dated before it reads its counters, so one that is dated after a job's end has all of
 * the job. The metered time, unlike the swept time, also waits for slow meters. A file that cannot
 * be read is not waited for: the bill then says what is wrong with it. */
static bool has_reached(const char *path, int64_t time_ns)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *reader = NULL;
    struct pj_error why;

    int err = pj_reader_open(path, &reader, &why);
    if (err < 0)
        return err != -ENODATA;

    int64_t end_ns = pj_sql_run(reader->sql, "SELECT max(end_ns) FROM metered", NULL);
    return end_ns >= time_ns || pj_reader_error(reader, &why) < 0;
}

int pj_wait_for_ledgers(const struct pj_strings *paths, const struct pj_terms *terms,
                        struct pj_error *error)
{
    int64_t time_ns = MIN((int64_t)pj_wall_clock_ns(), pj_terms_range(terms).end_ns);
    uint64_t deadline_ns = pj_now_ns() + (uint64_t)terms->wait_s * PJ_SECOND;
    char time[PJ_TIME_SIZE];

    for (size_t i = 0; i < paths->count; i++) {
        while (!has_reached(paths->items[i], time_ns)) {
            if (pj_ns_until(deadline_ns) == 0)
                return PJ_FAIL(error, -ETIMEDOUT,
                               "%.300s has not been metered up to %s after %d s. Check that "
                               "the daemon runs and that its sensors answer, or wait longer",
                               paths->items[i], pj_format_ns(time_ns, time), terms->wait_s);
            pj_sleep_ns(PAUSE_NS);
        }
    }
    return 0;
}
