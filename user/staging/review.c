#include "staging/review.h"

#include "base/path.h"
#include "os/file.h"
#include "staging/change_format.h"
#include "staging/entry_files.h"
#include "staging/git_files.h"
#include "staging/merge.h"
#include "staging/review_record.h"
#include "staging/sync.h"

typedef struct {
    const StagingStore *store;
    ReviewAction action;
    const Strings *paths;
    ReviewRecord record;
    ReviewItems *items;
} Review;

typedef struct {
    const StagedEntry *entry;
    const EntryFiles *files;
    const char *relative_path; /* in the entry */
    const char *path;
    const TreeFile *base, *copy;
} Change;

void review_items_clear(ReviewItems *items)
{
    VEC_EACH(item, items) {
        free(item->path);
        free(item->copy_path);
        free(item->problem);
        strings_clear(&item->diff);
    }
    free(items->items);
    *items = (ReviewItems){};
}

static bool is_selected(const Review *review, const char *path)
{
    VEC_EACH(selected, review->paths)
        if (path_strip_prefix(path, *selected))
            return true;
    return review->paths->len == 0;
}

static bool is_above_selection(const Review *review, const char *path)
{
    VEC_EACH(selected, review->paths)
        if (path_strip_prefix(*selected, path))
            return true;
    return false;
}

static ReviewItem *add_item(Review *review, const StagedEntry *entry, const char *relative_path)
{
    AUTO(free) char *copy_root = xasprintf("%s/%s/copy", review->store->path, entry->id);
    return VEC_PUSH(review->items, (ReviewItem){.path = tree_join_path(entry->path, relative_path),
                                                .copy_path = tree_join_path(copy_root, relative_path)});
}

static char *describe_host_error(int error)
{
    switch (error) {
    case -ENOENT:
    case -ENOTDIR:
        return xstrdup("its directory no longer exists");
    case -ELOOP:
        return xstrdup("a directory above it is now a symbolic link");
    case -ENODEV:
        return xstrdup("the host has a special file of that name");
    case -EBUSY:
        return xstrdup("git has locked it; if no git is running, remove its .lock file");
    default:
        return xasprintf("cannot access the host's file: %s", strerror(-error));
    }
}

/* Reads the host's file, and merges the change into it. Returns the problem, or nullptr. */
static char *merge_with_host(const Change *change, int directory, const char *name, TreeFile *host,
                             TreeFile *ret)
{
    int r = directory < 0 ? directory : tree_file_read(directory, name, TREE_SIZE_LIMIT, host);
    if (r < 0)
        return describe_host_error(r);
    MergeInput input = {.path = change->path,
                        .base = change->base,
                        .copy = change->copy,
                        .other = host,
                        .is_other_host = true};
    AUTO(free) char *conflict = merge_file(&input, ret);
    return conflict ? xasprintf("conflict: %s", conflict) : nullptr;
}

/* Whether the directory of `change` is itself a staged change, which is applied first. */
static bool has_new_directory(const Change *change)
{
    if (!*change->relative_path)
        return false;
    const char *slash = strrchr(change->relative_path, '/');
    AUTO(free)
    char *parent =
        bytes_copy((Bytes){change->relative_path, slash ? (size_t)(slash - change->relative_path) : 0});
    return !S_ISDIR(file_tree_find(&change->files->base, parent)->mode);
}

static void show_change(Review *review, const Change *change, ReviewItem *item)
{
    const char *name;
    AUTO(close) int directory = open_parent_directory(AT_FDCWD, change->path, &name);
    AUTO(tree_file_clear) TreeFile host = {};
    AUTO(tree_file_clear) TreeFile merged = {};
    if (directory >= 0 || !has_new_directory(change))
        item->problem = merge_with_host(change, directory, name, &host, &merged);
    change_format_diff(change->path, change->base, change->copy, &host, &item->diff);
    review_record_add(&review->record, change->path, change->base, change->copy);
}

/* Returns the problem, or nullptr. */
static char *apply_change(const Review *review, const Change *change, ReviewItem *item)
{
    if (review->record.exists &&
        !review_record_contains(&review->record, change->path, change->base, change->copy))
        return xstrdup("the last review did not show this version; run credguard review again");
    const char *name;
    AUTO(close) int directory = open_parent_directory(AT_FDCWD, change->path, &name);
    AUTO(git_lock_release) GitLock lock = {};
    int r = 0;
    if (directory >= 0 && git_file_classify(change->path) == GIT_FILE_CONFIG && !*change->relative_path)
        r = git_lock_acquire(directory, name, &lock);
    if (r < 0)
        return describe_host_error(r);

    AUTO(tree_file_clear) TreeFile host = {};
    AUTO(tree_file_clear) TreeFile merged = {};
    char *problem = merge_with_host(change, directory, name, &host, &merged);
    if (problem)
        return problem;
    if (!review->record.exists)
        change_format_diff(change->path, change->base, change->copy, &host, &item->diff);
    if (!tree_file_equals(&host, &merged))
        r = tree_file_replace(directory, name, &merged,
                              (ReplaceOptions){.scratch_directory = change->files->fd, .is_durable = true});
    if (r < 0)
        return xasprintf("cannot replace the host's file: %s", strerror(-r));
    r = entry_files_write_base(change->files, change->relative_path, change->copy);
    return r < 0 ? xasprintf("the host has the change, but it stays staged: %s", strerror(-r)) : nullptr;
}

/* `removes_entry` tells that the caller discards the whole entry afterwards. */
static void handle_change(Review *review, const Change *change, bool removes_entry)
{
    ReviewItem *item = add_item(review, change->entry, change->relative_path);
    if (review->action == REVIEW_SHOW) {
        show_change(review, change, item);
        return;
    }
    if (review->action == REVIEW_APPLY) {
        item->problem = apply_change(review, change, item);
    } else if (!removes_entry) {
        int r = entry_files_write_copy(change->files, change->relative_path, change->base);
        if (r < 0)
            item->problem = xasprintf("cannot restore the session's file: %s", strerror(-r));
    }
    /* A session that repeats a discarded change must not find it approved. */
    if (!item->problem || review->action == REVIEW_DISCARD)
        review_record_remove(&review->record, change->path);
}

/* Handles the selected changes for which `is_removal` holds, or those for which it does not. Removals go in
 * reverse order, so that a directory is empty when its turn comes. */
static void handle_changes(Review *review, const StagedEntry *entry, const EntryFiles *files, bool is_removal)
{
    AUTO(strings_clear) Strings paths = {};
    file_tree_list_paths(&files->base, &files->copy, &paths);
    bool is_discard = review->action == REVIEW_DISCARD;
    for (size_t i = 0; i < paths.len; i++) {
        const char *relative_path = paths.items[is_removal ? paths.len - 1 - i : i];
        AUTO(free) char *path = tree_join_path(entry->path, relative_path);
        Change change = {.entry = entry,
                         .files = files,
                         .relative_path = relative_path,
                         .path = path,
                         .base = file_tree_find(&files->base, relative_path),
                         .copy = file_tree_find(&files->copy, relative_path)};
        const TreeFile *outcome = is_discard ? change.base : change.copy;
        if (tree_file_equals(change.base, change.copy) || (outcome->mode == 0) != is_removal)
            continue;
        if (is_selected(review, path) || (S_ISDIR(outcome->mode) && is_above_selection(review, path)))
            handle_change(review, &change, is_discard && is_selected(review, entry->path));
    }
}

static int review_entry(Review *review, const StagedEntry *entry)
{
    bool removes_entry = review->action == REVIEW_DISCARD && is_selected(review, entry->path);
    AUTO(entry_files_clear) EntryFiles files = {.fd = -1};
    int r = entry_files_read(review->store, entry, &files);
    if (r < 0) {
        ReviewItem *item = add_item(review, entry, "");
        if (!removes_entry)
            item->problem = xasprintf("cannot read the session's version: %s",
                                      r == -ELOOP ? "its directories are nested too deeply" : strerror(-r));
        /* Which of its files the last review has shown is unknown. */
        if (removes_entry)
            strings_clear(&review->record.lines);
        return removes_entry ? staging_store_remove(review->store, entry) : 0;
    }
    /* A running session may be about to write to an entry that has no change. */
    if (entry_files_are_blank(&files))
        return 0;
    size_t item_count = review->items->len;
    handle_changes(review, entry, &files, /* is_removal= */ true);
    handle_changes(review, entry, &files, /* is_removal= */ false);
    if (review->action == REVIEW_SHOW || review->items->len == item_count)
        return 0;
    return removes_entry || staging_has_changes(review->store, entry) == 0
               ? staging_store_remove(review->store, entry)
               : 0;
}

static int review_entries(Review *review)
{
    AUTO(staged_entries_clear) StagedEntries entries = {};
    TRY(staging_store_list(review->store, &entries));
    bool has_changes = false;
    VEC_EACH(entry, &entries) {
        if (is_selected(review, entry->path) || is_above_selection(review, entry->path))
            TRY(review_entry(review, entry));
        has_changes = has_changes || staging_has_changes(review->store, entry) > 0;
    }
    if (!has_changes)
        review_record_clear(&review->record);
    return 0;
}

int review_run(const StagingStore *store, ReviewAction action, const Strings *paths, ReviewItems *into)
{
    AUTO(close) int lock = staging_store_lock(store);
    TRY(lock);
    Review review = {.store = store, .action = action, .paths = paths, .record.exists = true, .items = into};
    if (action != REVIEW_SHOW)
        TRY(review_record_read(store, &review.record));
    int r = review_entries(&review);
    int write_result = review_record_write(store, &review.record);
    review_record_clear(&review.record);
    return r < 0 ? r : write_result;
}
