#include "staging/sync.h"

#include "base/log.h"
#include "base/path.h"
#include "os/file.h"
#include "staging/document.h"
#include "staging/entry_files.h"
#include "staging/git_files.h"
#include "staging/git_promotion.h"
#include "staging/merge.h"

/* Whether a tree is too large, too deep or unreadable. A session can cause that, so it must fail neither the
 * session's writes nor the start of the next one. */
static bool is_unreadable_tree(int error)
{
    return error == -EFBIG || error == -ELOOP || error == -EACCES || error == -ENODEV;
}

static bool has_same_content(const TreeFile *first, const TreeFile *second)
{
    return bytes_equal(buffer_bytes(&first->content), buffer_bytes(&second->content));
}

/* Whether the way to the .git in a pointer passes no name that a session can replace with a link. Such a link
 * could lead to its private home or /tmp, where nothing is staged. */
static bool is_pointer_anchored(const BaseDirectories *directories, Bytes text)
{
    AUTO(free) char *target = bytes_copy(bytes_skip(text, size_min(text.len, strlen("gitdir: "))));
    const char *rest = target;
    while (skip_prefix(rest, "../"))
        rest += strlen("../");
    if (*target != '/')
        return skip_prefix(rest, ".git") && strchr("/\n", rest[strlen(".git")]);
    char *end = strstr(target, "/.git/");
    if (!end)
        return false;
    *end = '\0';
    const char *project = base_directories_get_root(directories);
    AUTO(free) char *real = path_resolve(target);
    return real && streq(real, target) && !path_strip_prefix(target, directories->state_directory) &&
           (streq(target, project) || !path_strip_prefix(target, project));
}

/* Sets the content of *new_host and *new_base. Returns false if nothing can be promoted. */
static bool compute_promotion(const char *path, const EntryFiles *files, const TreeFile *host,
                              TreeFile *new_host, TreeFile *new_base)
{
    const TreeFile *base = file_tree_find(&files->base, ""), *copy = file_tree_find(&files->copy, "");
    GitFileKind kind = git_file_classify(path);
    if (kind == GIT_FILE_CONFIG) {
        ConfigVersions versions = {.path = path,
                                   .base = buffer_bytes(&base->content),
                                   .copy = buffer_bytes(&copy->content),
                                   .host = buffer_bytes(&host->content)};
        return git_config_promote(&versions, &new_host->content, &new_base->content) >= 0;
    }
    if (!git_file_extract_inert(kind, buffer_bytes(&copy->content), &new_host->content))
        return false;
    buffer_add(&new_base->content, buffer_bytes(&new_host->content));
    return has_same_content(host, base) || has_same_content(host, new_host);
}

/* Returns -ENOLCK if the host's file has to change, and options.holds_git_lock is false. */
static int update_host_file(const StagedEntry *entry, const EntryFiles *files, int directory,
                            const char *name, PromotionOptions options)
{
    const TreeFile *base = file_tree_find(&files->base, ""), *copy = file_tree_find(&files->copy, "");
    AUTO(tree_file_clear) TreeFile host = {};
    int r = tree_file_read(directory, name, TREE_SIZE_LIMIT, &host);
    if (r < 0)
        return is_unreadable_tree(r) ? 0 : r;
    if (host.mode == 0 ? base->mode != 0 : !S_ISREG(host.mode))
        return 0;

    /* A mode is never promoted. That of a new file is part of no change, but lacks the risky bits. */
    AUTO(tree_file_clear)
    TreeFile new_host = {.mode = host.mode ? host.mode : copy->mode & (S_IFMT | 0664),
                         .content.sensitive = true};
    AUTO(tree_file_clear) TreeFile new_base = {.mode = base->mode ? base->mode : copy->mode};
    if (!compute_promotion(entry->path, files, &host, &new_host, &new_base) ||
        (options.needs_all && !has_same_content(copy, &new_base)))
        return 0;
    if (!has_same_content(&host, &new_host) && !options.holds_git_lock)
        return -ENOLCK;
    if (!has_same_content(&host, &new_host))
        TRY(tree_file_replace(directory, name, &new_host, (ReplaceOptions){.scratch_directory = files->fd}));
    return has_same_content(base, &new_base) ? 0 : entry_files_write_base(files, "", &new_base);
}

int staging_promote(const StagingStore *store, const StagedEntry *entry, PromotionOptions options)
{
    GitFileKind kind = git_file_classify(entry->path);
    if (kind == GIT_FILE_NONE)
        return 0;
    AUTO(entry_files_clear) EntryFiles files = {.fd = -1};
    int r = entry_files_read(store, entry, &files);
    if (r < 0)
        return is_unreadable_tree(r) ? 0 : r;
    const TreeFile *base = file_tree_find(&files.base, ""), *copy = file_tree_find(&files.copy, "");
    if (!S_ISREG(copy->mode) || has_same_content(base, copy))
        return 0;

    if (kind == GIT_FILE_DOT_GIT && !is_pointer_anchored(store->directories, buffer_bytes(&copy->content)))
        return 0;

    const char *name;
    AUTO(close) int directory = open_parent_directory(AT_FDCWD, entry->path, &name);
    TRY(directory);
    options.holds_git_lock |= kind != GIT_FILE_CONFIG;
    r = update_host_file(entry, &files, directory, name, options);
    if (r != -ENOLCK)
        return r;
    /* Only now, since a git that finds the lock taken fails. */
    AUTO(git_lock_release) GitLock lock = {};
    TRY(git_lock_acquire(directory, name, &lock));
    options.holds_git_lock = true;
    return update_host_file(entry, &files, directory, name, options);
}

/* A directory of `copy` that the session has deleted, replaced, filled or made read-only is a conflict, not
 * an error. */
static bool is_tree_conflict(int error)
{
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP || error == -ENOTEMPTY ||
           error == -EEXIST || error == -EACCES;
}

static int refresh_file(const StagedEntry *entry, const EntryFiles *files, const char *path,
                        const TreeFile *current)
{
    AUTO(free) char *absolute_path = tree_join_path(entry->path, path);
    const TreeFile *copy = file_tree_find(&files->copy, path);
    MergeInput input = {
        .path = absolute_path, .base = file_tree_find(&files->base, path), .copy = copy, .other = current};
    if (entry_files_are_blank(files))
        input.copy = input.base;
    AUTO(tree_file_clear) TreeFile merged = {};
    AUTO(free) char *conflict = merge_file(&input, &merged);
    if (conflict) {
        log_debug("staged file %s has a conflict: %s", absolute_path, conflict);
        return 0;
    }
    int r = tree_file_equals(&merged, copy) ? 0 : entry_files_write_copy(files, path, &merged);
    if (r >= 0)
        r = entry_files_write_base(files, path, current);
    return is_tree_conflict(r) ? 0 : r;
}

int staging_refresh(const StagingStore *store, const StagedEntry *entry, StagingView view)
{
    AUTO(entry_files_clear) EntryFiles files = {.fd = -1};
    int r = entry_files_read(store, entry, &files);
    AUTO(file_tree_clear) FileTree current = {};
    if (r >= 0)
        r = file_tree_read_view(view, entry->path, &current);
    if (r < 0)
        return is_unreadable_tree(r) ? 0 : r;
    if (current.len > 0 && (current.items[0].mode & S_IFMT) != (files.copy.items[0].mode & S_IFMT))
        return 0;

    AUTO(strings_clear) Strings paths = {};
    file_tree_list_paths(&files.base, &current, &paths);
    /* Removals come first and in reverse order, so that a directory is empty when its turn comes. */
    for (size_t i = paths.len; i > 0; i--) {
        const TreeFile *file = file_tree_find(&current, paths.items[i - 1]);
        if (file->mode == 0)
            TRY(refresh_file(entry, &files, paths.items[i - 1], file));
    }
    VEC_EACH(file, &current)
        if (!tree_file_equals(file, file_tree_find(&files.base, file->path)))
            TRY(refresh_file(entry, &files, file->path, file));
    return 0;
}

int staging_has_changes(const StagingStore *store, const StagedEntry *entry)
{
    AUTO(entry_files_clear) EntryFiles files = {.fd = -1};
    int r = entry_files_read(store, entry, &files);
    if (r < 0)
        return is_unreadable_tree(r) ? 1 : r;
    if (entry_files_are_blank(&files))
        return 0;
    if (files.base.len != files.copy.len)
        return 1;
    VEC_EACH(file, &files.copy)
        if (!tree_file_equals(file, file_tree_find(&files.base, file->path)))
            return 1;
    return 0;
}
