#include "policy/paths/pattern_expansion.h"

#include <ctype.h>
#include <pwd.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/paths/glob.h"

/* Inserts a globstar before a component such as "**.pem", so that a deny matches at every depth. */
static char *expand_globstar_prefix(const char *relative)
{
    Buffer expanded = {};
    for (const char *at = relative; *at; at++) {
        bool starts_component = at == relative || at[-1] == '/';
        if (starts_component && skip_prefix(at, "**") && at[2] && at[2] != '/')
            buffer_add_text(&expanded, "**/");
        buffer_add_byte(&expanded, *at);
    }
    return buffer_take(&expanded);
}

static void add_patterns(const BaseDirectories *directories, Strings *into, const char *base,
                         const char *relative, bool deny)
{
    relative += strspn(relative, "/");
    AUTO(free) char *root = directories->workload ? xstrdup(base) : glob_escape(base);
    AUTO(free) char *expanded = deny ? expand_globstar_prefix(relative) : xstrdup(relative);
    strings_append_owned(into, path_join(root, expanded));
    if (!deny || !strchr(relative, '[') || strchr(relative, '\\'))
        return;

    /* "app/[id]/key" may be a directory's real name and not a set. */
    Buffer literal = {};
    for (const char *at = expanded; *at; at++)
        buffer_add(&literal, *at == '[' ? bytes_from_string("\\[") : (Bytes){at, 1});
    strings_append_owned(into, path_join(root, literal.data));
    buffer_clear(&literal);
}

/* Returns what follows a leading component, or NULL. */
static const char *skip_component(const char *text, const char *component)
{
    const char *rest = skip_prefix(text, component);
    return rest && (*rest == '/' || *rest == '\0') ? rest : NULL;
}

static const char *get_syntax_error(const char *rest)
{
    for (const char *at = rest; *at; at++) {
        if (at[0] == '$' && (at[1] == '{' || at[1] == '(' || at[1] == '_' || isalpha((unsigned char)at[1])))
            return "only a leading $HOME, ${HOME} or ${projectDir} is expanded; write a plain $ as \\\\$";
        if (at[0] == '{' && strcspn(at, ",") < strcspn(at, "}") && strchr(at, '}'))
            return "{a,b} is not expanded; write one entry for each";
        if (at[0] == '\\' && (!at[1] || !strchr("*?[]{}$\\ ()", at[1])))
            return "separate directories with /";
        at += at[0] == '\\';
    }
    return NULL;
}

static void expand_unanchored(const BaseDirectories *directories, PathSpec spec, Strings *into)
{
    const char *text = spec.text;
    if (text[0] == '/') {
        if (spec.permission && text[1] != '/' && !directories->workload) {
            AUTO(free) char *file_directory = path_join(spec.source.file, "..");
            add_patterns(directories, into,
                         scope_is_trusted(spec.source.scope) ? file_directory : directories->project, text,
                         spec.deny);
            if (!spec.deny)
                return;
        }
        add_patterns(directories, into, "/", text, spec.deny);
        return;
    }

    const char *after_first = text + strcspn(text, "/");
    bool bare = (streq(after_first, "") || streq(after_first, "/") || streq(after_first, "/**")) &&
                !skip_component(text, ".") && !skip_component(text, "..");
    AUTO(free) char *relative = xasprintf("%s%s", spec.permission && bare ? "**/" : "", text);
    add_patterns(directories, into, directories->project, relative, spec.deny);
    if (spec.deny && !spec.permission && spec.source.scope == SCOPE_USER)
        add_patterns(directories, into, directories->claude_directory, text, true);
}

int path_spec_expand(const BaseDirectories *directories, PathSpec spec, Diagnostics *diagnostics,
                     Strings *into)
{
    const struct {
        const char *prefix, *base;
    } anchors[] = {
        {"~", directories->home},
        {"$HOME", directories->home},
        {"${HOME}", directories->home},
        {"${projectDir}", directories->project},
    };
    const char *text = spec.text, *rest = text, *base = NULL;
    if (text[0] == '\0')
        return source_error(diagnostics, spec.source, "a path is empty");
    if (bytes_trim(bytes_from_string(text)).len != strlen(text))
        return source_error(diagnostics, spec.source, "\"%s\" starts or ends with a space", text);
    ARRAY_EACH(anchor, anchors) {
        const char *after = skip_component(text, anchor->prefix);
        if (after) {
            base = anchor->base;
            rest = after;
        }
    }
    const char *error = get_syntax_error(rest);
    if (error)
        return source_error(diagnostics, spec.source, "\"%s\": %s", text, error);

    if (directories->workload && !spec.deny &&
        (base ? base == directories->project : text[0] != '/' && text[0] != '~'))
        return source_error(diagnostics, spec.source,
                            "\"%s\": a workload's project is not known; write the path from / or ~", text);
    if (!base && text[0] == '~') {
        rest = text + strcspn(text, "/");
        AUTO(free) char *user = bytes_copy((Bytes){text + 1, (size_t)(rest - text - 1)});
        const struct passwd *account = getpwnam(user);
        if (!account)
            return source_error(diagnostics, spec.source,
                                "\"%s\": there is no user \"%s\"; did you mean ~/%s?", text, user, text + 1);
        base = account->pw_dir;
    }
    if (base)
        add_patterns(directories, into, base, rest, spec.deny);
    else
        expand_unanchored(directories, spec, into);
    return 0;
}

char *path_spec_format(const BaseDirectories *directories, const char *path)
{
    Buffer text = {};
    const char *in_home = streq(directories->home, "/") ? NULL : path_strip_prefix(path, directories->home);
    buffer_add_text(&text, in_home ? "~/" : "");
    for (Bytes rest = bytes_from_string(in_home ? in_home : path); rest.len > 0;) {
        size_t length = utf8_length(rest);
        /* Settings cannot hold a malformed byte, or end in a space. */
        if (length == 0 || (rest.len == 1 && isspace((unsigned char)*rest.data)))
            buffer_add_byte(&text, '*');
        else
            buffer_format(&text, "%s%.*s", strchr("*?[{$\\", *rest.data) ? "\\" : "", (int)length, rest.data);
        rest = bytes_skip(rest, size_max(length, 1));
    }
    return buffer_take(&text);
}
