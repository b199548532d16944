/* The state file's JSON: each model, and the hardware and events that it was learned on. */
#pragma once

#include "monitor/books.h"

#include <jansson.h>

#define PJ_CALIBRATION_VERSION 1

/* NULL if there is no model, or no memory. */
json_t *pj_calibration_pack(const struct pj_books *books);

/* Gives the books all of its models, or none. Returns 0, -ENOMEM, or -EINVAL and what is wrong. */
int pj_calibration_unpack(json_t *json, struct pj_books *books, struct pj_error *error);
