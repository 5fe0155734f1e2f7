#include "runtime/arguments.h"

#include <fcntl.h>

#include "base/json.h"
#include "base/log.h"
#include "os/process.h"

/* The options of runc and crun that take a value, for the subcommands that are parsed. */
static const char GLOBAL_VALUES[] = " root log log-format log-level criu rootless cgroup-manager settings ";
static const char SUBCOMMAND_VALUES[] =
    " bundle b config console-socket pidfd-socket pid-file preserve-fds process p cwd env e "
    "user u additional-gids g process-label apparmor cap c cgroup ";

static Bytes get_option_name(const char *option)
{
    option += strspn(option, "-");
    return (Bytes){option, strcspn(option, "=")};
}

/* Appends two items for each option: its name, and its value or nullptr. Returns the remaining arguments. */
static char **parse_options(char **arguments, const char *with_values, ArgumentList *into)
{
    while (*arguments && (*arguments)[0] == '-' && !streq(*arguments, "--")) {
        Bytes name = get_option_name(*arguments);
        AUTO(free) char *spaced = xasprintf(" %.*s ", (int)name.len, name.data);
        const char *equals = strchr(*arguments, '=');
        const char *option = *arguments++, *value = nullptr;
        if (strstr(with_values, spaced) && equals) {
            value = equals + 1;
            option = bytes_copy((Bytes){option, (size_t)(equals - option)});
        } else if (strstr(with_values, spaced) && *arguments) {
            value = *arguments++;
        }
        VEC_PUSH(into, option);
        VEC_PUSH(into, value);
    }
    return arguments + (*arguments && streq(*arguments, "--"));
}

/* An engine gives its runtime little or no PATH. */
static char *find_runtime(const char *name)
{
    const char *own = getenv("PATH");
    AUTO(free)
    char *path = xasprintf("%s:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", own ? own : "");
    for (Bytes rest = bytes_from_string(path); rest.len > 0;) {
        Bytes directory = bytes_split_next(&rest, ':');
        AUTO(free) char *file = xasprintf("%.*s/%s", (int)directory.len, directory.data, name);
        if (bytes_has_prefix_nocase(directory, "/") && access(file, X_OK) == 0)
            return TAKE(file);
    }
    return nullptr;
}

static bool has_name(const char *option, const char *name, const char *letter)
{
    return bytes_equal(get_option_name(option), bytes_from_string(name)) ||
           (letter && bytes_equal(get_option_name(option), bytes_from_string(letter)));
}

static void remove_option(ArgumentList *options, const char *name, const char *letter)
{
    size_t kept = 0;
    for (size_t i = 0; i < options->len; i += 2) {
        memmove(options->items + kept, options->items + i, 2 * sizeof(char *));
        kept += has_name(options->items[kept], name, letter) ? 0 : 2;
    }
    options->len = kept;
}

int invocation_parse(const char *name, char **arguments, Diagnostics *diagnostics, RuntimeArguments *ret)
{
    *ret = (RuntimeArguments){.runtime = find_runtime(name)};
    arguments = parse_options(arguments, GLOBAL_VALUES, &ret->before);
    ret->settings = invocation_get_option(&ret->before, "settings", nullptr);
    remove_option(&ret->before, "settings", nullptr);
    ret->subcommand = *arguments;
    bool is_parsed = *arguments && (streq(*arguments, "create") || streq(*arguments, "exec") ||
                                    streq(*arguments, "delete"));
    arguments += *arguments != nullptr;
    if (is_parsed)
        arguments = parse_options(arguments, SUBCOMMAND_VALUES, &ret->after);
    while (*arguments) {
        VEC_PUSH(&ret->operands, *arguments++);
        /* Only after exec does a command follow the ID. */
        if (is_parsed && !streq(ret->subcommand, "exec"))
            arguments = parse_options(arguments, SUBCOMMAND_VALUES, &ret->after);
    }
    return ret->runtime ? 0 : diagnostics_set_error(diagnostics, -ENOENT, "cannot find %s; install it", name);
}

const char *invocation_get_option(const ArgumentList *options, const char *name, const char *letter)
{
    const char *value = nullptr;
    for (size_t i = 0; i < options->len; i += 2)
        if (has_name(options->items[i], name, letter))
            value = options->items[i + 1];
    return value;
}

void invocation_set(RuntimeArguments *call, const char *name, const char *letter, const char *value)
{
    remove_option(&call->after, name, letter);
    VEC_PUSH(&call->after, xasprintf("--%s", name));
    VEC_PUSH(&call->after, xstrdup(value));
}

static void append_arguments(const ArgumentList *arguments, ArgumentList *into)
{
    VEC_EACH(argument, arguments)
        if (*argument)
            VEC_PUSH(into, *argument);
}

int runtime_exec(const RuntimeArguments *call, Diagnostics *diagnostics)
{
    AUTO(vec_free) ArgumentList line = {};
    VEC_PUSH(&line, call->runtime);
    append_arguments(&call->before, &line);
    VEC_PUSH(&line, call->subcommand);
    append_arguments(&call->after, &line);
    append_arguments(&call->operands, &line);
    VEC_PUSH(&line, nullptr);
    return diagnostics_set_errno(diagnostics, negative_errno(execv(call->runtime, (char **)line.items)),
                                 "cannot run %s", call->runtime);
}

static int run_runtime(const RuntimeArguments *call, bool is_quiet)
{
    pid_t child = process_spawn(nullptr, SPAWN_PLAIN, nullptr);
    if (child != 0)
        return process_await(child);
    Diagnostics diagnostics = {};
    if (is_quiet)
        redirect_stdio_to_null(STDERR_FILENO);
    runtime_exec(call, &diagnostics);
    runtime_report_error(call, diagnostics.error);
    _exit(EXIT_FAILURE);
}

int invocation_run(const RuntimeArguments *call)
{
    return run_runtime(call, /* is_quiet= */ false);
}

bool runtime_run_subcommand(const RuntimeArguments *call, const char *subcommand, const char *option)
{
    AUTO(vec_free) ArgumentList before = {};
    VEC_EACH(argument, &call->before)
        VEC_PUSH(&before, *argument);
    remove_option(&before, "log", nullptr); /* an engine displays the last error in that file */
    RuntimeArguments query = {.runtime = call->runtime,
                              .before = before,
                              .subcommand = subcommand,
                              .after = {.items = &option, .len = 1},
                              .operands = {.items = call->operands.items, .len = 1}};
    return run_runtime(&query, /* is_quiet= */ true) == 0;
}

void runtime_report_error(const RuntimeArguments *call, const char *message)
{
    const char *log = invocation_get_option(&call->before, "log", nullptr);
    log_error("%s", message);
    AUTO(close) int fd = log ? open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    AUTO(cJSON_Delete) cJSON *entry = check_alloc(cJSON_CreateObject());
    AUTO(free) char *text = xasprintf("credguard: %s", message);
    json_add_text(entry, "level", "error");
    json_add_text(entry, "msg", text);
    AUTO(free) char *line = check_alloc(cJSON_PrintUnformatted(entry));
    if (fd >= 0)
        dprintf(fd, "%s\n", line);
}
