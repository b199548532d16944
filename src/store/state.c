/* SPDX-License-Identifier: MIT */
#include "store/state.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/worker.h"
#include "store/calibration_json.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SAVE_PERIOD_NS (60 * PJ_SECOND)
#define FIRST_SAVE_SWEEP 4
#define MAX_STATE_SIZE (16 << 20)
#define MAX_SET_ASIDE 20
#define LOAD_PATIENCE_NS (500 * PJ_MILLISECOND)
#define SAVE_PATIENCE_NS (2 * PJ_SECOND)

struct pj_state_job {
    struct pj_worker worker;
    int (*task)(struct pj_state_job *job);
    int err;
    char *text;
    bool durable;
    char other_path[PATH_MAX + sizeof ".unused-00"], path[];
};

static int read_file(struct pj_state_job *job)
{
    return pj_file_read_whole(job->path, MAX_STATE_SIZE, &job->text);
}

static int set_aside(struct pj_state_job *job)
{
    for (int i = 1; i <= MAX_SET_ASIDE; i++) {
        struct stat status;

        pj_format(job->other_path, sizeof job->other_path, "%s.unused-%d", job->path, i);
        if (lstat(job->other_path, &status) < 0)
            return rename(job->path, job->other_path) < 0 ? -errno : 0;
    }
    return -EEXIST;
}

/* Writes a new file and renames it, so that a crash leaves the old file or the new one. */
static int replace_file(struct pj_state_job *job)
{
    /* Never write through what is there already: it could be a link that somebody planted. */
    pj_format(job->other_path, sizeof job->other_path, "%s.new", job->path);
    unlink(job->other_path);

    PJ_AUTO_CLOSE int fd = open(job->other_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int err = fd < 0 ? -errno : pj_fd_write(fd, job->text, strlen(job->text));
    if (err == 0 && ((job->durable && fsync(fd) < 0) || rename(job->other_path, job->path) < 0))
        err = -errno;
    if (err < 0)
        unlink(job->other_path);
    return err;
}

static void run_job(void *context)
{
    struct pj_state_job *job = context;

    job->err = job->task(job);
}

static void free_job(void *job)
{
    free(((struct pj_state_job *)job)->text);
    free(job);
}

static void start(struct pj_state_job *job, int (*task)(struct pj_state_job *job))
{
    job->task = task;
    if (pj_worker_start(&job->worker) < 0)
        job->err = -ENOMEM; /* no thread, which is a shortage too */
}

int pj_state_open(struct pj_state *state, struct pj_calibration *calibration,
                  const struct pj_log *log)
{
    static const struct pj_job_type type = {"perfjoule state", run_job, free_job};
    const struct pj_options *options = calibration->options;

    *state = (struct pj_state){.options = options, .log = log, .calibration = calibration};
    if (!options->state_file || !*options->state_file)
        return 0;

    state->job = calloc(1, sizeof *state->job + strlen(options->state_file) + 1);
    if (!state->job)
        return -ENOMEM;

    pj_worker_init(&state->job->worker, &type);
    stpcpy(state->job->path, options->state_file);
    return 0;
}

static bool is_done(struct pj_state *state, uint64_t patience_ns)
{
    const char *path = state->options->state_file;
    bool is_idle = pj_worker_wait(&state->job->worker, patience_ns);

    if (is_idle)
        pj_fault_clear(&state->slow, state->log, "StateFile %s answers again", path);
    else if (patience_ns > 0 || pj_now_ns() - state->job->worker.started_ns > SAVE_PATIENCE_NS)
        pj_fault_raise(&state->slow, state->log,
                       "StateFile %s does not answer, so the calibration is not loaded or saved "
                       "until it does. Put it on a local disk",
                       path);
    return is_idle;
}

/* Returns as pj_calibration_unpack(), or -ENOENT, or -EINVAL for a file whose contents are at
 * fault, or another -errno. */
static int parse(struct pj_state_job *job, size_t n_sockets, struct pj_calibration *calibration,
                 struct pj_error *error)
{
    PJ_AUTO_FREE char *text = PJ_TAKE(job->text);
    PJ_AUTO(json_decref) json_t *json = NULL;

    if (job->err == -EISDIR)
        return PJ_FAIL(error, job->err, "is not a regular file");
    if (job->err == -EFBIG)
        return PJ_FAIL(error, -EINVAL, "is too large to be a calibration");
    if (job->err < 0)
        return PJ_FAIL(error, job->err == -EINVAL ? -EIO : job->err, "cannot be read (%s)",
                       pj_strerror(job->err));
    if (pj_json_parse(text, 0, PJ_SMALL_TREE_BYTES, &json) == -ENOMEM)
        return -ENOMEM;
    return pj_calibration_unpack(json, n_sockets, calibration, error);
}

static void give_up(struct pj_state *state)
{
    state->stage = PJ_STATE_READ_ONLY;
    pj_log(state->log, PJ_WARNING,
           "StateFile %s %s. It is left as it is; calibration starts afresh and is not saved. "
           "Remove it, or name another StateFile",
           state->options->state_file, state->unusable.text);
}

static void take_file(struct pj_state *state, size_t n_sockets)
{
    const char *path = state->options->state_file;

    int err = parse(state->job, n_sockets, state->calibration, &state->unusable);
    malloc_trim(0);
    if (err == 0)
        pj_log(state->log, PJ_INFO, "the calibration carries on from %s", path);
    if (err == PJ_FLOORS_ONLY)
        pj_log(state->log, PJ_INFO,
               "the floors and k carry on from %s. Its power model was for other events or from an "
               "older release, and is learned afresh",
               path);

    if (pj_is_shortage(err)) {
        state->stage = PJ_STATE_UNREAD;
    } else if (!state->options->is_daemon) {
        state->stage = PJ_STATE_READ_ONLY;
        if (err < 0)
            pj_log(state->log, err == -ENOENT ? PJ_INFO : PJ_WARNING,
                   "StateFile %s %s, so calibration starts afresh", path, state->unusable.text);
    } else if (err >= 0 || err == -ENOENT) {
        state->stage = PJ_STATE_WRITABLE;
    } else if (err == -EINVAL) {
        state->stage = PJ_STATE_SETTING_ASIDE;
        start(state->job, set_aside);
    } else {
        give_up(state);
    }
}

void pj_state_load(struct pj_state *state, size_t n_sockets)
{
    if (state->job && state->stage == PJ_STATE_UNREAD) {
        state->stage = PJ_STATE_READING;
        start(state->job, read_file);
    }
    if (state->stage == PJ_STATE_READING && is_done(state, LOAD_PATIENCE_NS))
        take_file(state, n_sockets);
    if (state->stage != PJ_STATE_SETTING_ASIDE || !is_done(state, LOAD_PATIENCE_NS))
        return;

    state->stage = PJ_STATE_WRITABLE;
    if (state->job->err < 0)
        give_up(state);
    else
        pj_log(state->log, PJ_WARNING,
               "StateFile %s %s. It is kept as %s, and calibration starts afresh",
               state->options->state_file, state->unusable.text, state->job->other_path);
}

static void finish_saving(struct pj_state *state, uint64_t patience_ns)
{
    if (state->stage != PJ_STATE_WRITING || !is_done(state, patience_ns))
        return;

    state->stage = PJ_STATE_WRITABLE;
    free(PJ_TAKE(state->job->text));
    if (state->job->err == 0)
        pj_fault_clear(&state->unsaved, state->log, "the calibration is being saved again");
    else
        pj_fault_raise(&state->unsaved, state->log,
                       "cannot save the calibration to %s: %s. Make room or grant access there, or "
                       "name another StateFile",
                       state->options->state_file, pj_strerror(state->job->err));
}

static void start_saving(struct pj_state *state, bool durable)
{
    PJ_AUTO(json_decref) json_t *json = NULL;

    if (state->stage != PJ_STATE_WRITABLE ||
        pj_calibration_pack(state->calibration, state->n_sockets, &json) < 0 || !json)
        return;

    state->job->text = json_dumps(json, JSON_INDENT(1));
    state->job->durable = durable;
    if (state->job->text) {
        state->stage = PJ_STATE_WRITING;
        start(state->job, replace_file);
    }
}

/* Early sweeps teach the most, so at first it is saved whenever their number has doubled. */
void pj_state_tick(struct pj_state *state, size_t n_sockets)
{
    unsigned n = ++state->n_sweeps;
    uint64_t now_ns = pj_now_ns();

    state->n_sockets = n_sockets;
    finish_saving(state, 0);
    if (n >= FIRST_SAVE_SWEEP &&
        ((n & (n - 1)) == 0 || now_ns - state->saved_ns >= SAVE_PERIOD_NS)) {
        state->saved_ns = now_ns;
        start_saving(state, false);
    }
}

void pj_state_close(struct pj_state *state)
{
    finish_saving(state, SAVE_PATIENCE_NS);
    if (state->n_sweeps > 0)
        start_saving(state, true);
    finish_saving(state, SAVE_PATIENCE_NS);
    if (state->job)
        pj_worker_free(&state->job->worker);
}
