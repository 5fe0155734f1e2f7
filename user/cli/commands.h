/* The table of subcommands, which drives dispatch, help, the manual page and completion. */
#pragma once

#include "cli/options.h"
#include "policy/policy.h"

typedef struct {
    const char *name, *usage, *summary, *example;
    /* Returns the exit status, and leaves any message in `diagnostics`. */
    int (*run)(Options *options, Diagnostics *diagnostics);
    unsigned options;
    enum {
        PLAIN,
        NEEDS_ROOT,
        TAKES_OPERAND,
        TAKES_PATHS,
        STARTS_COMMAND, /* takes operands, and fails with EXIT_GUARD_FAILED */
    } kind;
} Command;

/* The last entry has a NULL name. */
extern const Command COMMANDS[];

typedef int CommandFunction(Options *options, Diagnostics *diagnostics);
CommandFunction command_run, command_doctor, command_init, command_explain, command_suggest, command_policy;
CommandFunction command_attach, command_detach, command_status, command_events, command_daemon,
    command_generate, command_review;

/* Calls policy_load() with options->profiles added. Creates none of the profiles' files. */
int load_policy(Options *options, Diagnostics *diagnostics, Policy **ret);
/* Adds the extraction and injection settings of the mask `rule` to the JSON object `entry`. */
void report_add_mask(cJSON *entry, const Credential *rule, const Network *network);
/* Prints JSON when `print_table` is NULL. */
void print_report(const cJSON *report, void (*print_table)(const cJSON *report));

typedef enum {
    COLOUR_NONE,
    COLOUR_RED,
    COLOUR_GREEN,
} Colour;

/* Returns the escape sequence for `colour`, or "" if standard output should not be coloured. */
const char *get_colour_code(Colour colour);
