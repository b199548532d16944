/* SPDX-License-Identifier: MIT */
/* Reads the runtimes' files below HostRoot, trusting none of them. They hold secrets, so nothing
 * here, and no caller, logs what is in one. A file that is in any way odd is simply absent. */
#pragma once

#include "base/array.h"
#include "base/json.h"

#include <sys/types.h>

struct pj_hostfs {
    const char *root;
    uid_t tenant;  /* if not 0: the file must be this user's, and no symlink may lead to it */
    int *shortage; /* set if a call lacked memory or descriptors, so that absence proves nothing */
};

/* Stores `err` in `*fs.shortage` if it is ENOMEM, EMFILE or ENFILE. */
void pj_hostfs_check(struct pj_hostfs fs, int err);

/* A regular file's text, to be freed; or NULL. */
char *pj_hostfs_text(struct pj_hostfs fs, const char *dir, const char *name);

/* The same for a file of up to `max_size` bytes that is not text. */
void *pj_hostfs_bytes(struct pj_hostfs fs, const char *dir, const char *name, size_t max_size,
                      size_t *size);

/* NULL as well for a file that is half written, nested too deeply, or of too many values. */
json_t *pj_hostfs_json(struct pj_hostfs fs, const char *dir, const char *name);

/* Appends a directory's entries, if it has any. */
void pj_hostfs_list(struct pj_hostfs fs, const char *path, struct pj_strings *entries);
