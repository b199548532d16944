/* SPDX-License-Identifier: MIT */
/* A subcommand, and what it is given. */
#pragma once

#include "config/options.h"

#define PJ_EXIT_USAGE 2
#define PJ_MAX_FLAGS 48

/* A flag that one subcommand has, besides those of the plugin's options. */
struct pj_flag {
    const char *name;
    const char *value; /* what its value is called; NULL if it takes none */
    const char *help;
};

struct pj_call {
    const struct pj_command *command;
    struct pj_options options;
    bool json, debug;
    const char *flags[PJ_MAX_FLAGS];         /* by their index in the command; NULL if not given */
    struct pj_strings repeats[PJ_MAX_FLAGS]; /* all the values that each was given, in order */
    char **operands;                         /* ends in NULL */
    struct pj_log log;                       /* prints problems on standard error */
};

struct pj_command {
    const char *name, *operands, *summary, *examples;
    int max_operands;    /* -1: they are a command line, and end our own flags */
    bool has_no_options; /* the plugin's options do not apply to it */
    struct pj_flag flags[PJ_MAX_FLAGS];
    int (*run)(struct pj_call *call); /* returns the exit status */
};

extern const struct pj_command pj_check_command, pj_events_command, pj_cgroups_command,
    pj_top_command, pj_stat_command, pj_record_command, pj_replay_command, pj_explain_command,
    pj_why_command, pj_verify_command, pj_bill_command, pj_export_command, pj_serve_command;
