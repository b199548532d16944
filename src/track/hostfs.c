/* SPDX-License-Identifier: MIT */
#include "track/hostfs.h"

#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define MAX_FILE_SIZE (4 << 20)
#define MAX_ENTRIES 100000

void pj_hostfs_check(struct pj_hostfs fs, int err)
{
    if (pj_is_shortage(err))
        *fs.shortage = err;
}

/* The host's absolute symlinks must lead into HostRoot, and not into our own file system. */
static int open_below(struct pj_hostfs fs, const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK),
        .resolve = RESOLVE_IN_ROOT | (fs.tenant ? RESOLVE_NO_SYMLINKS : RESOLVE_NO_MAGICLINKS),
    };

    PJ_AUTO_CLOSE int root = open(fs.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return -errno;

    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);

    /* Before Linux 5.6, or under a seccomp filter. A tenant's symlinks cannot be kept out then. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM) && !fs.tenant)
        fd = openat(root, path + strspn(path, "/"), (int)how.flags);
    return fd < 0 ? -errno : fd;
}

/* Returns a descriptor, or -errno. */
static int open_file(struct pj_hostfs fs, const char *dir, const char *name, struct stat *status)
{
    char path[PATH_MAX];

    int fd = pj_format(path, sizeof path, "%s/%s", dir, name) ?: open_below(fs, path, O_NOFOLLOW);
    if (fd < 0) {
        pj_hostfs_check(fs, fd);
        return fd;
    }
    if (fstat(fd, status) == 0 && (!fs.tenant || status->st_uid == fs.tenant))
        return fd;
    close(fd);
    return -EACCES;
}

char *pj_hostfs_text(struct pj_hostfs fs, const char *dir, const char *name)
{
    struct stat status;
    char *text = NULL;

    PJ_AUTO_CLOSE int fd = open_file(fs, dir, name, &status);
    if (fd >= 0)
        pj_hostfs_check(fs, pj_fd_read_whole(fd, MAX_FILE_SIZE, &text));
    return text;
}

void *pj_hostfs_bytes(struct pj_hostfs fs, const char *dir, const char *name, size_t max_size,
                      size_t *size)
{
    struct stat status = {0};

    PJ_AUTO_CLOSE int fd = open_file(fs, dir, name, &status);
    if (fd < 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        (size_t)status.st_size > max_size)
        return NULL;

    PJ_AUTO_FREE void *bytes = malloc((size_t)status.st_size);
    ssize_t length = bytes ? read(fd, bytes, (size_t)status.st_size) : -1;
    if (length < 0) {
        pj_hostfs_check(fs, -errno);
        return NULL;
    }
    *size = (size_t)length;
    return PJ_TAKE(bytes);
}

json_t *pj_hostfs_json(struct pj_hostfs fs, const char *dir, const char *name)
{
    PJ_AUTO_FREE char *text = pj_hostfs_text(fs, dir, name);
    json_t *json = NULL;

    /* An unlimited rlimit is 2^64 - 1, which is too large for the library's integers. */
    if (text)
        pj_hostfs_check(fs, pj_json_parse(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
                                          PJ_SMALL_TREE_BYTES, &json));
    return json;
}

void pj_hostfs_list(struct pj_hostfs fs, const char *path, struct pj_strings *entries)
{
    int fd = open_below(fs, path, O_DIRECTORY);

    pj_hostfs_check(fs, fd < 0 ? fd : pj_fd_list(fd, MAX_ENTRIES, entries));
}
