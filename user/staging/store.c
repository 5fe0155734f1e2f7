#include "staging/store.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>

#include "os/file.h"
#include "policy/project_state.h"
#include "staging/file_tree.h"

void staged_entry_clear(StagedEntry *entry)
{
    free(TAKE(entry->id));
    free(TAKE(entry->path));
}

void staged_entries_clear(StagedEntries *entries)
{
    VEC_EACH(entry, entries)
        staged_entry_clear(entry);
    free(TAKE(entries->items));
    *entries = (StagedEntries){};
}

int staging_store_open(const BaseDirectories *directories, bool create, StagingStore *ret)
{
    *ret = (StagingStore){.fd = -1};
    AUTO(free) char *path = project_state_get_path(directories, PROJECT_STATE_STAGED);
    int fd = negative_errno(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (fd == -ENOENT && create)
        fd = directory_make(path);
    TRY(fd);
    *ret = (StagingStore){.path = TAKE(path), .directories = directories, .fd = fd};
    return 0;
}

void staging_store_close(StagingStore *store)
{
    if (store->path)
        close_auto(&store->fd);
    free(store->path);
    *store = (StagingStore){.fd = -1};
}

int staging_store_lock(const StagingStore *store)
{
    AUTO(close) int fd = negative_errno(openat(store->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    TRY(fd);
    TRY(negative_errno(TEMP_FAILURE_RETRY(flock(fd, LOCK_EX))));
    return TAKE_FD(fd);
}

int staging_store_open_entry(const StagingStore *store, const StagedEntry *entry)
{
    return directory_open(store->fd, entry->id);
}

static int compare_entries(const void *first, const void *second)
{
    return strcmp(((const StagedEntry *)first)->path, ((const StagedEntry *)second)->path);
}

int staging_store_list(const StagingStore *store, StagedEntries *into)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(listing_read(store->fd, ".", &listing));
    VEC_EACH(child, &listing.entries) {
        /* A name with a leading dot is an entry that is being created or removed. */
        if (child->name[0] == '.' || child->type != DT_DIR)
            continue;
        AUTO(free) char *name = xasprintf("%s/path", child->name);
        AUTO(tree_file_clear) TreeFile file = {};
        TRY(tree_file_read(store->fd, name, PATH_MAX, &file));
        if (file.content.len > 0)
            VEC_PUSH(into, (StagedEntry){.id = xstrdup(child->name), .path = xstrdup(file.content.data)});
    }
    if (into->len > 0)
        qsort(into->items, into->len, sizeof(StagedEntry), compare_entries);
    return 0;
}

static int write_path(int entry_fd, const char *path)
{
    if (strlen(path) >= PATH_MAX)
        return -ENAMETOOLONG;
    AUTO(tree_file_clear) TreeFile file = {.mode = S_IFREG | 0600};
    buffer_add_text(&file.content, path);
    return tree_file_replace(entry_fd, "path", &file, (ReplaceOptions){.scratch_directory = entry_fd});
}

static int populate_entry(int store_fd, const char *name, const char *path, const FileTree *tree, mode_t mode)
{
    AUTO(close) int entry_fd = directory_make_below(store_fd, name);
    TRY(entry_fd);
    TRY(write_path(entry_fd, path));
    if (tree->len == 0)
        return tree_file_create(entry_fd, "copy", &(TreeFile){.mode = mode});
    TRY(file_tree_create(entry_fd, "base", tree));
    return file_tree_create(entry_fd, "copy", tree);
}

int staging_store_add(const StagingStore *store, const char *path, StagingView view, mode_t mode,
                      StagedEntry *ret)
{
    AUTO(staged_entries_clear) StagedEntries entries = {};
    TRY(staging_store_list(store, &entries));
    VEC_EACH(entry, &entries) {
        if (streq(entry->path, path)) {
            *ret = EXCHANGE(*entry, (StagedEntry){});
            return 0;
        }
    }

    AUTO(file_tree_clear) FileTree tree = {};
    TRY(file_tree_read_view(view, path, &tree));
    if (S_ISLNK(file_tree_find(&tree, "")->mode))
        return -ELOOP;
    AUTO(free) char *hidden_name = xasprintf(".%08" PRIx32 "%08" PRIx32, arc4random(), arc4random());
    const char *id = hidden_name + 1;
    int r = populate_entry(store->fd, hidden_name, path, &tree, mode);
    if (r >= 0)
        r = negative_errno(renameat(store->fd, hidden_name, store->fd, id));
    if (r < 0) {
        (void)staging_remove_tree(store->fd, hidden_name);
        return r;
    }
    *ret = (StagedEntry){.id = xstrdup(id), .path = xstrdup(path)};
    return 0;
}

int staging_store_set_path(const StagingStore *store, StagedEntry *entry, const char *path)
{
    AUTO(close) int entry_fd = staging_store_open_entry(store, entry);
    TRY(entry_fd);
    TRY(write_path(entry_fd, path));
    free(EXCHANGE(entry->path, xstrdup(path)));
    return 0;
}

int staging_store_remove(const StagingStore *store, const StagedEntry *entry)
{
    AUTO(free) char *hidden_name = xasprintf(".%s", entry->id);
    TRY(negative_errno(renameat(store->fd, entry->id, store->fd, hidden_name)));
    return staging_remove_tree(store->fd, hidden_name);
}

/* Returns an O_PATH descriptor of the directory `name`, whose owner then has all permissions on it. */
static int open_for_removal(int directory, const char *name)
{
    int fd = directory_open(directory, name);
    TRY(fd);
    AUTO(free) char *path = fd_path(fd);
    (void)chmod(path, S_IRWXU);
    return fd;
}

/* Removes the files in `directory`. To bound the recursion, it moves a subdirectory at the depth limit into
 * `root`, and then returns 1. */
static int remove_children(int root, int directory, unsigned depth)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(listing_read(directory, ".", &listing));
    int has_moved = 0;
    VEC_EACH(child, &listing.entries) {
        if (child->type != DT_DIR) {
            TRY(negative_errno(unlinkat(directory, child->name, 0)));
            continue;
        }
        AUTO(close) int child_fd = open_for_removal(directory, child->name);
        TRY(child_fd);
        if (depth == TREE_DEPTH_LIMIT) {
            AUTO(free) char *name = xasprintf("%08" PRIx32 "%08" PRIx32, arc4random(), arc4random());
            TRY(negative_errno(renameat(directory, child->name, root, name)));
            has_moved = 1;
            continue;
        }
        int r = remove_children(root, child_fd, depth + 1);
        TRY(r);
        has_moved |= r;
        TRY(negative_errno(unlinkat(directory, child->name, AT_REMOVEDIR)));
    }
    return has_moved;
}

int staging_remove_tree(int directory, const char *name)
{
    int r = negative_errno(unlinkat(directory, name, 0));
    if (r != -EISDIR)
        return r;
    AUTO(close) int root = open_for_removal(directory, name);
    TRY(root);
    /* A session that keeps adding levels must not keep this loop running. */
    constexpr unsigned PASS_LIMIT = 10000;
    r = 1;
    for (unsigned pass = 0; r > 0 && pass < PASS_LIMIT; pass++)
        r = remove_children(root, root, 0);
    TRY(r);
    return negative_errno(unlinkat(directory, name, AT_REMOVEDIR));
}
