#include "sandbox/path_aliases.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/paths/overlay.h"
#include "policy/paths/symlinks.h"
#include "policy/paths/walk.h"

static int add_bind_mounts(PathRuleTree *paths, const MountTable *table, Diagnostics *diagnostics)
{
    VEC_EACH(part, &table->mounts) {
        VEC_EACH(whole, &table->mounts) {
            const char *rest = part != whole && streq(part->device, whole->device)
                                   ? path_strip_prefix(part->root, whole->root)
                                   : NULL;
            AUTO(free) char *path = rest ? path_join(whole->point, rest) : NULL;
            if (!path || mount_table_find(table, path) != whole ||
                mount_table_find(table, part->point) != part || path_strip_prefix(path, "/dev") ||
                path_strip_prefix(path, "/proc"))
                continue;
            TRY(rule_tree_add_alias(paths, path, part->point, EFFECTS_DENY, diagnostics));
            TRY(rule_tree_add_alias(paths, part->point, path, EFFECTS_DENY, diagnostics));
        }
    }
    return 0;
}

typedef struct {
    const char *path;
    struct stat status;
    nlink_t unseen;
} LinkedFile;

typedef struct {
    PathRuleTree *paths;
    Diagnostics *diagnostics;
    VEC(LinkedFile) files;
    Map by_inode, names, searched;
    Strings strings;
    size_t unseen;
} Search;

static void search_clear_auto(Search *search)
{
    free(search->files.items);
    map_clear(&search->by_inode);
    map_clear(&search->names);
    map_clear(&search->searched);
    strings_clear(&search->strings);
}

static Bytes device_of(const struct stat *status)
{
    return (Bytes){(const char *)&status->st_dev, sizeof(status->st_dev)};
}

static void count_name(Search *search, LinkedFile *file, const char *path)
{
    if (file->unseen > 0 && map_add(&search->names, 0, bytes_from_string(path))) {
        file->unseen--;
        search->unseen--;
    }
}

static int collect(void *context, const WalkEntry *entry)
{
    Search *search = context;
    Access access = path_access(entry->match);
    if (entry->type == DT_DIR)
        return path_is_fully_denied(search->paths, entry->match) ? WALK_ENTER : 0;
    struct stat status;
    if (entry->type != DT_REG || !match_denies(&entry->match->state) ||
        negative_errno(fstatat(entry->directory, entry->name, &status, AT_SYMLINK_NOFOLLOW)) < 0 ||
        status.st_nlink < 2)
        return 0;
    /* No other name gives more than the file's own mode does. */
    if (status.st_uid != geteuid() &&
        negative_errno(faccessat(entry->directory, entry->name, access == ACCESS_NONE ? R_OK : W_OK, 0)) < 0)
        return 0;

    size_t *number = map_get_or_insert(&search->by_inode, status.st_ino, device_of(&status));
    if (!*number) {
        VEC_PUSH(&search->files, (LinkedFile){strings_append_owned(&search->strings, xstrdup(entry->path)),
                                              status, status.st_nlink});
        *number = search->files.len;
        map_add(&search->by_inode, status.st_ino, bytes_from_string(""));
        search->unseen += status.st_nlink;
    }
    if (access == ACCESS_NONE || streq(search->files.items[*number - 1].path, entry->path))
        count_name(search, &search->files.items[*number - 1], entry->path);
    return 0;
}

static int search_directory(Search *search, const MountTable *table, const char *directory)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    if (search->unseen == 0 || strlen(directory) >= PATH_MAX ||
        !map_add(&search->searched, 0, bytes_from_string(directory)) ||
        listing_read(AT_FDCWD, directory, &listing) < 0)
        return 0;
    VEC_EACH(entry, &listing.entries) {
        if (entry->type != DT_DIR && !map_get(&search->by_inode, entry->inode, bytes_from_string("")))
            continue;
        AUTO(free) char *path = path_join(directory, entry->name);
        struct stat status;
        if (entry->type == DT_DIR) {
            const Mount *mount = mount_table_find(table, path);
            if (!mount || !streq(mount->point, path))
                TRY(search_directory(search, table, path));
        } else if (negative_errno(lstat(path, &status)) == 0) {
            size_t number = map_get(&search->by_inode, status.st_ino, device_of(&status));
            LinkedFile *file = number ? &search->files.items[number - 1] : NULL;
            if (file) {
                count_name(search, file, path);
                TRY(rule_tree_add_alias(search->paths, file->path, path, EFFECTS_DENY, search->diagnostics));
            }
        }
    }
    return 0;
}

int path_aliases_add_hard_links(const Policy *policy, PathRuleTree *paths, const MountTable *table,
                                Diagnostics *diagnostics)
{
    AUTO(search_clear) Search search = {.paths = paths, .diagnostics = diagnostics};
    int r = rule_tree_walk_files(search.paths, collect, &search);
    TRY(r);
    paths->is_walk_incomplete |= r == WALK_INCOMPLETE;
    /* The likely places come first, since the search ends when every name has been seen. */
    TRY(search_directory(&search, table, policy->directories.project));
    TRY(search_directory(&search, table, policy->directories.home));
    VEC_EACH(file, &search.files) {
        const Mount *own = file->unseen > 0 ? mount_table_find(table, file->path) : NULL;
        VEC_EACH(mount, &table->mounts)
            if (own && streq(mount->device, own->device))
                TRY(search_directory(&search, table, mount->point));
    }
    return 0;
}

int path_aliases_add_mounts(PathRuleTree *paths, const MountTable *table, Diagnostics *diagnostics)
{
    TRY(rule_tree_add_overlay_layers(paths, table, EFFECTS_DENY, diagnostics));
    return add_bind_mounts(paths, table, diagnostics);
}
