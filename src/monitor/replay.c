/* SPDX-License-Identifier: MIT */
#include "monitor/replay.h"

#include "base/text.h"
#include "config/selection.h"
#include "store/calibration_json.h"
#include "store/recording.h"
#include "store/recording_unpack.h"
#include "store/state.h"

#include <string.h>

#define MAX_LINE_MB 64
#define MAX_TREE_BYTES (1 << 30)

struct pj_replay {
    FILE *stream;
    const char *name;
    const struct pj_options *given;
    const struct pj_log *log;
    char *line;
    size_t capacity, n_lines;
    struct pj_fault unrecorded;

    /* Each header starts these afresh, as a restart does in the daemon. */
    bool has_header;
    struct pj_options options; /* shares its strings with `given`, but not its groupings */
    struct pj_setup setup;
    struct pj_snapshot snapshot, before;
    struct pj_selection *selection;
    struct pj_accounting *accounting;
    struct pj_state state;
};

struct pj_replay *pj_replay_new(FILE *stream, const char *name, const struct pj_options *options,
                                const struct pj_log *log)
{
    struct pj_replay *replay = calloc(1, sizeof *replay);

    if (replay) {
        replay->stream = stream;
        replay->name = name;
        replay->given = options;
        replay->log = log;
    }
    return replay;
}

static void end_run(struct pj_replay *replay)
{
    if (!replay->has_header)
        return;

    pj_state_close(&replay->state);
    pj_accounting_free(PJ_TAKE(replay->accounting));
    pj_selection_free(PJ_TAKE(replay->selection));
    pj_snapshot_clear(&replay->snapshot);
    pj_snapshot_clear(&replay->before);
    replay->has_header = false;
}

void pj_replay_free(struct pj_replay *replay)
{
    if (!replay)
        return;
    end_run(replay);
    pj_groupings_clear(&replay->options.groupings);
    free(replay->line);
    free(replay);
}

static int refuse_line(const struct pj_replay *replay, const char *why, struct pj_error *error)
{
    if (!replay->has_header && replay->n_lines <= 1)
        return PJ_FAIL(
            error, -EINVAL,
            "%s is not a recording: it must begin with the header that `perfjoule record` "
            "writes. If it is compressed, unpack it first",
            replay->name);
    return PJ_FAIL(error, -EINVAL,
                   "%s is corrupt at line %zu: %.200s. `head -n %zu` gives the part that replays",
                   replay->name, replay->n_lines, why, replay->n_lines - 1);
}

/* Returns 1 for a line that ends in a newline, 0 for the rest of the stream, or -errno. */
static int read_line(struct pj_replay *replay, struct pj_error *error)
{
    replay->n_lines++;
    for (size_t length = 0; length <= (size_t)MAX_LINE_MB << 20; length++) {
        int c = getc_unlocked(replay->stream);

        if (length >= replay->capacity &&
            PJ_RESERVE(replay->line, replay->capacity, length + 4096) < 0)
            return PJ_NO_MEMORY(error);
        if (c == EOF && ferror(replay->stream))
            return PJ_FAIL(error, -EIO, "cannot read %s: %s", replay->name, pj_strerror(-errno));
        if (c == EOF || c == '\n') {
            replay->line[length] = '\0';
            return c == '\n';
        }

        /* A NUL, as a power cut leaves them, must not pass for the end of a good line. */
        replay->line[length] = (char)(c == '\0' ? '?' : c);
    }
    return refuse_line(replay, "it is longer than 64 MiB", error);
}

/* Returns 1, 0 at the end, or -errno. */
static int read_json(struct pj_replay *replay, json_t **out, struct pj_error *error)
{
    const char *text;
    int is_whole;

    do {
        is_whole = read_line(replay, error);
        if (is_whole < 0)
            return is_whole;
        text = pj_trim_file(replay->line);
        if (!*text && is_whole && !replay->has_header)
            replay->n_lines--; /* so that the first header is line 1 */
    } while (!*text && is_whole);

    if (!*text)
        return replay->has_header ? 0 : PJ_FAIL(error, -EINVAL, "%s is empty", replay->name);

    int err = pj_json_parse(text, 0, MAX_TREE_BYTES, out);
    if (err == 0)
        return 1;
    if (err == -ENOMEM)
        return PJ_NO_MEMORY(error);

    bool starts_header =
        pj_skip_prefix(text, PJ_RECORDING_MAGIC) || pj_skip_prefix(PJ_RECORDING_MAGIC, text);
    if (is_whole || !(replay->has_header || starts_header))
        return refuse_line(replay, "it is not JSON", error);

    pj_log(replay->log, PJ_WARNING, "%s is cut off in line %zu, and has been replayed up to there",
           replay->name, replay->n_lines);
    return 0;
}

/* The flags come first: their keys replace a recorded grouping's, and their rules go before. */
static int add_given_groupings(struct pj_replay *replay, struct pj_error *error)
{
    const struct pj_groupings *given = &replay->given->groupings;
    struct pj_groupings recorded = replay->options.groupings, *all = &replay->options.groupings;
    struct pj_error allowed = {"more memory"};

    for (size_t i = 0; i < given->tags.count; i++) {
        if (!pj_strings_has(&recorded.tags, given->tags.items[i]))
            pj_fault_raise(&replay->unrecorded, replay->log,
                           "%s does not have %s. Name it in a GroupBy when recording", replay->name,
                           given->tags.items[i]);
    }

    *all = (struct pj_groupings){0};
    int err =
        pj_groupings_merge(all, given, &allowed) ?: pj_groupings_merge(all, &recorded, &allowed);
    pj_groupings_clear(&recorded);
    if (err < 0)
        return PJ_FAIL(error, err, "with the recorded groups, a replay takes %.200s", allowed.text);
    return 0;
}

static int take_header(struct pj_replay *replay, json_t *json, struct pj_error *error)
{
    const char *format;
    struct pj_error why;
    json_int_t version;

    if (json_unpack(json, "{ss sI}", "format", &format, "version", &version) < 0 ||
        strcmp(format, PJ_RECORDING_FORMAT) != 0 || version < 1)
        return refuse_line(replay, "it is not a header", error);
    if (version > PJ_RECORDING_VERSION)
        return PJ_FAIL(error, -EINVAL,
                       "%s is from a newer perfjoule at line %zu (version %lld of the format; this "
                       "one reads up to %d). Upgrade perfjoule to replay it",
                       replay->name, replay->n_lines, version, PJ_RECORDING_VERSION);

    end_run(replay);
    pj_groupings_clear(&replay->options.groupings);
    replay->options = *replay->given;
    replay->options.groupings = (struct pj_groupings){0};
    if (pj_recording_unpack_header(json, &replay->setup, &replay->options, &why) < 0)
        return PJ_FAIL(error, -EINVAL, "%s is corrupt in the header at line %zu: %.200s",
                       replay->name, replay->n_lines, why.text);

    int err = add_given_groupings(replay, error);
    if (err < 0)
        return err;

    replay->accounting = pj_accounting_new(&replay->options, &replay->setup);
    if (!replay->accounting)
        return PJ_NO_MEMORY(error);

    replay->has_header = true;
    replay->snapshot.setup = &replay->setup;
    replay->selection =
        pj_selection_new(&replay->options, "Cgroup", &replay->options.selectors, replay->log);
    err = pj_state_open(&replay->state, pj_accounting_calibration(replay->accounting), replay->log);
    if (err < 0 || !replay->selection)
        return PJ_NO_MEMORY(error);
    return pj_options_check(&replay->options, error);
}

/* A cgroup that the options leave out keeps its labels for later lines, but its work is `other`. */
static void leave_out_unselected(struct pj_replay *replay)
{
    for (size_t i = 0; i < replay->snapshot.cgroups.count; i++) {
        struct pj_sample *sample = &replay->snapshot.cgroups.items[i];

        if (!pj_selection_admits(replay->selection, sample->labels))
            *sample = (struct pj_sample){sample->id, sample->labels, PJ_NO_COUNTS,
                                         .is_pending = true, .operands = PJ_NO_COUNTS};
    }
    if (replay->before.end_ns == 0)
        pj_selection_warn_of_unmatched(replay->selection, "/");
}

static int take_sweep(struct pj_replay *replay, json_t *json, struct pj_error *error)
{
    json_t *calibration = json_object_get(json, "calibration");
    struct pj_snapshot spare = replay->before;
    struct pj_error why, what;

    replay->before = replay->snapshot;
    replay->snapshot = spare;

    int err = pj_recording_unpack_sweep(json, &replay->before, &replay->snapshot, &why);
    if (err == 0 && replay->options.state_file) {
        pj_state_load(&replay->state, replay->snapshot.n_sockets);
    } else if (err == 0 && calibration) {
        err = pj_calibration_unpack(calibration, replay->snapshot.n_sockets,
                                    pj_accounting_calibration(replay->accounting), &what);
        if (err < 0)
            pj_error_set(&why, "its calibration %.200s", what.text);
    }
    if (err == -ENOMEM)
        return PJ_NO_MEMORY(error);
    if (err < 0)
        return refuse_line(replay, why.text, error);

    leave_out_unselected(replay);
    pj_accounting_sweep(replay->accounting, &replay->snapshot);
    return 1;
}

int pj_replay_next(struct pj_replay *replay, struct pj_error *error)
{
    for (;;) {
        PJ_AUTO(json_decref) json_t *json = NULL;

        int found = read_json(replay, &json, error);
        if (found <= 0)
            return found;
        if (replay->has_header && !json_object_get(json, "format"))
            return take_sweep(replay, json, error);

        int err = take_header(replay, json, error);
        if (err < 0)
            return err;
    }
}

const struct pj_accounting *pj_replay_accounting(const struct pj_replay *replay)
{
    return replay->accounting;
}
