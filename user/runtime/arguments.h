/* One call of credguard-runc: its command line, and the real runtime behind it. */
#pragma once

#include "base/diagnostics.h"

typedef VEC(const char *) ArgumentList;

typedef struct {
    char *runtime;              /* the path of the real runtime */
    ArgumentList before, after; /* options around the subcommand, as pairs of name and value */
    const char *subcommand;
    ArgumentList operands; /* the container's ID comes first */
    const char *settings;  /* --settings, which the real runtime does not get */
} RuntimeArguments;

/* `name` is the real runtime's. *ret points into `arguments`, and is never freed. */
int invocation_parse(const char *name, char **arguments, Diagnostics *diagnostics, RuntimeArguments *ret);
/* Returns the last value of --name or -letter, or nullptr. `letter` can be nullptr. */
const char *invocation_get_option(const ArgumentList *options, const char *name, const char *letter);
/* Adds or replaces an option of the subcommand. */
void invocation_set(RuntimeArguments *call, const char *name, const char *letter, const char *value);

/* Executes the real runtime. Returns only on failure. */
int runtime_exec(const RuntimeArguments *call, Diagnostics *diagnostics);
/* Runs the real runtime in a child, and returns its wait status. */
int invocation_run(const RuntimeArguments *call);
/* Runs `subcommand` for the same container, silently, and returns whether it succeeded. `option` can be
 * nullptr. */
bool runtime_run_subcommand(const RuntimeArguments *call, const char *subcommand, const char *option);

/* Writes `message` to standard error and to the --log file, where the engine reads it. */
void runtime_report_error(const RuntimeArguments *call, const char *message);
