/* SPDX-License-Identifier: MIT */
/* Takes one field from a line of a recording, and checks its type and its bounds. */
#pragma once

#include "base/json.h"
#include "base/log.h"

#include <stdbool.h>
#include <stdint.h>

/* Reading goes on after an error, with zeros, and the first error is kept. */
struct pj_field_reader {
    struct pj_error *error;
    int err;
};

void pj_field_refuse(struct pj_field_reader *reader, const char *key);
void pj_field_check_memory(struct pj_field_reader *reader, bool has_memory);

/* These take the value itself, and `key` only names it in the error. Text is percent-decoded. */
uint64_t pj_field_to_integer(struct pj_field_reader *reader, const json_t *value, const char *key,
                             uint64_t max);
double pj_field_to_number(struct pj_field_reader *reader, const json_t *value, const char *key);
void pj_field_to_text(struct pj_field_reader *reader, const json_t *value, const char *key,
                      char *text, size_t size);

/* These refuse an object that lacks the key. */
uint64_t pj_field_integer(struct pj_field_reader *reader, const json_t *object, const char *key,
                          uint64_t max);
int pj_field_word(struct pj_field_reader *reader, const json_t *object, const char *key,
                  const char *const *words, size_t n_words);
void pj_field_text(struct pj_field_reader *reader, const json_t *object, const char *key,
                   char *text, size_t size);
json_t *pj_field_array(struct pj_field_reader *reader, const json_t *object, const char *key,
                       size_t min, size_t max);

/* A level that is absent is NaN, a flag is false, and a list is NULL. */
double pj_field_level(struct pj_field_reader *reader, const json_t *object, const char *key);
bool pj_field_flag(struct pj_field_reader *reader, const json_t *object, const char *key);
const json_t *pj_field_list(struct pj_field_reader *reader, const json_t *object, const char *key,
                            size_t max);
