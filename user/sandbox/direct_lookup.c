#include "sandbox/direct_lookup.h"

#include <linux/openat2.h>

#include "base/path.h"
#include "os/file.h"
#include "sandbox/proc_files.h"

/* Whether the link of /proc leads to the directory `expected`, on the same mount. */
static bool leads_to(const ProcPath *link, const struct statx *expected)
{
    struct statx actual;
    return statx(link->directory, link->name, 0, STATX_INO | STATX_MNT_ID, &actual) == 0 &&
           actual.stx_mnt_id == expected->stx_mnt_id && actual.stx_ino == expected->stx_ino;
}

static ProcPath get_base_link(const Caller *caller, const PathArgument *argument)
{
    bool is_cwd = argument->directory == AT_FDCWD;
    return proc_get_thread_path((pid_t)caller->call.pid, is_cwd ? "cwd" : "fd/",
                                is_cwd ? -1 : argument->directory);
}

/* Returns false unless the path that it stores means the same in the session's tree as the argument does to
 * the caller. The base directory can be removed, covered, detached or in another mount namespace. */
static bool make_absolute(const TargetResolver *resolver, const Caller *caller, const PathArgument *argument,
                          char into[static PATH_MAX])
{
    size_t length = 0, size = strlen(argument->path) + 1;
    if (*argument->path != '/') {
        struct statx base;
        ProcPath link = get_base_link(caller, argument);
        ssize_t base_length = readlinkat(link.directory, link.name, into, PATH_MAX);
        if (base_length <= 1 || base_length >= PATH_MAX || (size_t)base_length + 1 + size > PATH_MAX ||
            *into != '/')
            return false;
        length = (size_t)base_length;
        into[length] = '\0';
        if (statx(resolver->root, into + 1, AT_NO_AUTOMOUNT, STATX_INO | STATX_MNT_ID, &base) < 0 ||
            !leads_to(&link, &base))
            return false;
        into[length++] = '/';
    }
    memcpy(into + length, argument->path, size);
    ProcPath root = proc_get_thread_path((pid_t)caller->call.pid, "root", -1);
    return (length > 0 && !strstr(argument->path, "..")) || leads_to(&root, &resolver->root_status);
}

/* Whether the base directory still has the path at the start of `path`. */
static bool is_base_unmoved(const Caller *caller, const PathArgument *argument, const char *path)
{
    char base[PATH_MAX];
    if (*argument->path == '/')
        return true;
    ProcPath link = get_base_link(caller, argument);
    size_t length = strlen(path) - strlen(argument->path) - 1;
    return readlinkat(link.directory, link.name, base, sizeof(base)) == (ssize_t)length &&
           memcmp(base, path, length) == 0;
}

static int open_without_links(const TargetResolver *resolver, const char *path, uint64_t flags)
{
    return open_restricted(resolver->root, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

/* Splits `path` at `name`. Returns -ENOENT if the directory is absent, and -EAGAIN for what is unusual. */
static int open_entry(const TargetResolver *resolver, char *path, char *name, LookupMode mode, Target *ret)
{
    Lookup *lookup = &ret->lookup;
    char first_byte = EXCHANGE(*name, '\0');
    lookup->directory = open_without_links(resolver, path, O_DIRECTORY);
    *name = first_byte;
    TRY(lookup->directory);
    if (mode == LOOKUP_PARENT) {
        ret->error = negative_errno(fstatat(lookup->directory, name, &ret->status, AT_SYMLINK_NOFOLLOW));
    } else {
        lookup->file = negative_errno(openat(lookup->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
        ret->error = lookup->file < 0 ? lookup->file : negative_errno(fstat(lookup->file, &ret->status));
    }
    return (ret->error < 0 && ret->error != -ENOENT) || (mode == LOOKUP_FOLLOW && target_is(ret, S_IFLNK))
               ? -EAGAIN
               : 0;
}

static int open_file(const TargetResolver *resolver, const char *path, LookupMode mode, Target *ret)
{
    ret->lookup.file = open_without_links(resolver, path, mode == LOOKUP_FOLLOW ? 0 : O_NOFOLLOW);
    TRY(ret->lookup.file);
    return negative_errno(fstat(ret->lookup.file, &ret->status));
}

int direct_lookup(const TargetResolver *resolver, const Caller *caller, const PathArgument *argument,
                  LookupMode mode, bool needs_name, Target *ret)
{
    char path[PATH_MAX];
    if (!*argument->path || !make_absolute(resolver, caller, argument, path))
        return 0;
    char *name = strrchr(path, '/') + 1;
    if (!*name || streq(name, ".") || streq(name, "..") || skip_prefix(path, "/proc/"))
        return 0;
    int r = needs_name ? open_entry(resolver, path, name, mode, ret) : open_file(resolver, path, mode, ret);
    if (r < 0) {
        target_clear(ret);
        return r == -ENOENT && is_base_unmoved(caller, argument, path) ? r : 0;
    }
    ret->lookup.name = xstrdup(name);
    ret->path = path_join("/", path);
    ret->caller_path = xstrdup(ret->path);
    ret->is_direct = true;
    return 1;
}
