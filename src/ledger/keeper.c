/* SPDX-License-Identifier: MIT */
#include "ledger/keeper.h"

#include "accounting/journal/journal.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "ledger/file.h"

#define LAST_PATIENCE_NS (3 * PJ_SECOND)

struct job {
    struct pj_worker worker;
    struct pj_ledger_file file;
    struct pj_batch batch; /* emptied once it is written */
    bool is_last;
    int err;
    struct pj_error error;
};

struct pj_ledger {
    const struct pj_options *options;
    const struct pj_log *log;
    struct pj_journal *journal;
    struct job *job;
    bool is_writing;
    struct pj_fault fault, full;
};

static void write_batch(void *context)
{
    struct job *job = context;

    job->err = job->batch.end_ns > 0 ? pj_ledger_file_add(&job->file, &job->batch, &job->error) : 0;
    if (job->err == 0 || job->err == -EALREADY)
        pj_batch_empty(&job->batch);
    if (job->is_last)
        pj_ledger_file_finish(&job->file);
}

static void free_job(void *context)
{
    struct job *job = context;

    pj_ledger_file_close(&job->file);
    pj_batch_clear(&job->batch);
    free(job);
}

static void *open_ledger(const struct pj_options *options, const struct pj_log *log)
{
    static const struct pj_job_type type = {"perfjoule books", write_batch, free_job};
    PJ_AUTO_FREE struct pj_ledger *ledger = calloc(1, sizeof *ledger);
    PJ_AUTO_FREE struct job *job = calloc(1, sizeof *job);

    struct pj_journal *journal = ledger && job ? pj_journal_new(options) : NULL;
    if (!journal)
        return NULL;

    pj_worker_init(&job->worker, &type);

    pj_format(job->file.path, sizeof job->file.path, "%s", options->ledger);
    pj_printable(job->file.writer.host, sizeof job->file.writer.host, options->host_name);
    job->file.writer.period_s = options->ledger_period_s;
    job->file.pruner.days = options->ledger_days;
    job->file.lock_fd = -1;

    *ledger =
        (struct pj_ledger){.options = options, .log = log, .journal = journal, .job = PJ_TAKE(job)};
    return PJ_TAKE(ledger);
}

static void complain(struct pj_ledger *ledger, const char *why, bool is_kept)
{
    pj_fault_raise(&ledger->fault, ledger->log, "cannot write the ledger %s: %.500s.%s",
                   ledger->options->ledger, why, is_kept ? " Joules wait in memory meanwhile" : "");
}

/* Takes the result of the last write. Returns false if that is still under way. */
static bool finish_writing(struct pj_ledger *ledger, uint64_t patience_ns)
{
    struct job *job = ledger->job;

    if (!pj_worker_wait(&job->worker, patience_ns)) {
        if (pj_now_ns() - job->worker.started_ns > PJ_STALL_NS)
            complain(ledger, "it does not answer. Put it on a local disk", true);
        return false;
    }
    if (!ledger->is_writing)
        return true;

    ledger->is_writing = false;
    if (job->file.news.text[0])
        pj_log(ledger->log, PJ_WARNING, "the ledger %s %.700s", ledger->options->ledger,
               job->file.news.text);
    job->file.news.text[0] = '\0';

    if (job->err == -EALREADY)
        pj_journal_start_afresh(ledger->journal);
    if (job->err < 0) {
        complain(ledger, job->error.text, job->err != -EALREADY);
    } else {
        pj_fault_clear(&ledger->fault, ledger->log, "the ledger %s is written again",
                       ledger->options->ledger);
        if (!pj_journal_is_full(ledger->journal))
            pj_fault_clear(&ledger->full, ledger->log,
                           "the ledger has each workload's joules again");
    }
    return true;
}

/* A batch that has failed is tried again as it is, so that the file can tell whether it has it. */
static void start_writing(struct pj_ledger *ledger)
{
    struct job *job = ledger->job;

    if (job->batch.end_ns == 0)
        pj_journal_take(ledger->journal, &job->batch);
    ledger->is_writing = pj_worker_start(&job->worker) == 0;
}

static void take_results(void *self, const struct pj_allocation *allocation,
                         const struct pj_report *report)
{
    struct pj_ledger *ledger = self;
    const char *inside_host = allocation->snapshot->inside_host ?: "";

    finish_writing(ledger, 0);
    pj_journal_add(ledger->journal, allocation);
    if (pj_journal_is_full(ledger->journal))
        pj_fault_raise(&ledger->full, ledger->log,
                       "no more can wait in memory for the ledger, so workloads' joules now go to "
                       "`other`, and later ones will be a gap");
    if (ledger->is_writing)
        return;

    struct pj_writer *writer = &ledger->job->file.writer;
    pj_format(writer->inside_host, sizeof writer->inside_host, "%s", inside_host);
    start_writing(ledger);
}

static bool is_failing(const void *self)
{
    const struct pj_ledger *ledger = self;

    return ledger->fault.standing || ledger->full.standing;
}

static void close_ledger(void *self)
{
    struct pj_ledger *ledger = self;

    /* Two writes: one for a batch that has failed earlier, and one for all that came after it. */
    struct job *job = ledger->job;
    bool is_idle = finish_writing(ledger, pj_now_ns() - job->worker.started_ns + LAST_PATIENCE_NS);
    for (int i = 0; is_idle && i < 2; i++) {
        job->is_last = i == 1;
        start_writing(ledger);
        is_idle = finish_writing(ledger, LAST_PATIENCE_NS);
    }
    if (!is_idle || job->batch.end_ns > 0 || pj_journal_batch(ledger->journal)->end_ns > 0)
        pj_log(ledger->log, PJ_ERROR,
               "the ledger %s could not be written before the stop, so it has a gap",
               ledger->options->ledger);
    pj_worker_free(&job->worker);
    pj_journal_free(ledger->journal);
    free(ledger);
}

const struct pj_sink_type pj_ledger_sink = {
    .is_wanted = pj_options_keep_ledger,
    .open = open_ledger,
    .take_results = take_results,
    .is_failing = is_failing,
    .failure_metric = "ledger_failing",
    .close = close_ledger,
};
