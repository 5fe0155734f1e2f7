#include "staging/git_files.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"

bool word_list_contains(const char *words, Bytes word)
{
    for (Bytes rest = bytes_from_string(words); rest.len > 0;)
        if (bytes_equal(bytes_split_next(&rest, ' '), word))
            return true;
    return false;
}

/* Whether `path` is a file directly in .git/worktrees/NAME. */
static bool is_worktree_file(const char *path)
{
    const char *rest = nullptr;
    for (const char *match = path; (match = strstr(match, "/.git/worktrees/")); match++)
        rest = match + strlen("/.git/worktrees/");
    return rest && fnmatch("*/*", rest, FNM_PATHNAME) == 0;
}

GitFileKind git_file_classify(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (streq(name, ".git"))
        return GIT_FILE_DOT_GIT;
    if (!strstr(path, ".git/"))
        return GIT_FILE_NONE;
    if (streq(name, "config") || streq(name, "config.worktree"))
        return GIT_FILE_CONFIG;
    if (streq(name, "commondir") && is_worktree_file(path))
        return GIT_FILE_COMMONDIR;
    if (streq(name, "gitdir") && is_worktree_file(path))
        return GIT_FILE_GITDIR;
    if (streq(name, "git-rebase-todo"))
        return GIT_FILE_REBASE_TODO;
    if (streq(name, "strategy"))
        return GIT_FILE_STRATEGY;
    return streq(name, "strategy_opts") ? GIT_FILE_STRATEGY_OPTIONS : GIT_FILE_NONE;
}

/* git trims these files in several ways, so only a line that none of them changes is accepted. */
static bool get_single_line(Bytes text, Bytes *ret)
{
    *ret = bytes_split_next(&text, '\n');
    return text.len == 0 && text_printable_length(*ret) == ret->len && !bytes_has_suffix_nocase(*ret, " ");
}

static bool is_word(Bytes text, const char *word)
{
    return bytes_equal(text, bytes_from_string(word));
}

static bool is_protected_git_directory(Bytes path)
{
    if (bytes_has_suffix_nocase(path, "/") || bytes_has_prefix_nocase(path, " "))
        return false;
    while (!is_word(bytes_split_next(&path, '/'), ".git"))
        if (path.len == 0)
            return false;
    if (path.len == 0)
        return true;
    Bytes container = bytes_split_next(&path, '/');
    size_t name_count = 0;
    for (; path.len > 0; name_count++) {
        Bytes name = bytes_split_next(&path, '/');
        if (name.len == 0 || word_list_contains(". ..", name))
            return false;
    }
    return is_word(container, "modules") ? name_count > 0
                                         : is_word(container, "worktrees") && name_count == 1;
}

/* A strategy that is a shell script passes its options on to other commands, so not every option is inert. */
static bool are_strategy_options_inert(Bytes line)
{
    while (line.len > 0) {
        Bytes option = bytes_split_next(&line, ' ');
        if (option.len == 0)
            continue;
        if (option.len >= 2 && strchr("'\"", option.data[0]) && option.data[option.len - 1] == option.data[0])
            option = (Bytes){option.data + 1, option.len - 2};
        if (bytes_has_prefix_nocase(option, "--"))
            option = bytes_skip(option, 2);
        if (!word_list_contains(
                "ours theirs patience histogram diff-algorithm ignore-space-change ignore-all-space "
                "ignore-space-at-eol ignore-cr-at-eol renormalize no-renormalize no-renames "
                "find-renames rename-threshold subtree",
                bytes_split_next(&option, '=')))
            return false;
        for (size_t i = 0; i < option.len; i++)
            if (!isalnum((unsigned char)option.data[i]) && !strchr("._/%-", option.data[i]))
                return false;
    }
    return true;
}

static bool is_inert_line(GitFileKind kind, Bytes line)
{
    Bytes prefix = bytes_from_string("gitdir: "), suffix = bytes_from_string("/.git");
    switch (kind) {
    case GIT_FILE_DOT_GIT:
        return bytes_has_prefix(line, prefix) && is_protected_git_directory(bytes_skip(line, prefix.len));
    case GIT_FILE_COMMONDIR:
        return is_word(line, "../..");
    case GIT_FILE_GITDIR:
        return line.len >= suffix.len && bytes_equal(bytes_skip(line, line.len - suffix.len), suffix);
    case GIT_FILE_STRATEGY:
        return word_list_contains("ort recursive resolve octopus ours subtree", line);
    case GIT_FILE_STRATEGY_OPTIONS:
        return are_strategy_options_inert(line);
    default:
        return false;
    }
}

/* A line that is not understood fails the whole list, since dropping it could drop a commit. */
static bool filter_rebase_list(Bytes text, Buffer *out)
{
    if (memchr(text.data, '\0', text.len))
        return false;
    while (text.len > 0) {
        const char *start = text.data;
        Bytes line = bytes_split_next(&text, '\n');
        line.len -= bytes_has_suffix_nocase(line, "\r");
        line = bytes_skip(line, bytes_span(line, " \t"));
        Bytes command = bytes_split_next(&line, ' ');
        line = command;
        command = bytes_split_next(&line, '\t');
        if (word_list_contains("exec x", command))
            continue;
        /* core.commentChar selects the character that starts a comment. */
        if (command.len > 0 && !ispunct((unsigned char)command.data[0]) &&
            !word_list_contains(
                "pick p revert edit e reword r fixup f squash s break b label l reset t merge m "
                "update-ref u noop drop d",
                command))
            return false;
        buffer_add(out, (Bytes){start, (size_t)(text.data - start)});
    }
    return true;
}

bool git_file_extract_inert(GitFileKind kind, Bytes text, Buffer *out)
{
    if (kind == GIT_FILE_REBASE_TODO)
        return filter_rebase_list(text, out);
    Bytes line;
    if (!get_single_line(text, &line) || !is_inert_line(kind, line))
        return false;
    buffer_add(out, text);
    return true;
}
