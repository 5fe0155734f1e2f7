#include "sandbox/broker_target.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/path.h"
#include "os/file.h"
#include "sandbox/direct_lookup.h"

#define DELETED_SUFFIX " (deleted)"
static constexpr int MAX_CLIMBED_DIRECTORIES = 4096;

int target_resolver_init(TargetResolver *resolver)
{
    struct stat status;
    resolver->proc = directory_open(resolver->root, "proc");
    TRY(resolver->proc);
    TRY(negative_errno(
        statx(resolver->root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &resolver->root_status)));
    TRY(negative_errno(stat("/proc/self/ns/mnt", &status)));
    resolver->mount_namespace = status.st_ino;
    return mount_table_read(&resolver->mounts);
}

int target_is_caller_nested(const TargetResolver *resolver, const Caller *caller)
{
    if (!resolver->has_nested_mounts)
        return 0;
    struct stat status;
    AUTO(free) char *path = xasprintf("/proc/%u/ns/mnt", caller->call.pid);
    TRY(negative_errno(stat(path, &status)));
    return status.st_ino != resolver->mount_namespace;
}

static bool is_same_file(int directory, const char *name, const struct stat *expected)
{
    struct stat status;
    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
           status.st_dev == expected->st_dev && status.st_ino == expected->st_ino;
}

/* Replaces *directory with its parent, and prepends its name to *suffix. */
static int climb_directory(int *directory, char **suffix)
{
    struct stat status;
    AUTO(listing_clear) DirectoryListing listing = {};
    AUTO(close)
    int child = EXCHANGE(*directory, negative_errno(openat(*directory, "..", O_PATH | O_CLOEXEC)));
    TRY(*directory);
    TRY(negative_errno(fstat(child, &status)));
    TRY(listing_read(*directory, ".", &listing));
    VEC_EACH(entry, &listing.entries) {
        if (entry->type != DT_DIR || !is_same_file(*directory, entry->name, &status))
            continue;
        AUTO(free) char *rest = *suffix;
        *suffix = xasprintf("/%s%s", entry->name, rest);
        return 0;
    }
    return -ENOENT;
}

/* The kernel names nothing beyond PATH_MAX, so the rest of a directory's path comes from its parents. */
static int read_long_path(int fd, char **ret)
{
    AUTO(free) char *suffix = xstrdup("");
    AUTO(close) int directory = negative_errno(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    for (int count = 0; count < MAX_CLIMBED_DIRECTORIES; count++) {
        AUTO(free) char *prefix = nullptr;
        TRY(climb_directory(&directory, &suffix));
        if (lookup_read_path(directory, &prefix) < 0)
            continue;
        *ret = xasprintf("%s%s", prefix, suffix);
        return 0;
    }
    return -ENAMETOOLONG;
}

static bool is_path_of(const TargetResolver *resolver, const char *path, const struct stat *status)
{
    const int roots[] = {resolver->root, resolver->real_root};
    ARRAY_EACH(root, roots) {
        AUTO(close)
        int fd = open_restricted(*root, path[1] ? path + 1 : ".", O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
        if (fd >= 0 && is_same_file(fd, "", status))
            return true;
    }
    return false;
}

/* Whether the file is on a file system that the kernel or the session has made, with no file of the host's.
 */
static bool is_session_owned(const TargetResolver *resolver, int fd, const struct stat *status)
{
    constexpr long MQUEUE_MAGIC = 0x19800202;
    static const long TYPES[] = {TMPFS_MAGIC, RAMFS_MAGIC,         PROC_SUPER_MAGIC, DEVPTS_SUPER_MAGIC,
                                 SYSFS_MAGIC, CGROUP2_SUPER_MAGIC, NSFS_MAGIC,       MQUEUE_MAGIC};
    struct statfs file_system;
    bool is_virtual = false;
    if (fstatfs(fd, &file_system) < 0)
        return false;
    ARRAY_EACH(type, TYPES)
        is_virtual |= file_system.f_type == *type;
    if (!is_virtual || (file_system.f_type != TMPFS_MAGIC && file_system.f_type != RAMFS_MAGIC))
        return is_virtual;
    AUTO(free) char *device = xasprintf("%u:%u", major(status->st_dev), minor(status->st_dev));
    VEC_EACH(mount, &resolver->mounts.mounts)
        if (streq(mount->device, device))
            return false;
    return true;
}

/* Maps `path`, below the caller's mount `own`, to PID 1's tree. A removed file has no name to check. */
static int translate_path(const TargetResolver *resolver, const Mount *own, const char *path,
                          const struct stat *status, char **ret)
{
    const char *below_point = path_strip_prefix(path, own->point);
    if (!below_point)
        return -EACCES;
    AUTO(free) char *in_file_system = path_join(own->root, below_point);
    /* The session's mounts come last, and they can show a directory under another path than the host's. */
    for (size_t i = resolver->mounts.mounts.len; i-- > 0;) {
        const Mount *mount = &resolver->mounts.mounts.items[i];
        const char *rest =
            streq(mount->device, own->device) ? path_strip_prefix(in_file_system, mount->root) : nullptr;
        AUTO(free) char *candidate = rest ? path_join(mount->point, rest) : nullptr;
        if (candidate && (status->st_nlink == 0 || is_path_of(resolver, candidate, status))) {
            *ret = TAKE(candidate);
            return 0;
        }
    }
    return -EACCES;
}

/* Sets *ret to the path that the rules know, or to nullptr. Returns -EACCES if that cannot be established, as
 * on a detached mount or on an overlay that the session has mounted, and -ESTALE if the file has just moved.
 */
static int find_rule_path(const TargetResolver *resolver, const Caller *caller, int fd, const char *path,
                          char **ret)
{
    struct stat status;
    *ret = nullptr;
    if (*path != '/') /* a pipe or a socket */
        return 0;
    TRY(negative_errno(fstat(fd, &status)));
    bool is_uncheckable = status.st_nlink == 0 || strlen(path) >= PATH_MAX;
    if (is_uncheckable ? !resolver->has_nested_mounts : is_path_of(resolver, path, &status)) {
        *ret = xstrdup(path);
        return 0;
    }
    if (S_ISCHR(status.st_mode) || is_session_owned(resolver, fd, &status))
        return 0;
    AUTO(free) char *current_path = nullptr;
    if (lookup_read_path(fd, &current_path) >= 0 && !streq(current_path, path) &&
        !bytes_has_suffix_nocase(bytes_from_string(current_path), DELETED_SUFFIX))
        return -ESTALE;
    struct statx extended;
    AUTO(mount_table_clear) MountTable table = {};
    AUTO(close) int mountinfo = caller_open_proc(caller, "mountinfo", O_RDONLY);
    TRY(mount_table_read_fd(mountinfo, &table));
    TRY(negative_errno(statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &extended)));
    VEC_EACH(mount, &table.mounts)
        if (mount->id == extended.stx_mnt_id)
            return translate_path(resolver, mount, path, &status, ret);
    return -EACCES;
}

static int name_existing_file(const TargetResolver *resolver, const Caller *caller, Target *target)
{
    TRY(lookup_read_path(target->lookup.file, &target->caller_path));
    char *path = target->caller_path;
    if (bytes_has_suffix_nocase(bytes_from_string(path), DELETED_SUFFIX) &&
        (target->lookup.directory < 0 || !strstr(target->lookup.name, DELETED_SUFFIX)))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    return find_rule_path(resolver, caller, target->lookup.file, path, &target->path);
}

static char *append_name(const char *directory, const char *name)
{
    return xasprintf("%s/%.*s", directory[1] ? directory : "", (int)strcspn(name, "/"), name);
}

static int name_entry(const TargetResolver *resolver, const Caller *caller, Target *target)
{
    const Lookup *lookup = &target->lookup;
    AUTO(free) char *own_path = nullptr;
    AUTO(free) char *rule_path = nullptr;
    size_t length = strcspn(lookup->name, "/");
    if (length <= 2 && strspn(lookup->name, ".") == length)
        return 0;
    int r = lookup_read_path(lookup->directory, &own_path);
    TRY(r == -ENAMETOOLONG ? read_long_path(lookup->directory, &own_path) : r);
    TRY(find_rule_path(resolver, caller, lookup->directory, own_path, &rule_path));
    target->caller_path = append_name(own_path, lookup->name);
    if (rule_path)
        target->path = append_name(rule_path, lookup->name);
    return 0;
}

static void read_entry_status(Target *target)
{
    AUTO(free) char *name = bytes_copy((Bytes){target->lookup.name, strcspn(target->lookup.name, "/")});
    target->error =
        negative_errno(fstatat(target->lookup.directory, name, &target->status, AT_SYMLINK_NOFOLLOW));
}

static int resolve_once(const TargetResolver *resolver, const Caller *caller, const Request *request,
                        const PathArgument *argument, LookupMode mode, Target *ret)
{
    Lookup *lookup = &ret->lookup;
    *ret = TARGET_EMPTY;
    if (!argument->is_descriptor && request->operation != OPERATION_OPEN_HOW) {
        bool needs_name = request->operation != OPERATION_OPEN || request->flags & O_CREAT;
        int found = direct_lookup(resolver, caller, argument, mode, needs_name, ret);
        if (found != 0)
            return found < 0 || caller_is_waiting(caller) ? found : -ESRCH;
    }
    if (argument->is_descriptor) {
        lookup->file = caller_open_directory(caller, argument->directory);
        TRY(lookup->file);
    } else {
        LookupOptions options = {.proc = resolver->proc, .mode = mode, .resolve_flags = request->resolve};
        TRY(lookup_path(caller, argument->directory, argument->path, options, lookup));
    }
    if (!caller_is_waiting(caller))
        return -ESRCH;
    if (mode == LOOKUP_PARENT && lookup->name) {
        read_entry_status(ret);
        if (ret->error == -ENOTDIR || ret->error == -EACCES) /* the directory's fault */
            return ret->error;
        return name_entry(resolver, caller, ret);
    }
    ret->error = lookup->file < 0 ? lookup->file : negative_errno(fstat(lookup->file, &ret->status));
    int r = ret->error ? ret->error : name_existing_file(resolver, caller, ret);
    if (lookup->directory >= 0 && (r == -ENOENT || (r == -ENAMETOOLONG && !ret->error)))
        return name_entry(resolver, caller, ret);
    if (r == -ENAMETOOLONG && target_is(ret, S_IFDIR) && !resolver->has_nested_mounts)
        return read_long_path(lookup->file, &ret->path);
    return r;
}

int target_resolve(const TargetResolver *resolver, const Caller *caller, const Request *request,
                   const PathArgument *argument, LookupMode mode, Target *ret)
{
    constexpr int MAX_ATTEMPTS = 100;
    int r = resolve_once(resolver, caller, request, argument, mode, ret);
    for (int attempt = 0; r == -ESTALE && attempt < MAX_ATTEMPTS; attempt++) {
        target_clear(ret);
        r = resolve_once(resolver, caller, request, argument, mode, ret);
    }
    return r;
}

int target_rebase(Target *target, int base, size_t base_length)
{
    Lookup *lookup = &target->lookup;
    const char *name = strrchr(target->path, '/') + 1, *rest = target->path + base_length;
    bool has_slash = lookup->name && strchr(lookup->name, '/');
    lookup_clear(lookup);
    lookup->name = xasprintf("%s%s", name, has_slash ? "/" : "");
    if (*rest) {
        AUTO(free) char *parent = bytes_copy((Bytes){rest + 1, (size_t)(name - rest - 1)});
        lookup->directory = directory_open(base, parent);
        TRY(lookup->directory);
        lookup->file = negative_errno(openat(lookup->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    } else {
        lookup->file = negative_errno(fcntl(base, F_DUPFD_CLOEXEC, 0));
    }
    target->error = lookup->file < 0 ? lookup->file : negative_errno(fstat(lookup->file, &target->status));
    return 0;
}
