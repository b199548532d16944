/* SPDX-License-Identifier: MIT */
#include "ledger/export.h"

#include "base/clock.h"
#include "base/text.h"
#include "ledger/version1.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define LOCK_PATIENCE_NS (600 * PJ_SECOND)
#define MAX_HOST_LENGTH 180 /* in the file's name */

static int make_paths(const struct pj_reader *ledger, const char *directory, char path[PATH_MAX],
                      char draft[PATH_MAX])
{
    PJ_AUTO_FREE char *absolute = realpath(directory, NULL);
    char name[NAME_MAX + 1];

    if (!absolute)
        return -errno;

    /* A name that began with a dot would be hidden from a bill. */
    pj_format(name, sizeof name, "%.*s-%s", MAX_HOST_LENGTH, ledger->host, ledger->id);
    for (char *c = name; *c; c++) {
        if (!isalnum((unsigned char)*c) && *c != '-' && (*c != '.' || c == name))
            *c = '_';
    }
    return pj_format(path, PATH_MAX, "%s/%s.db", absolute, name)
               ?: pj_format(draft, PATH_MAX, "%s/.%s.new", absolute, name);
}

/* Clones may export under one name at once, so the draft is also the lock. Whoever held it before
 * has renamed it, and then we try again. Returns its descriptor, or -errno. */
static int open_draft(const char *path)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
    struct stat held, named;

    for (uint64_t until_ns = pj_now_ns() + LOCK_PATIENCE_NS; pj_ns_until(until_ns) > 0;) {
        PJ_AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0640);
        if (fd < 0 || fstat(fd, &held) < 0)
            return -errno;

        if (fcntl(fd, F_OFD_SETLK, &lock) < 0) {
            if (errno != EAGAIN && errno != EACCES)
                return -errno;
            pj_sleep_ns(50 * PJ_MILLISECOND);
        } else if (stat(path, &named) == 0 && named.st_ino == held.st_ino) {
            if (ftruncate(fd, 0) < 0 || fchmod(fd, 0640) < 0)
                return -errno;

            /* The lock is the open file's, so a copy of the descriptor keeps it. */
            int locked = fcntl(fd, F_DUPFD_CLOEXEC, 0);
            return locked < 0 ? -errno : locked;
        }
    }
    return -EBUSY;
}

static int name_file(int err, const char *path, struct pj_error *error)
{
    struct pj_error cause = *error;

    return err < 0 ? PJ_FAIL(error, err, "%.300s: %.500s", path, cause.text) : 0;
}

/* The draft begins as a copy of `base`. If that is the earlier export, the ledger is merged in. */
static int write_draft(struct pj_export *export, struct pj_reader *ledger, struct pj_reader *base,
                       const char *path, struct pj_error *error)
{
    int err = pj_reader_copy(base, path, error);
    if (err < 0)
        return name_file(err, export->path, error);

    PJ_AUTO(pj_sql_close) struct pj_sql *draft = pj_sql_open(path, PJ_SQL_WRITE);
    if (!draft)
        return PJ_NO_MEMORY(error);

    /* A draft that fails is thrown away, so it needs no journal. */
    pj_sql_script(draft, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
    if (pj_sql_run(draft, "PRAGMA user_version", NULL) == 1)
        pj_version1_migrate(draft);

    if (base == ledger)
        export->merge.n_copied = (size_t)pj_sql_run(draft, "SELECT count(*) FROM entries", NULL);
    else
        err = pj_merge(&export->merge, ledger, base, draft, error);

    pj_sql_script(draft, "COMMIT");
    return err ?: name_file(pj_sql_error(draft, error), export->path, error);
}

static int fill_draft(struct pj_export *export, struct pj_reader *ledger, const char *draft,
                      struct pj_error *error)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *before = NULL;

    int err = pj_reader_open(export->path, &before, error);
    if (err == -ENOENT && access(export->path, F_OK) < 0 && errno == ENOENT)
        return write_draft(export, ledger, ledger, draft, error);
    if (err == 0)
        return write_draft(export, ledger, before, draft, error);

    name_file(err, export->path, error);
    pj_append(error->text, sizeof error->text, ". ",
              "It is left as it is. Move it away, and export again");
    return err;
}

static int publish(int fd, const char *draft, const char *path, const char *directory)
{
    PJ_AUTO_CLOSE int directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (directory_fd < 0 || fsync(fd) < 0 || rename(draft, path) < 0)
        return -errno;

    /* Some network file systems cannot sync a directory. */
    return fsync(directory_fd) < 0 && errno != EINVAL ? -errno : 0;
}

static int refuse_directory(int err, const char *directory, struct pj_error *error)
{
    if (err == -EBUSY)
        return PJ_FAIL(error, err, "another export to %.300s does not end. Stop that one",
                       directory);
    return PJ_FAIL(error, err, "%.300s: %s. Name a directory that exists and can be written to",
                   directory, pj_strerror(err));
}

int pj_export(struct pj_export *export, const char *ledger_path, const char *directory,
              struct pj_error *error)
{
    PJ_AUTO(pj_reader_close) struct pj_reader *ledger = NULL;
    char draft[PATH_MAX];

    int err = pj_reader_open(ledger_path, &ledger, error);
    if (err < 0)
        return err;

    err = make_paths(ledger, directory, export->path, draft);
    PJ_AUTO_CLOSE int fd = err < 0 ? err : open_draft(draft);
    if (fd < 0)
        return refuse_directory(fd, directory, error);

    err = fill_draft(export, ledger, draft, error);
    if (err < 0) {
        unlink(draft);
        return err;
    }

    err = publish(fd, draft, export->path, directory);
    return err < 0 ? refuse_directory(err, directory, error) : 0;
}
