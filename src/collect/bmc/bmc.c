/* SPDX-License-Identifier: MIT */
#include "collect/bmc/bmc.h"

#include "base/text.h"
#include "base/worker.h"
#include "collect/bmc/protocol.h"

#include <math.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* A BMC that is slow is asked less often, so that we keep it busy for a tenth of the time. */
#define IPMI_PAUSE_NS PJ_SECOND
#define REDFISH_PAUSE_NS (2 * PJ_SECOND)
#define PAUSE_PER_BUSY 9
#define MAX_PAUSE_NS (30 * PJ_SECOND)
#define MAX_BACKOFF_NS (60 * PJ_SECOND)
#define MAX_RETRY_AFTER_NS (600 * PJ_SECOND)

#define MAX_HOLE_NS (120 * PJ_SECOND) /* between two readings; a longer time is a gap */
#define CHECK_PATIENCE_NS (45 * PJ_SECOND)

struct pj_bmc_job {
    struct pj_worker worker;
    int (*read)(struct pj_bmc_query *query);
    struct pj_bmc_query query;
    int err;
    uint64_t ended_ns;
};

static void ask(void *context)
{
    struct pj_bmc_job *job = context;
    struct pj_bmc_query *query = &job->query;

    query->retry_after_ns = 0;
    job->err = job->read(query);
    if (job->err == 0 && !(query->watts > 0 && query->watts <= PJ_MAX_PLATFORM_WATTS))
        job->err = PJ_FAIL(&query->error, -ENODATA,
                           "it gives 0 W, no number, or one that cannot be true, so the power is "
                           "unknown. Check that the power supplies can be monitored");
    job->ended_ns = pj_now_ns();
}

static void free_job(void *context)
{
    struct pj_bmc_job *job = context;

    pj_close_cleanup(&job->query.stop_fd);
    free(job);
}

static void integrate(struct pj_bmc *bmc, double watts, uint64_t until_ns)
{
    if (until_ns <= bmc->pending.end_ns)
        return;
    bmc->pending.energy_uj +=
        (uint64_t)llround(watts * (double)(until_ns - bmc->pending.end_ns) / 1e3);
    bmc->pending.end_ns = until_ns;
}

static void hold_until(struct pj_bmc *bmc, uint64_t until_ns)
{
    bmc->holds &= until_ns <= bmc->read_ns + MAX_HOLE_NS;
    if (bmc->holds)
        integrate(bmc, bmc->watts, until_ns);
}

/* A short time with no reading gets the mean of the readings before and after it. If readings in
 * that time were doubted, and this reading confirms them, that time gets this reading instead. */
static void take_reading(struct pj_bmc *bmc, double watts, enum pj_credence credence,
                         uint64_t at_ns)
{
    struct pj_energy_sample *pending = &bmc->pending;
    double between = credence == PJ_READING_CONFIRMED ? watts : (bmc->watts + watts) / 2;

    if (bmc->watts == 0)
        pj_log(bmc->machine->log, PJ_INFO, "platform energy comes from %s: %.0f W now", bmc->where,
               watts);
    if (bmc->watts > 0 && at_ns <= bmc->read_ns + MAX_HOLE_NS)
        integrate(bmc, between, at_ns);
    else
        *pending =
            (struct pj_energy_sample){.domain = PJ_PLATFORM, .begin_ns = at_ns, .end_ns = at_ns};

    bmc->watts = watts;
    bmc->read_ns = at_ns;
    bmc->holds = true;
    bmc->failure.text[0] = '\0';
}

static void drop_reading(struct pj_bmc *bmc, const char *why)
{
    pj_error_set(&bmc->failure, "cannot read the platform's power from %.300s: %.550s", bmc->where,
                 why);
    bmc->holds = false;
    bmc->samples_dropped += bmc->watts > 0;
}

static void judge_reading(struct pj_bmc *bmc, double watts, uint64_t at_ns)
{
    enum pj_credence credence = pj_sieve_judge(&bmc->sieve, watts, at_ns);
    struct pj_error why;

    bmc->n_readings++;
    if (credence != PJ_READING_DOUBTED) {
        take_reading(bmc, watts, credence, at_ns);
        return;
    }
    pj_error_set(&why, "it gives %.0f W, which is not believed unless later readings bear it out",
                 watts);
    drop_reading(bmc, why.text);
}

static void take_answer(struct pj_bmc *bmc, uint64_t now_ns)
{
    const struct pj_bmc_job *job = bmc->job;
    uint64_t least_ns = job->read == pj_ipmi_read ? IPMI_PAUSE_NS : REDFISH_PAUSE_NS;
    uint64_t busy_ns = bmc->watts > 0 ? job->ended_ns - job->worker.started_ns : 0;

    bmc->is_asked = false;
    pj_format(bmc->where, sizeof bmc->where, "%s", job->query.where);
    hold_until(bmc, MIN(job->ended_ns, now_ns));

    if (job->err == 0) {
        judge_reading(bmc, job->query.watts, MIN(job->ended_ns, now_ns));
        bmc->pause_ns = MIN(MAX(PAUSE_PER_BUSY * busy_ns, least_ns), MAX_PAUSE_NS);
    } else {
        drop_reading(bmc, job->query.error.text);
        bmc->pause_ns = MIN(2 * MAX(bmc->pause_ns, least_ns), MAX_BACKOFF_NS);
    }
    bmc->due_ns =
        job->ended_ns + MAX(bmc->pause_ns, MIN(job->query.retry_after_ns, MAX_RETRY_AFTER_NS));
}

/* A large machine's first reading is always doubted, and its second confirms it. */
static bool awaits_second_reading(const struct pj_bmc *bmc)
{
    return bmc->watts == 0 && bmc->n_readings == 1 && bmc->job->err == 0;
}

/* Many hosts have a BMC with no power reading. That is no fault unless it was asked for. */
static void check_for_answer(struct pj_bmc *bmc, uint64_t now_ns)
{
    if (!bmc->is_asked || !pj_worker_wait(&bmc->job->worker, 0))
        return;

    take_answer(bmc, now_ns);
    if (bmc->holds)
        pj_fault_clear(&bmc->fault, bmc->machine->log, "%s gives the platform's power again",
                       bmc->where);
    else if ((!bmc->rival || bmc->watts > 0) && !awaits_second_reading(bmc))
        pj_fault_raise(&bmc->fault, bmc->machine->log, "%s", bmc->failure.text);
}

/* Before the first sweep, a rival whose count is not 0 is trusted: it has had no time to move. */
static bool is_wanted(const struct pj_bmc *bmc)
{
    enum pj_sensor_health trusted = bmc->has_swept ? PJ_COUNTING : PJ_STILL;

    if (!bmc->job)
        return false;
    if (!bmc->rival)
        return true;
    return bmc->has_device && pj_energy_health(bmc->rival, PJ_PLATFORM) < trusted;
}

static bool start_asking(struct pj_bmc_job *job)
{
    if (job->query.stop_fd < 0)
        job->query.stop_fd = eventfd(0, EFD_CLOEXEC);
    return job->query.stop_fd >= 0 && pj_worker_start(&job->worker) == 0;
}

static void attend(void *self)
{
    struct pj_bmc *bmc = self;
    uint64_t now_ns = pj_now_ns();

    check_for_answer(bmc, now_ns);
    if (!is_wanted(bmc) || now_ns < bmc->due_ns)
        return;

    bmc->is_asked = bmc->is_asked || start_asking(bmc->job);
    bmc->due_ns = now_ns + IPMI_PAUSE_NS;
}

static uint64_t due_ns(const void *self)
{
    const struct pj_bmc *bmc = self;

    return is_wanted(bmc) ? MAX(bmc->due_ns, 1) : UINT64_MAX;
}

static void rescan(void *self, bool hotplug)
{
    struct pj_bmc *bmc = self;

    bmc->has_device = bmc->rival && access(PJ_IPMI_DEVICE, F_OK) == 0;
}

static void close_bmc(void *self)
{
    struct pj_bmc *bmc = self;

    if (!bmc->job)
        return;
    if (bmc->is_asked)
        eventfd_write(bmc->job->query.stop_fd, 1);
    pj_worker_free(&PJ_TAKE(bmc->job)->worker);
    bmc->is_asked = false;
}

/* Once a rival has counted, it keeps the platform, so that no joule comes from both. */
static void fill(void *self, struct pj_snapshot *snapshot)
{
    struct pj_bmc *bmc = self;
    struct pj_energy_sample *pending = &bmc->pending;

    if (bmc->rival && pj_energy_health(bmc->rival, PJ_PLATFORM) == PJ_COUNTING)
        close_bmc(bmc);
    bmc->has_swept = snapshot->begin_ns > 0;
    check_for_answer(bmc, snapshot->end_ns);
    snapshot->health.samples_dropped += bmc->samples_dropped;
    if (!bmc->job || bmc->watts == 0)
        return;

    hold_until(bmc, snapshot->end_ns);

    struct pj_energy_sample *sample = pj_snapshot_add_energy(snapshot, PJ_PLATFORM, 0);
    if (sample) {
        *sample = *pending;
        pending->begin_ns = pending->end_ns;
        pending->energy_uj = 0;
    }
}

int pj_bmc_open(struct pj_bmc *bmc, const struct pj_machine *machine,
                const struct pj_energy *energy, struct pj_error *error)
{
    static const struct pj_job_type type = {"perfjoule bmc", ask, free_job};
    enum pj_platform_option source = pj_options_platform(machine->options);

    bmc->machine = machine;
    bmc->sieve.has_floor = true;
    if (source != PJ_PLATFORM_AUTO && source != PJ_PLATFORM_IPMI && source != PJ_PLATFORM_REDFISH)
        return 0;
    if (source == PJ_PLATFORM_AUTO && machine->options->powercap_root)
        return 0;

    bmc->job = calloc(1, sizeof *bmc->job);
    if (!bmc->job)
        return PJ_NO_MEMORY(error);

    pj_worker_init(&bmc->job->worker, &type);
    bmc->rival = source == PJ_PLATFORM_AUTO ? energy : NULL;
    bmc->job->read = source == PJ_PLATFORM_REDFISH ? pj_redfish_read : pj_ipmi_read;
    bmc->job->query.stop_fd = -1;

    struct pj_error why;
    if (source == PJ_PLATFORM_REDFISH &&
        pj_redfish_init(&bmc->job->query.redfish, machine->options, &why) < 0) {
        pj_error_set(&bmc->failure, "cannot read the platform's power: %.500s", why.text);
        close_bmc(bmc);
        return 0;
    }
    rescan(bmc, false);
    attend(bmc);
    return 0;
}

static void await_answer(struct pj_bmc *bmc)
{
    if (!bmc->is_asked)
        return;
    if (pj_worker_wait(&bmc->job->worker, CHECK_PATIENCE_NS))
        take_answer(bmc, pj_now_ns());
    else
        pj_error_set(&bmc->failure,
                     "the BMC has given no power within %.0f s. The daemon would wait longer; with "
                     "many chassis, RedfishChassis shortens the search",
                     pj_seconds(CHECK_PATIENCE_NS));
}

void pj_bmc_await(struct pj_bmc *bmc)
{
    await_answer(bmc);
    if (bmc->job && !bmc->is_asked && awaits_second_reading(bmc)) {
        bmc->is_asked = start_asking(bmc->job);
        await_answer(bmc);
    }
}

const struct pj_collector_ops pj_bmc_ops = {
    .fill = fill, .attend = attend, .due_ns = due_ns, .rescan = rescan, .close = close_bmc};
