/* SPDX-License-Identifier: MIT */
#include "base/text.h"
#include "cli/flags.h"
#include "output/print.h"
#include "pj_config.h"

#include <string.h>

static const struct pj_command *const commands[] = {
    &pj_check_command, &pj_events_command, &pj_cgroups_command, &pj_top_command,
    &pj_stat_command,  &pj_record_command, &pj_replay_command,  &pj_explain_command,
    &pj_why_command,   &pj_verify_command, &pj_bill_command,    &pj_export_command,
    &pj_serve_command,
};

static void print_problem(void *call, enum pj_level level, const char *line)
{
    static const enum pj_style styles[PJ_DEBUG + 1] = {
        [PJ_ERROR] = PJ_RED, [PJ_WARNING] = PJ_YELLOW};

    if (level <= PJ_WARNING || ((const struct pj_call *)call)->debug)
        fprintf(stderr, "%sperfjoule:%s %s\n", pj_style(stderr, styles[level]),
                pj_style(stderr, PJ_PLAIN), line);
}

static void print_overview(FILE *stream)
{
    fputs("Usage: perfjoule COMMAND [FLAG]...\n\n"
          "What each container costs, in CPU counters and in joules.\n\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < PJ_LENGTH(commands); i++)
        fprintf(stream, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  sudo perfjoule check\n"
          "  sudo perfjoule top\n"
          "  perfjoule stat -- make\n\n"
          "'perfjoule COMMAND --help' lists a command's flags, and --version gives the version.\n",
          stream);
}

static void print_flag(const char *name, const char *value, const char *help)
{
    char usage[96];

    pj_format(usage, sizeof usage, "--%s %s", name, value ?: "");
    if (strlen(usage) > 26)
        printf("  %s\n  %-26s %s\n", usage, "", help);
    else
        printf("  %-26s %s\n", usage, help);
}

static void print_help(const struct pj_command *command)
{
    static const char *const values[] = {
        [PJ_OPTION_INTEGER] = "N",
        [PJ_OPTION_NUMBER] = "X",
        [PJ_OPTION_DIRECTORY] = "DIR",
        [PJ_OPTION_FILE] = "FILE",
        [PJ_OPTION_CPUS] = "LIST",
        [PJ_OPTION_SELECTORS] = "NAME",
        [PJ_OPTION_EVENTS] = "LIST",
        [PJ_OPTION_DEFINITION] = "LIST",
        [PJ_OPTION_GROUP_KEYS] = "NAME[,KEY]...",
        [PJ_OPTION_GROUP_RULE] = "NAME,VALUE,PATTERN",
        [PJ_OPTION_PERIOD] = "N",
        [PJ_OPTION_URL] = "URL",
        [PJ_OPTION_HOST_NAME] = "NAME",
        [PJ_OPTION_WORD] = "NAME",
        [PJ_OPTION_ADDRESS] = "ADDRESS:PORT",
    };

    printf("Usage: perfjoule %s [FLAG]... %s\n\n%s.\n\nFlags:\n", command->name, command->operands,
           command->summary);
    for (const struct pj_flag *flag = command->flags; flag->name; flag++)
        print_flag(flag->name, flag->value, flag->help);
    print_flag("json", NULL, "print JSON");
    print_flag("debug", NULL, "log all that happens, and not only problems");

    if (!command->has_no_options)
        puts("\nThe plugin's options (--no-... turns a switch off):");
    for (const struct pj_option *option = pj_option_table; option->key && !command->has_no_options;
         option++) {
        char name[PJ_FLAG_SIZE];

        pj_flag_name(option, name);
        print_flag(name, option->keywords ?: values[option->type], option->help);
    }
    printf("\nExamples:\n%s", command->examples);
}

static int run(struct pj_call *call, char **words)
{
    struct pj_suggestion suggestion = {.typed = *words};

    for (size_t i = 0; i < PJ_LENGTH(commands); i++) {
        if (strcmp(commands[i]->name, *words) == 0)
            call->command = commands[i];
        pj_suggestion_offer(&suggestion, commands[i]->name);
    }
    if (!call->command && suggestion.best)
        return pj_usage_error(call, "unknown command \"%s\". Did you mean %s?", *words,
                              suggestion.best);
    if (!call->command)
        return pj_usage_error(call, "unknown command \"%s\"", *words);

    enum pj_parsed parsed = pj_flags_parse(call, words + 1);
    if (parsed == PJ_PARSED_WRONG)
        return PJ_EXIT_USAGE;
    if (parsed == PJ_PARSED_RUN)
        return call->command->run(call);
    print_help(call->command);
    return 0;
}

int main(int argc, char **argv)
{
    struct pj_call call = {.log = {print_problem, &call}};
    int status = 0;

    pj_options_init(&call.options);
    if (argc < 2) {
        print_overview(stderr);
        status = PJ_EXIT_USAGE;
    } else if (pj_list_has("-h,--help,help", argv[1])) {
        print_overview(stdout);
    } else if (pj_list_has("-V,--version,version", argv[1])) {
        puts(PACKAGE_STRING);
    } else {
        status = run(&call, argv + 1);
    }
    pj_options_clear(&call.options);
    for (size_t i = 0; i < PJ_MAX_FLAGS; i++)
        pj_strings_clear(&call.repeats[i]);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("perfjoule: standard output");
        return status ?: 1;
    }
    return status;
}
