#include <openssl/crypto.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/log.h"
#include "cli/help.h"
#include "os/process.h"
#include "runtime/main.h"

static int run_command(const Command *command, char **arguments)
{
    AUTO(diagnostics_flush) Diagnostics diagnostics = {};
    AUTO(options_clear) Options options = {};
    int r = options_parse(arguments, command->options, &diagnostics, &options);
    if (r >= 0 && *options.operands && command->kind < TAKES_OPERAND)
        r = diagnostics_set_error(&diagnostics, -EINVAL, "%s takes no argument \"%s\"; see --help",
                                  command->name, *options.operands);
    if (r < 0)
        return command->kind == STARTS_COMMAND ? EXIT_GUARD_FAILED : EXIT_BAD_INPUT;
    if (!options.help && command->kind == NEEDS_ROOT && geteuid() != 0) {
        log_error("%s needs root", command->name);
        return EXIT_FAILURE;
    }
    if (!options.help)
        return command->run(&options, &diagnostics);

    help_print_command(command);
    return EXIT_SUCCESS;
}

static int dispatch(char **arguments)
{
    const char *name = arguments[0];
    if (!name) {
        help_print_overview(stderr);
        return EXIT_BAD_INPUT;
    }
    for (const Command *command = COMMANDS; command->name; command++)
        if (streq(name, command->name))
            return run_command(command, arguments + 1);
    if (streq(name, "--help") || streq(name, "-h") || streq(name, "help")) {
        help_print_overview(stdout);
    } else if (streq(name, "--version")) {
        print_line(stdout, "credguard " VERSION);
    } else {
        log_error("unknown command \"%s\"; see credguard --help", name);
        return EXIT_BAD_INPUT;
    }
    return EXIT_SUCCESS;
}

int main(int argument_count, char **arguments)
{
    ensure_stdio_open();
    log_read_level();
    (void)signal(SIGCHLD, SIG_DFL);      /* an inherited SIG_IGN would discard the status of every child */
    if (prctl(PR_SET_DUMPABLE, 0) < 0) { /* every subcommand can hold secrets in memory */
        log_error("cannot protect the process's memory: %s", strerror(errno));
        return EXIT_GUARD_FAILED;
    }
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL); /* its clean-up would only delay the exit */
    const char *runtime = argument_count > 0 ? skip_prefix(basename(arguments[0]), "credguard-") : NULL;
    if (runtime && (streq(runtime, "runc") || streq(runtime, "crun")))
        return runtime_main(runtime, arguments + 1);
    int status = dispatch(argument_count > 0 ? arguments + 1 : arguments);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_error("cannot write the output: %s", strerror(errno));
    return EXIT_FAILURE;
}
