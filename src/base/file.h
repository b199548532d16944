/* SPDX-License-Identifier: MIT */
/* Small files and directories, as sysfs, procfs and cgroupfs have them.
 * Most calls name their file as a directory and a path below it. All return 0 or -errno. */
#pragma once

#include "base/array.h"

#include <stdint.h>

/* Reads as much as fits, as a string without trailing white space. */
int pj_file_read(const char *dir, const char *name, char *buffer, size_t size);
int pj_file_read_u64(const char *dir, const char *name, uint64_t *out);
int pj_file_read_int(const char *dir, const char *name, int *out);

/* As pj_file_read(), with a single read(), for a file that the kernel makes in one piece. */
int pj_file_read_once(const char *dir, const char *name, char *buffer, size_t size);
int pj_file_read_once_at(int at_fd, const char *dir, const char *name, char *buffer, size_t size);

/* Returns 0 if the file exists. */
int pj_file_check(const char *dir, const char *name);

/* Appends the entries that do not begin with a dot, in their natural order: hwmon2, hwmon10. */
int pj_dir_list(const char *dir, const char *name, struct pj_strings *entries);

/* All of a file, as a string to be freed. -EISDIR if it is anything but a regular file, and -EFBIG
 * if it is larger than `max_size`. */
int pj_file_read_whole(const char *path, size_t max_size, char **out);
int pj_fd_read_whole(int fd, size_t max_size, char **out);

/* Appends a directory's entries until there are `max_count`. It closes `fd`, whatever happens. */
int pj_fd_list(int fd, size_t max_count, struct pj_strings *entries);

int pj_fd_write(int fd, const char *text, size_t length);
