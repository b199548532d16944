/* Jansson, with clean-up. */
#pragma once

#include "base/cleanup.h"

#include <jansson.h>

PJ_DEFINE_CLEANUP(json_t *, json_decref)
