/* SPDX-License-Identifier: MIT */
#include "store/recorder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "store/calibration_json.h"
#include "store/recording.h"
#include "store/recording_pack.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#define MAX_BACKLOG (16 << 20)
#define FLUSH_PATIENCE_NS (2 * PJ_SECOND)

#define NOT_A_RECORDING (-EILSEQ)

struct lines {
    char *text;
    size_t length, capacity;
    bool has_hole; /* Jansson carries on if its callback fails within an object's key */
};

struct job {
    struct pj_worker worker;
    int fd, err;
    off_t size, max_size;
    struct lines lines;
    char path[];
};

struct pj_recorder {
    const struct pj_options *options;
    const struct pj_log *log;
    struct job *job;
    struct lines backlog;
    struct pj_samples before; /* the ids and labels in the last line */
    unsigned n_loads;         /* of the calibration, at the last line */
    bool has_header, is_writing;
    int err;
    struct pj_fault fault;
};

/* Sets the size to that of the file's whole lines. A crash or a full disk can leave half of one. */
static int find_last_line_end(struct job *job)
{
    char block[4096];

    while (job->size > 0) {
        off_t begin = MAX(job->size - (off_t)sizeof block, 0);

        ssize_t length = pread(job->fd, block, (size_t)(job->size - begin), begin);
        if (length < 0)
            return -errno;

        const char *newline = memrchr(block, '\n', (size_t)length);
        job->size = newline ? begin + (newline - block) + 1 : begin;
        if (newline)
            break;
    }
    return 0;
}

static int open_file(struct job *job)
{
    char start[sizeof PJ_RECORDING_MAGIC - 1];
    struct stat status;

    /* A pipe that we could read too would never tell us that its reader has gone. */
    bool is_special = stat(job->path, &status) == 0 && !S_ISREG(status.st_mode);
    int access = is_special ? O_WRONLY : O_RDWR | O_CREAT | O_APPEND;

    job->size = 0;
    job->fd = open(job->path, access | O_CLOEXEC | O_NOCTTY, 0600);
    if (job->fd < 0)
        return -errno;
    if (is_special)
        return 0;
    if ((flock(job->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
        fstat(job->fd, &status) < 0)
        return -errno;

    ssize_t length = pread(job->fd, start, sizeof start, 0);
    if (length < 0)
        return -errno;
    if (memcmp(start, PJ_RECORDING_MAGIC, (size_t)length) != 0)
        return NOT_A_RECORDING;

    job->size = status.st_size;
    int err = find_last_line_end(job);
    if (err == 0 && job->size < status.st_size && ftruncate(job->fd, job->size) < 0)
        return -errno;
    return err;
}

static void write_lines(void *context)
{
    struct job *job = context;

    job->err = job->fd < 0 ? open_file(job) : 0;
    if (job->err == 0 && job->size + (off_t)job->lines.length > job->max_size)
        job->err = -EFBIG;
    if (job->err == 0)
        job->err = pj_fd_write(job->fd, job->lines.text, job->lines.length);

    job->size += (off_t)job->lines.length;
    if (job->err < 0) {
        pj_close_cleanup(&job->fd);
        job->fd = -1;
    }
}

static void free_job(void *context)
{
    struct job *job = context;

    pj_close_cleanup(&job->fd);
    free(job->lines.text);
    free(job);
}

static void explain(const struct pj_recorder *recorder, struct pj_error *why)
{
    int err = recorder->err;

    if (err == -EFBIG)
        pj_error_set(
            why, "it has reached RecordMegabytes (%d). Move it away and start again, or raise that",
            recorder->options->record_megabytes);
    else if (err == NOT_A_RECORDING)
        pj_error_set(why, "it is not a recording, and is left as it is. Name another file");
    else if (err == -EWOULDBLOCK)
        pj_error_set(why, "another process is recording to it. Name another file");
    else if (err == -ETIMEDOUT)
        pj_error_set(why, "it does not answer. Put it on a local disk");
    else
        pj_error_set(why, "%s. Make room or grant access there, or name another file",
                     pj_strerror(err));
}

/* Later lines depend on the ones that are lost, so the recording must start again with a header. */
static void fail(struct pj_recorder *recorder, int err)
{
    struct pj_error why;

    recorder->err = err;
    recorder->has_header = false;
    explain(recorder, &why);
    pj_fault_raise(&recorder->fault, recorder->log, "cannot record to %s: %s",
                   recorder->options->record, why.text);
}

/* Takes the result of the last write. Returns false if that is still under way. */
static bool finish_writing(struct pj_recorder *recorder, uint64_t patience_ns)
{
    struct job *job = recorder->job;

    if (!pj_worker_wait(&job->worker, patience_ns))
        return false;
    if (recorder->is_writing && job->err < 0) {
        recorder->backlog.length = 0;
        fail(recorder, job->err);
    } else if (recorder->is_writing && job->lines.length > 0) {
        recorder->err = 0;
        pj_fault_clear(&recorder->fault, recorder->log, "recording to %s again",
                       recorder->options->record);
    }
    recorder->is_writing = false;
    return true;
}

static void start_writing(struct pj_recorder *recorder)
{
    struct job *job = recorder->job;
    struct lines written = job->lines;

    job->lines = recorder->backlog;
    recorder->backlog = (struct lines){.text = written.text, .capacity = written.capacity};

    int err = pj_worker_start(&job->worker);
    recorder->is_writing = err == 0;
    if (err < 0)
        fail(recorder, -ENOMEM);
}

static int add_text(const char *text, size_t length, void *context)
{
    struct lines *lines = context;

    lines->has_hole |= PJ_RESERVE(lines->text, lines->capacity, lines->length + length) < 0;
    if (lines->has_hole)
        return -1;
    memcpy(lines->text + lines->length, text, length);
    lines->length += length;
    return 0;
}

/* Adds all of the line or none, and frees the JSON. Returns 0 or -ENOMEM. */
static int add_line(struct lines *lines, json_t *json)
{
    size_t length = lines->length;
    bool is_added = json && json_dump_callback(json, add_text, lines, JSON_COMPACT) == 0 &&
                    add_text("\n", 1, lines) == 0;

    json_decref(json);
    if (!is_added)
        lines->length = length;
    lines->has_hole = false;
    return is_added ? 0 : -ENOMEM;
}

static int remember_labels(struct pj_samples *before, const struct pj_samples *cgroups)
{
    pj_samples_empty(before);
    for (size_t i = 0; i < cgroups->count; i++) {
        if (!pj_samples_add(before, cgroups->items[i].id, cgroups->items[i].labels))
            return -ENOMEM;
    }
    return 0;
}

static int add_lines(struct pj_recorder *recorder, const struct pj_snapshot *snapshot,
                     const struct pj_calibration *learned)
{
    PJ_AUTO(json_decref) json_t *calibration = NULL;
    bool is_news = !recorder->has_header || recorder->n_loads != learned->n_loads;

    recorder->n_loads = learned->n_loads;
    if (is_news && pj_calibration_pack(learned, snapshot->n_sockets, &calibration) < 0)
        return -ENOMEM;
    if (!recorder->has_header) {
        pj_samples_empty(&recorder->before);
        if (add_line(&recorder->backlog,
                     pj_recording_pack_header(snapshot->setup, recorder->options)) < 0)
            return -ENOMEM;
    }
    recorder->has_header = true;

    PJ_AUTO(json_decref) json_t *sweep = pj_recording_pack_sweep(snapshot, &recorder->before);
    if (calibration && json_object_set_new(sweep, "calibration", PJ_TAKE(calibration)) < 0)
        return -ENOMEM;
    return add_line(&recorder->backlog, PJ_TAKE(sweep))
               ?: remember_labels(&recorder->before, &snapshot->cgroups);
}

/* The calibration is the one that the sweep starts from. */
static void take_snapshot(void *self, const struct pj_snapshot *snapshot,
                          const struct pj_calibration *calibration)
{
    struct pj_recorder *recorder = self;
    bool is_idle = finish_writing(recorder, 0);

    if (recorder->err == -EFBIG)
        return;

    int err = recorder->backlog.length > MAX_BACKLOG ? -ETIMEDOUT
                                                     : add_lines(recorder, snapshot, calibration);
    if (err < 0)
        fail(recorder, err);
    if (is_idle && recorder->backlog.length > 0)
        start_writing(recorder);
}

static int flush(void *self)
{
    struct pj_recorder *recorder = self;

    if (finish_writing(recorder, FLUSH_PATIENCE_NS) && recorder->backlog.length > 0)
        start_writing(recorder);
    if (!finish_writing(recorder, FLUSH_PATIENCE_NS))
        fail(recorder, -ETIMEDOUT);
    return recorder->err;
}

static bool is_wanted(const struct pj_options *options)
{
    return options->record && *options->record;
}

static void *open_recorder(const struct pj_options *options, const struct pj_log *log)
{
    static const struct pj_job_type type = {"perfjoule write", write_lines, free_job};
    PJ_AUTO_FREE struct pj_recorder *recorder = calloc(1, sizeof *recorder);

    struct job *job = recorder ? calloc(1, sizeof *job + strlen(options->record) + 1) : NULL;
    if (!job)
        return NULL;

    pj_worker_init(&job->worker, &type);
    job->fd = -1;
    job->max_size = (off_t)options->record_megabytes * 1000000;
    stpcpy(job->path, options->record);

    *recorder = (struct pj_recorder){.options = options, .log = log, .job = job};
    start_writing(recorder);
    return PJ_TAKE(recorder);
}

static void close_recorder(void *self)
{
    struct pj_recorder *recorder = self;

    flush(recorder);
    pj_worker_free(&recorder->job->worker);
    pj_samples_empty(&recorder->before);
    free(recorder->before.items);
    free(recorder->backlog.text);
    free(recorder);
}

const struct pj_sink_type pj_recorder_sink = {
    .is_wanted = is_wanted,
    .open = open_recorder,
    .take_snapshot = take_snapshot,
    .flush = flush,
    .close = close_recorder,
};
