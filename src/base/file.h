/* Small files and directories, as sysfs, procfs and cgroupfs have them.
 * Each call names its file as a directory and a path below it, and returns 0 or -errno. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads until the end of the file or of the buffer. Returns the length, or -errno. */
ssize_t pj_fd_read(int fd, void *buffer, size_t size);

/* Reads as much as fits, as a string without trailing white space. */
int pj_file_read(const char *dir, const char *name, char *buffer, size_t size);
int pj_file_read_u64(const char *dir, const char *name, uint64_t *out);
int pj_file_read_int(const char *dir, const char *name, int *out);

bool pj_file_exists(const char *dir, const char *name);

/* Appends a directory's entries, with numbers in their natural order: hwmon2, hwmon10. */
int pj_dir_list(const char *dir, const char *name, struct pj_strings *entries);
