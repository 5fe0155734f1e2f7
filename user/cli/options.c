#include "cli/options.h"

#include "policy/settings/profiles.h"

#define FIELD(member) offsetof(Options, member)

static const Option OPTIONS[] = {
    [OPTION_CGROUP] = {.name = "--cgroup",
                       .value = "PATH",
                       .field = FIELD(cgroup),
                       .help = "a cgroup's directory, or its path as in /proc/PID/cgroup"},
    [OPTION_AUDIT] = {.name = "--audit",
                      .field = FIELD(audit),
                      .help = "refuse nothing, and report what would be refused"},
    [OPTION_BACKEND] = {.name = "--backend",
                        .value = "NAME",
                        .field = FIELD(backend),
                        .help = "insist on the kernel guard, or on namespaces alone",
                        .choices = "bpf ns"},
    [OPTION_FOLLOW] = {.name = "--follow",
                       .field = FIELD(follow),
                       .help = "go on printing events as they come"},
    [OPTION_FLEET] = {.name = "--fleet",
                      .field = FIELD(fleet),
                      .help = "lift all that a daemon's config has put in force"},
    [OPTION_CONFIG] = {.name = "--config",
                       .value = "FILE",
                       .field = FIELD(config),
                       .help = "guard the cgroups and pods that these rules select"},
    [OPTION_LISTEN] = {.name = "--listen",
                       .value = "IP:PORT",
                       .field = FIELD(listen),
                       .help = "for metrics and probes (default: 127.0.0.1:9477)"},
    [OPTION_UNTIL_IDLE] = {.name = "--until-idle",
                           .field = FIELD(until_idle),
                           .help = "exit once no cgroup is guarded"},
    [OPTION_KEEP_ENV] = {.name = "--keep-env",
                         .field = FIELD(keep_env),
                         .help = "go on although a process holds a listed variable"},
    [OPTION_SCRIPT] = {.name = "-c",
                       .value = "STRING",
                       .field = FIELD(script),
                       .help = "run STRING in a shell"},
    [OPTION_EVENTS] = {.name = "--events",
                       .value = "FILE",
                       .field = FIELD(events),
                       .help = "append each event to FILE as a line of JSON"},
    [OPTION_KEEP_FD] = {.name = "--keep-fd",
                        .value = "N",
                        .field = FIELD(kept_fds),
                        .help = "leave descriptor N open for the command",
                        .repeatable = true},
    [OPTION_PROFILE] = {.name = "--profile",
                        .value = "NAME",
                        .field = FIELD(profiles),
                        .help = "add the built-in settings for a tool or an agent",
                        .repeatable = true,
                        .choices = PROFILE_NAMES},
    [OPTION_PUBLISH] = {.name = "--publish",
                        .value = "PORT",
                        .field = FIELD(published),
                        .help = "show a port on the host's loopback; also HOST_PORT:PORT",
                        .repeatable = true},
    [OPTION_READ] = {.name = "--read", .value = "PATH", .field = FIELD(read), .help = "can this be read?"},
    [OPTION_WRITE] = {.name = "--write",
                      .value = "PATH",
                      .field = FIELD(write),
                      .help = "can this be written?"},
    [OPTION_ENV] = {.name = "--env",
                    .value = "NAME",
                    .field = FIELD(env),
                    .help = "what becomes of this variable?"},
    [OPTION_HOST] = {.name = "--host",
                     .value = "HOST[:PORT]",
                     .field = FIELD(host),
                     .help = "can this be reached?"},
    [OPTION_SAVE] = {.name = "--write",
                     .field = FIELD(save),
                     .help = "merge it into your settings, and keep a backup"},
    [OPTION_FROM_EVENTS] = {.name = "--events",
                            .value = "FILE",
                            .field = FIELD(events),
                            .help = "read these events, or with - standard input, in place of root's log"},
    [OPTION_APPLY] = {.name = "--apply", .field = FIELD(apply), .help = "write the changes to your files"},
    [OPTION_DISCARD] = {.name = "--discard", .field = FIELD(discard), .help = "delete the changes"},
    [OPTION_SETTINGS] = {.name = "--settings",
                         .value = "FILE",
                         .field = FIELD(policy.settings),
                         .help = "also read this trusted settings file",
                         .repeatable = true},
    [OPTION_PROJECT] = {.name = "--project",
                        .value = "DIR",
                        .field = FIELD(policy.project),
                        .help = "the project (default: the current directory)"},
    [OPTION_USER] = {.name = "--user",
                     .value = "NAME",
                     .field = FIELD(policy.user),
                     .help = "for root: act for this user (default: who called sudo)"},
    [OPTION_JSON] = {.name = "--json", .field = FIELD(json), .help = "print JSON"},
    [OPTION_HELP] = {.name = "--help", .field = FIELD(help), .help = "print this help"},
};

const Option *options_next(const Option *option, unsigned accepted)
{
    for (option = option ? option + 1 : OPTIONS; option < OPTIONS + COUNT(OPTIONS); option++)
        if ((accepted | OPTION(HELP)) & 1U << (option - OPTIONS))
            return option;
    return NULL;
}

static const Option *find_option(Bytes name, unsigned accepted)
{
    for (const Option *option = NULL; (option = options_next(option, accepted));)
        if (bytes_equal(name, bytes_from_string(option->name)))
            return option;
    return bytes_equal(name, bytes_from_string("-h")) ? &OPTIONS[OPTION_HELP] : NULL;
}

static int store_value(Options *options, const Option *option, const char *value, Diagnostics *diagnostics)
{
    void *field = (char *)options + option->field;
    if (!option->value != !value)
        return diagnostics_set_error(diagnostics, -EINVAL, value ? "%s takes no value" : "%s needs a value",
                                     option->name);
    if (!value)
        *(bool *)field = true;
    else if (option->repeatable)
        strings_append_owned(field, xstrdup(value));
    else if (EXCHANGE(*(const char **)field, value))
        return diagnostics_set_error(diagnostics, -EINVAL, "%s can be given only once", option->name);
    return 0;
}

/* Not getopt_long(): it accepts abbreviations, which a later option would break, and it prints. */
int options_parse(char **arguments, unsigned accepted, Diagnostics *diagnostics, Options *ret)
{
    AUTO(options_clear) Options options = {};
    while (*arguments && (*arguments)[0] == '-') {
        const char *word = *arguments++, *equals = strchr(word, '=');
        if (streq(word, "--"))
            break;
        Bytes name = {word, strcspn(word, "=")};
        const Option *option = find_option(name, accepted);
        if (!option)
            return diagnostics_set_error(diagnostics, -EINVAL, "unknown option %.*s; see --help",
                                         (int)name.len, name.data);
        const char *value = equals ? equals + 1 : NULL;
        if (!equals && option->value && *arguments)
            value = *arguments++;
        TRY(store_value(&options, option, value, diagnostics));
    }
    options.operands = arguments;
    *ret = EXCHANGE(options, (Options){});
    return 0;
}

void options_clear(Options *options)
{
    strings_clear(&options->policy.settings);
    strings_clear(&options->policy.profile_texts);
    strings_clear(&options->kept_fds);
    strings_clear(&options->profiles);
    strings_clear(&options->published);
}
