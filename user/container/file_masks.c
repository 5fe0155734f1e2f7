#include "container/file_masks.h"

#include <fcntl.h>

#include "base/path.h"
#include "bpf/include/layout.h"
#include "os/file.h"
#include "os/mount.h"
#include "os/namespace.h"

/* Mounts over the name itself, because a Secret's volume keeps that link while it replaces the target. */
static int mount_override(int process, const char *path, Bytes content, int directory, const char *name)
{
    TRY(file_replace(path, (OVERRIDE_FILE_MODE | OVERRIDE_WORLD_READABLE) & ALLPERMS, content));
    AUTO(close) int tree = mount_copy(AT_FDCWD, path, MOUNT_READ_ONLY);
    AUTO(namespace_leave_mounts) int original_ns_fd = namespace_enter_mounts(process);
    TRY(original_ns_fd);
    return mount_attach(tree, directory, name);
}

/* A policy for pods spells "~" as /root. Returns the directory of the first home that has the file. */
static int find_directory(int root, const char *home, const Credential *rule)
{
    AUTO(strings_clear) Strings paths = {};
    AUTO(listing_clear) DirectoryListing homes = {};
    AUTO(close) int all_homes = open_in_root(root, "/home");
    const char *rest = path_strip_prefix(rule->name, "/root");
    if (rest && path_strip_prefix(home, "/home"))
        strings_append_owned(&paths, path_join(home, rest));
    strings_append_owned(&paths, xstrdup(rule->name));
    if (rest && listing_read(all_homes, ".", &homes) >= 0)
        VEC_EACH(entry, &homes.entries)
            strings_append_owned(&paths, xasprintf("/home/%s/%s", entry->name, rest));
    VEC_EACH(path, &paths) {
        AUTO(free) char *parent = path_join(*path, "..");
        AUTO(close) int directory = open_in_root(root, parent);
        if (entry_type(directory, strrchr(*path, '/') + 1) >= 0)
            return TAKE_FD(directory);
    }
    return -ENOENT;
}

int file_masks_mount(Masks *masks, int process, const char *home, const char *storage,
                     Diagnostics *diagnostics, SecretFileWatcher *watcher)
{
    AUTO(close) int root = negative_errno(openat(process, "root", O_PATH | O_CLOEXEC));
    TRY_OR(diagnostics, root, "cannot open the container's root");
    VEC_EACH(rule, &masks->policy->credentials.rules) {
        AUTO(close) int directory = rule->masked && rule->is_file ? find_directory(root, home, rule) : -1;
        if (directory < 0)
            continue;
        /* In this copy of the directory, the override does not hide the real file. */
        SecretFile file = {.path = rule->name, .directory = namespace_copy_mount(process, directory)};
        TRY_OR(diagnostics, file.directory, "cannot reach %s", rule->name);
        AUTO(close) int path_fd = secret_file_open(&file);
        AUTO(buffer_clear) Buffer shown = {.sensitive = true};
        AUTO(free) char *path = xasprintf("%s/override-%zu", storage, watcher->files.len);
        (void)fstat(path_fd, &file.seen);
        int r = masks_take_file(masks, rule, secret_source_from_file(path_fd), diagnostics, &shown);
        if (r <= 0) {
            close(file.directory);
            TRY(r);
            continue;
        }
        VEC_PUSH(&watcher->files, file);
        TRY_OR(diagnostics,
               mount_override(process, path, buffer_bytes(&shown), directory, strrchr(rule->name, '/') + 1),
               "cannot mask %s", rule->name);
    }
    return 0;
}
