#include "cli/help.h"

#define PURPOSE "keeps credentials away from a coding agent and everything it starts"
#define FIRST_STEPS "credguard doctor\ncredguard init --write\ncredguard run --profile claude -- claude"

static char *describe_option(const Option *option)
{
    return xasprintf("%s%s%s%s", option->help, option->repeatable ? " (repeatable)" : "",
                     option->choices ? ": " : "", option->choices ? option->choices : "");
}

static void print_examples(FILE *stream, const char *lines)
{
    for (Bytes rest = bytes_from_string(lines); rest.len > 0;) {
        Bytes line = bytes_split_next(&rest, '\n');
        (void)fprintf(stream, "  %.*s\n", (int)line.len, line.data);
    }
}

void help_print_overview(FILE *stream)
{
    (void)fputs("credguard " PURPOSE ".\n\nUsage: credguard COMMAND [OPTION...]\n\n", stream);
    for (const Command *command = COMMANDS; command->name; command++)
        (void)fprintf(stream, "  %-9s %s\n", command->name, command->summary);
    (void)fputs("\nExample:\n", stream);
    print_examples(stream, FIRST_STEPS);
    (void)fputs("\nEach command takes --help. credguard --version prints the version.\n", stream);
}

void help_print_command(const Command *command)
{
    printf("%s.\n\nUsage: credguard %s %s\n\n", command->summary, command->name, command->usage);
    for (const Option *option = NULL; (option = options_next(option, command->options));) {
        AUTO(free) char *form = xasprintf("%s %s", option->name, option->value ? option->value : "");
        AUTO(free) char *help = describe_option(option);
        printf("  %-19s %s\n", form, help);
    }
    puts("\nExample:");
    print_examples(stdout, command->example);
}

/* Escapes the characters that roff would turn into typographic ones, which a shell rejects. Frees `text`. */
static void print_roff(char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '~' || *at == '\'')
            printf("\\(%s", *at == '~' ? "ti" : "aq");
        else
            printf("%s%c", *at == '-' ? "\\" : "", *at);
    }
    free(text);
}

void help_print_manual(void)
{
    print_roff(xstrdup(
        ".TH CREDGUARD 1 \"\" \"credguard " VERSION "\"\n.nh\n.ad l\n.SH NAME\ncredguard - " PURPOSE "\n"
        ".SH SYNOPSIS\n.B credguard\n.I COMMAND\n[OPTION...]\n.SH DESCRIPTION\n"
        "Listed files cannot be read. Listed variables are unset, or hold a sentinel that a proxy swaps for\n"
        "the real value only toward the hosts that may have it.\n"
        "The policy is the sandbox block of Claude Code's settings files.\n"
        ".PP\n.EX\n" FIRST_STEPS "\n.EE\n.SH COMMANDS\n"));
    for (const Command *command = COMMANDS; command->name; command++) {
        print_roff(xasprintf(".SS %s\ncredguard %s %s\n.PP\n%s.\n", command->name, command->name,
                             command->usage, command->summary));
        for (const Option *option = NULL; (option = options_next(option, command->options));) {
            AUTO(free) char *help = describe_option(option);
            print_roff(xasprintf(".TP\n\\fB%s\\fR %s\n%s\n", option->name, option->value ? option->value : "",
                                 help));
        }
        print_roff(xasprintf(".PP\n.EX\n%s\n.EE\n", command->example));
    }
    print_roff(
        xstrdup(".SH EXIT STATUS\nrun exits as its command does, or with 125 if credguard itself fails.\n"
                "The others exit with 0, 1 for findings or failure, and 2 for bad usage or settings.\n"
                ".SH FILES\n.nf\n/etc/claude-code/managed-settings.json\n~/.claude/settings.json\n"
                "PROJECT/.claude/settings.json\nPROJECT/.claude/settings.local.json\n~/.local/state/"
                "credguard-projects\n.fi\n"
                ".SH SEE ALSO\nThe full manual is in share/doc/credguard/docs.\n"));
}
