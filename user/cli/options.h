/* The table of command-line options, which drives both parsing and help. */
#pragma once

#include "policy/base_directories.h"

/* Exit statuses of every command but `run`. */
enum {
    EXIT_FINDINGS = 1,
    EXIT_BAD_INPUT = 2,
};

typedef enum {
    OPTION_CGROUP,
    OPTION_AUDIT,
    OPTION_BACKEND,
    OPTION_KEEP_ENV,
    OPTION_SCRIPT,
    OPTION_EVENTS,
    OPTION_KEEP_FD,
    OPTION_PROFILE,
    OPTION_PUBLISH,
    OPTION_READ,
    OPTION_WRITE,
    OPTION_ENV,
    OPTION_HOST,
    OPTION_SAVE,
    OPTION_FROM_EVENTS,
    OPTION_APPLY,
    OPTION_DISCARD,
    OPTION_SETTINGS,
    OPTION_PROJECT,
    OPTION_USER,
    OPTION_FOLLOW,
    OPTION_FLEET,
    OPTION_CONFIG,
    OPTION_LISTEN,
    OPTION_UNTIL_IDLE,
    OPTION_JSON,
    OPTION_HELP,
} OptionId;

#define OPTION(name) (1U << OPTION_##name)
#define POLICY_OPTIONS (OPTION(SETTINGS) | OPTION(PROJECT) | OPTION(USER))

/* Each `const char *` points into argv, or is NULL if the option was not given. */
typedef struct {
    PolicyOptions policy;
    const char *cgroup, *backend, *script, *events, *config, *listen, *read, *write, *env, *host;
    Strings kept_fds, profiles, published;
    bool save, apply, discard, audit, keep_env, follow, fleet, until_idle, json, help;
    char **operands; /* all from the first argument that is not an option */
} Options;

typedef struct {
    const char *name, *value; /* `value` names the argument in help; NULL if it takes none */
    size_t field;             /* the offset in Options */
    const char *help;
    bool repeatable;
    const char *choices; /* separated by spaces; can be NULL */
} Option;

/* Returns the next option in `accepted` after `option`, the first if that is NULL, or NULL at the end. */
const Option *options_next(const Option *option, unsigned accepted);

/* `arguments` follows the command's name. `accepted` is a set of OPTION() bits. */
int options_parse(char **arguments, unsigned accepted, Diagnostics *diagnostics, Options *ret);
void options_clear(Options *options);
#define options_clear_auto options_clear
