#include "daemon/daemon.h"

#include "cli/commands.h"

int command_daemon(Options *options, Diagnostics *diagnostics)
{
    if (options->config ? options->until_idle : options->listen != nullptr) {
        diagnostics_set_error(diagnostics, -EINVAL, "--config goes with --listen, and not with --until-idle");
        return EXIT_BAD_INPUT;
    }
    DaemonOptions daemon = {
        .until_idle = options->until_idle, .config = options->config, .listen = options->listen};
    int r = daemon_run(&daemon, diagnostics);
    if (r == -EINVAL)
        return EXIT_BAD_INPUT;
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
