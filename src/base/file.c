/* SPDX-License-Identifier: MIT */
#include "base/file.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define READING (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

PJ_DEFINE_CLEANUP(DIR *, closedir)

static int join(char path[PATH_MAX], const char *dir, const char *name)
{
    if (strlen(dir) + 1 + strlen(name) >= PATH_MAX)
        return -ENAMETOOLONG;

    stpcpy(stpcpy(stpcpy(path, dir), "/"), name);
    return 0;
}

/* Reads until the end of the file or of the buffer, or else once. Returns the length, or -errno. */
static ssize_t fill(int fd, void *buffer, size_t size, bool once)
{
    size_t length = 0;

    while (length < size) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)buffer + length, size - length));
        if (got < 0)
            return -errno;
        length += (size_t)got;
        if (got == 0 || once)
            break;
    }
    return (ssize_t)length;
}

/* Takes what open() has returned, and closes it. */
static int read_text(int opened, char *buffer, size_t size, bool once)
{
    PJ_AUTO_CLOSE int fd = opened;

    ssize_t length = fd < 0 ? -errno : fill(fd, buffer, size - 1, once);
    if (length < 0)
        return (int)length;

    while (length > 0 && strchr(PJ_SPACES, buffer[length - 1]))
        length--;
    buffer[length] = '\0';
    return 0;
}

int pj_file_read(const char *dir, const char *name, char *buffer, size_t size)
{
    char path[PATH_MAX];

    return join(path, dir, name) ?: read_text(open(path, READING), buffer, size, false);
}

int pj_file_read_once(const char *dir, const char *name, char *buffer, size_t size)
{
    return pj_file_read_once_at(AT_FDCWD, dir, name, buffer, size);
}

int pj_file_read_once_at(int at_fd, const char *dir, const char *name, char *buffer, size_t size)
{
    char path[PATH_MAX];

    return join(path, dir, name) ?: read_text(openat(at_fd, path, READING), buffer, size, true);
}

int pj_file_read_u64(const char *dir, const char *name, uint64_t *out)
{
    char text[64];
    int err = pj_file_read(dir, name, text, sizeof text);

    return err < 0 ? err : pj_parse_u64(pj_trim(text), out);
}

int pj_file_read_int(const char *dir, const char *name, int *out)
{
    char text[64];
    int err = pj_file_read(dir, name, text, sizeof text);

    return err < 0 ? err : pj_parse_int(pj_trim(text), out);
}

int pj_file_check(const char *dir, const char *name)
{
    char path[PATH_MAX];

    int err = join(path, dir, name);
    if (err < 0)
        return err;
    return access(path, F_OK) < 0 ? -errno : 0;
}

static int compare_naturally(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

int pj_dir_list(const char *dir, const char *name, struct pj_strings *entries)
{
    char path[PATH_MAX];
    int err = join(path, dir, name);
    if (err < 0)
        return err;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    err = fd < 0 ? -errno : pj_fd_list(fd, SIZE_MAX, entries);
    if (entries->count > 0)
        qsort(entries->items, entries->count, sizeof *entries->items, compare_naturally);
    return err;
}

int pj_fd_read_whole(int fd, size_t max_size, char **out)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EISDIR;
    if (status.st_size > (off_t)max_size)
        return -EFBIG;

    PJ_AUTO_FREE char *text = malloc((size_t)status.st_size + 1);
    ssize_t length = text ? fill(fd, text, (size_t)status.st_size, false) : -ENOMEM;
    if (length < 0)
        return (int)length;

    text[length] = '\0';
    *out = PJ_TAKE(text);
    return 0;
}

int pj_file_read_whole(const char *path, size_t max_size, char **out)
{
    PJ_AUTO_CLOSE int fd = open(path, READING);

    return fd < 0 ? -errno : pj_fd_read_whole(fd, max_size, out);
}

int pj_fd_list(int fd, size_t max_count, struct pj_strings *entries)
{
    PJ_AUTO(closedir) DIR *stream = fdopendir(fd);
    if (!stream) {
        int err = -errno;
        close(fd);
        return err;
    }

    while (entries->count < max_count) {
        errno = 0;

        const struct dirent *entry = readdir(stream);
        if (!entry)
            return -errno;
        if (entry->d_name[0] != '.' && pj_strings_add(entries, entry->d_name) < 0)
            return -ENOMEM;
    }
    return 0;
}

int pj_fd_write(int fd, const char *text, size_t length)
{
    while (length > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, text, length));
        if (written < 0)
            return -errno;
        text += written;
        length -= (size_t)written;
    }
    return 0;
}
