#include "cli/help.h"

static bool takes_path(const Option *option)
{
    return option->value && strstr("FILE DIR PATH", option->value);
}

/* Returns a copy that is valid inside single quotes and zsh's brackets. */
static char *escape_description(const char *text)
{
    Buffer out = {};
    for (; *text; text++) {
        if (*text == '\'')
            buffer_add_text(&out, "'\\''");
        else
            buffer_add(&out, (Bytes){*text == ':' ? " " : text, 1});
    }
    return buffer_take(&out);
}

void completion_print_bash(void)
{
    printf("_credguard() {\n  local words=\n  if ((COMP_CWORD == 1)); then words='--help --version");
    for (const Command *command = COMMANDS; command->name; command++)
        printf(" %s", command->name);
    printf("'; else\n    case ${COMP_WORDS[1]}/$3/$2 in\n      generate/generate/*) words='" GENERATED
           "' ;;\n");
    for (const Command *command = COMMANDS; command->name; command++) {
        for (const Option *option = NULL; (option = options_next(option, command->options));)
            if (option->choices)
                printf("      %s/%s/*) words='%s' ;;\n", command->name, option->name, option->choices);
        printf("      %s/*/-*) words='", command->name);
        for (const Option *option = NULL; (option = options_next(option, command->options));)
            printf(" %s", option->name);
        puts("' ;;");
    }
    puts("      run/--/* | run/run/*) mapfile -t COMPREPLY < <(compgen -c -- \"$2\"); return ;;\n    esac\n  "
         "fi\n"
         "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\ncomplete -o default -F _credguard "
         "credguard");
}

void completion_print_zsh(void)
{
    printf("#compdef credguard\nif ((CURRENT == 2)); then\n  local -a names=(\n");
    for (const Command *command = COMMANDS; command->name; command++) {
        AUTO(free) char *summary = escape_description(command->summary);
        printf("    '%s:%s'\n", command->name, summary);
    }
    puts("  )\n  _describe command names\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in");
    for (const Command *command = COMMANDS; command->name; command++) {
        printf("  %s) _arguments -S", command->name);
        for (const Option *option = NULL; (option = options_next(option, command->options));) {
            AUTO(free) char *help = escape_description(option->help);
            printf(" \\\n    '%s%s[%s]", option->repeatable ? "*" : "", option->name, help);
            if (option->choices)
                printf(":value:(%s)'", option->choices);
            else if (option->value)
                printf("%s'", takes_path(option) ? ":path:_files" : ":value: ");
            else
                putchar('\'');
        }
        if (command->kind == STARTS_COMMAND)
            printf(" '*::command:_normal'");
        if (command->kind == TAKES_PATHS)
            printf(" '*:path:_files'");
        puts(command->kind == TAKES_OPERAND ? " ':what:(" GENERATED ")' ;;" : " ;;");
    }
    puts("esac");
}

void completion_print_fish(void)
{
    for (const Command *command = COMMANDS; command->name; command++) {
        AUTO(free) char *summary = escape_description(command->summary);
        AUTO(free)
        char *start = xasprintf("complete -c credguard -n '__fish_seen_subcommand_from %s'", command->name);
        printf("complete -c credguard -f -n __fish_use_subcommand -a %s -d '%s'\n", command->name, summary);
        if (command->kind == TAKES_OPERAND)
            printf("%s -f -a '" GENERATED "'\n", start);
        for (const Option *option = NULL; (option = options_next(option, command->options));) {
            AUTO(free) char *help = escape_description(option->help);
            printf("%s -%c %s -d '%s'", start, option->name[1] == '-' ? 'l' : 's',
                   option->name + strspn(option->name, "-"), help);
            if (option->value)
                printf(" -%c", takes_path(option) ? 'r' : 'x');
            if (option->choices)
                printf(" -a '%s'", option->choices);
            putchar('\n');
        }
    }
}
