#include "policy/shell_includes.h"

#include <glob.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/paths/write_protection.h"

static constexpr size_t MAX_CONFIG_FILES = 512;
static constexpr size_t MAX_EXPANSIONS = 16;

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Packages own these, and no user keeps a token there. */
static const char *const SYSTEM_DIRECTORIES[] = {"/usr", "/nix", "/gnu", "/snap", "/dev", "/proc", "/sys"};

typedef struct {
    Policy *policy;
    const char *directory; /* the base of relative paths */
    Strings variables;     /* "NAME=value", of values that look like paths; a name can have several */
    Strings includes;
} Scanner;

/* Appends each possible expansion of `word`: none if it contains a command or an unknown variable. */
static void expand_word(const Scanner *scanner, const char *word, size_t depth, Strings *into)
{
    const char *dollar = strchr(word, '$');
    if (!dollar && !strchr(word, '`'))
        strings_append_owned(into, skip_prefix(word, "~/")
                                       ? xasprintf("%s%s", scanner->policy->directories.home, word + 1)
                                       : xstrdup(word));
    if (!dollar || depth > MAX_EXPANSIONS)
        return;
    bool has_braces = dollar[1] == '{';
    const char *name = dollar + 1 + has_braces, *name_end = name + strspn(name, NAME_CHARACTERS),
               *rest = name_end;
    for (int open_count = has_braces; open_count > 0 && *rest; rest++)
        open_count += (*rest == '{') - (*rest == '}');

    AUTO(strings_clear) Strings values = {};
    AUTO(free) char *prefix = xasprintf("%.*s=", (int)(name_end - name), name);
    VEC_EACH(variable, &scanner->variables)
        if (skip_prefix(*variable, prefix))
            strings_add_unique(&values, *variable + strlen(prefix));
    const char *fallback = name_end + (*name_end == ':');
    if (has_braces && (*fallback == '-' || *fallback == '=') && rest > fallback + 1) /* ${NAME:-fallback} */
        strings_append_owned(&values, bytes_copy((Bytes){fallback + 1, (size_t)(rest - fallback - 2)}));
    else if (has_braces && *name_end != '}')
        return;
    VEC_EACH(value, &values) {
        AUTO(free) char *expanded = xasprintf("%.*s%s%s", (int)(dollar - word), word, *value, rest);
        if (into->len < MAX_EXPANSIONS)
            expand_word(scanner, expanded, depth + MAX_EXPANSIONS / 4, into);
    }
}

static bool can_be_path(Bytes value)
{
    return value.len < 256 && value.len > 0 && strchr("/~$", *value.data) &&
           !memchr(value.data, '(', value.len);
}

static void visit_field(void *context, const ConfigField *field)
{
    Scanner *scanner = context;
    bool is_include = field->kind == FIELD_INCLUDE;
    if (!is_include && (field->kind == FIELD_TEXT || field->key.len == 0 || !can_be_path(field->value)))
        return;
    AUTO(buffer_clear) Buffer word = {.sensitive = true};
    AUTO(strings_clear) Strings expansions = {};
    buffer_add(&word, field->value);
    /* A secret can start with a slash too, and must not stay in memory. */
    if (is_include || *word.data != '/' || path_strip_prefix(word.data, scanner->policy->directories.home) ||
        path_strip_prefix(word.data, "/etc"))
        expand_word(scanner, buffer_bytes(&word).data, 0, &expansions);
    VEC_EACH(expansion, &expansions) {
        AUTO(free) char *entry = nullptr;
        if (is_include) {
            entry = path_join(scanner->directory, *expansion);
            strings_add_unique(&scanner->includes, entry);
        } else if (scanner->variables.len < MAX_CONFIG_FILES) {
            entry = xasprintf("%.*s=%s", (int)field->key.len, field->key.data, *expansion);
            strings_add_unique(&scanner->variables, entry);
        }
    }
}

static int add_include(Policy *policy, const char *path, bool protects, Diagnostics *diagnostics)
{
    struct stat status;
    ARRAY_EACH(directory, SYSTEM_DIRECTORIES)
        if (path_strip_prefix(path, *directory))
            return 0;
    if (stat(path, &status) == 0 ? !S_ISREG(status.st_mode)
                                 : !path_strip_prefix(path, policy->directories.home))
        return 0;
    if (policy->config_files.files.len >= MAX_CONFIG_FILES)
        return 0;
    if (config_files_add(&policy->config_files, "/", path, FORMAT_SHELL, CONFIG_SETTINGS) && protects)
        return protect_path(policy, "/", path, STAGED_NO, diagnostics);
    return 0;
}

static int add_matches(Policy *policy, const char *pattern, bool protects, Diagnostics *diagnostics)
{
    if (!strpbrk(pattern, "*?[{"))
        return add_include(policy, pattern, protects, diagnostics);
    glob_t matches = {};
    int r = 0;
    if (glob(pattern, GLOB_BRACE, nullptr, &matches) == 0)
        for (size_t i = 0; r >= 0 && i < matches.gl_pathc; i++)
            r = add_include(policy, matches.gl_pathv[i], protects, diagnostics);
    globfree(&matches);
    return r;
}

static int scan_scripts(Scanner *scanner, size_t first_index, bool protects, Diagnostics *diagnostics)
{
    Policy *policy = scanner->policy;
    /* The loop appends to the list, so it also scans the included files. */
    for (size_t index = first_index; index < policy->config_files.files.len; index++) {
        ConfigFile file = policy->config_files.files.items[index];
        AUTO(buffer_clear) Buffer text = {.sensitive = true};
        AUTO(diagnostics_clear) Diagnostics unused = {};
        if (file.format != FORMAT_SHELL || path_strip_prefix(file.path, "/etc") ||
            file_read(file.path, MIB, &text) < 0)
            continue;
        AUTO(free) char *directory = path_join(file.path, "..");
        scanner->directory = protects ? policy->directories.home : directory;
        FieldVisitor visitor = {.visit = visit_field, .context = scanner};
        (void)format_parse(FORMAT_SHELL, file.path, buffer_bytes(&text), visitor, &unused);
        AUTO(strings_clear) Strings includes = EXCHANGE(scanner->includes, (Strings){});
        VEC_EACH(pattern, &includes)
            TRY(add_matches(policy, *pattern, protects, diagnostics));
    }
    return 0;
}

int shell_includes_add(Policy *policy, size_t first_index, bool protects, Diagnostics *diagnostics)
{
    Scanner scanner = {.policy = policy};
    static const char *const INHERITED_VARIABLES[] = {"ZDOTDIR", "XDG_CONFIG_HOME"};
    strings_append_owned(&scanner.variables, xasprintf("HOME=%s", policy->directories.home));
    ARRAY_EACH(name, INHERITED_VARIABLES) {
        const char *value = base_directories_getenv(&policy->directories, *name);
        if (value)
            strings_append_owned(&scanner.variables, xasprintf("%s=%s", *name, value));
    }
    int r = scan_scripts(&scanner, first_index, protects, diagnostics);
    strings_clear(&scanner.variables);
    return r;
}
