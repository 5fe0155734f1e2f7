/* rename(). Where it would move a file into or out of a staged name, a regular file is copied. Anything else
 * gets EXDEV, after which `mv` copies file by file, and each write is staged. */
#include <stdio.h>

#include "base/path.h"
#include "os/file.h"
#include "sandbox/bare_repository.h"
#include "sandbox/guard_probe.h"
#include "sandbox/staged_calls.h"
#include "staging/file_tree.h"

static int rename_entry(const BrokerCall *call, const Target *from, const Target *to)
{
    return negative_errno(renameat2(from->lookup.directory, from->lookup.name, to->lookup.directory,
                                    to->lookup.name, (unsigned)call->request.flags));
}

static int rename_unless_mounted(const BrokerCall *call, const Target *from, const Target *to)
{
    TRY(broker_check_mount_point(call, from));
    TRY(broker_check_mount_point(call, to));
    return rename_entry(call, from, to);
}

static bool is_same_mount(const Target *from, const Target *to)
{
    struct statx first, second;
    return statx(from->lookup.directory, "", AT_EMPTY_PATH, STATX_MNT_ID, &first) == 0 &&
           statx(to->lookup.directory, "", AT_EMPTY_PATH, STATX_MNT_ID, &second) == 0 &&
           first.stx_mnt_id == second.stx_mnt_id;
}

static bool is_link_allowed(const FileBroker *broker, int directory, const char *name, const char *new_path)
{
    char content[PATH_MAX] = "";
    return readlinkat(directory, name, content, sizeof(content) - 1) >= 0 &&
           broker_rules_allow_link(&broker->rules, new_path, content);
}

/* Whether a file below the directory `name` is staged under only one of its paths, or cannot be checked. */
static bool moves_staged_file(const FileBroker *broker, int parent, const char *name, const char *from,
                              const char *to)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    if (staged_names_are_equivalent(&broker->rules.staged_names, from, to))
        return false;
    AUTO(close) int directory = directory_open(parent, name);
    if (directory < 0 || strlen(to) >= PATH_MAX || listing_read(directory, ".", &listing) < 0)
        return true;
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *old_path = path_join(from, entry->name);
        AUTO(free) char *new_path = path_join(to, entry->name);
        bool is_directory = entry->type == DT_DIR;
        if (staged_find_route(broker, old_path, is_directory).kind != ROUTE_HOST ||
            staged_find_route(broker, new_path, is_directory).kind != ROUTE_HOST ||
            (entry->type == DT_LNK && !is_link_allowed(broker, directory, entry->name, new_path)) ||
            (is_directory && moves_staged_file(broker, directory, entry->name, old_path, new_path)))
            return true;
    }
    return false;
}

static int rename_on_host(const BrokerCall *call, const Target *from, const Target *to)
{
    FileBroker *broker = call->broker;
    TRY(broker_check_mount_point(call, from));
    TRY(broker_check_mount_point(call, to));
    if (!target_is(from, S_IFDIR))
        TRY(staged_check_new_head(call, to));
    if (!is_same_mount(from, to))
        return -EXDEV;
    if (target_is(from, S_IFLNK) &&
        !is_link_allowed(broker, from->lookup.directory, from->lookup.name, to->path))
        return broker_rules_check_link(&broker->rules, to->path, "");
    if (target_is(from, S_IFDIR)) {
        TRY(broker_rules_check_move(&broker->rules, from->path, to->path));
        if (moves_staged_file(broker, from->lookup.directory, from->lookup.name, from->path, to->path))
            return -EXDEV;
    }
    TRY(rename_entry(call, from, to));
    return staged_mounts_move(&broker->staged, from->path, to->path);
}

static int read_source(const BrokerCall *call, Route route, const Target *from, TreeFile *ret)
{
    const FileBroker *broker = call->broker;
    struct stat status;
    AUTO(close) int file = target_open_file(from);
    TRY(file);
    int source = route.kind == ROUTE_TEMPORARY ? staged_find_temporary(broker, from) : file;
    TRY(source);
    if (route.kind != ROUTE_TEMPORARY)
        TRY(guard_probe_check(broker->rules.guard_probe, source, O_RDONLY) < 0 ? -EACCES : 0);
    TRY(negative_errno(fstat(source, &status)));
    ret->mode = status.st_mode & (S_IFMT | 0777);
    return file_read_from_fd(source, TREE_SIZE_LIMIT, &ret->content);
}

static int write_destination(const BrokerCall *call, Route route, Target *to, const TreeFile *file,
                             bool holds_git_lock)
{
    if (route.kind == ROUTE_FILE)
        return staged_replace(call, to, file->mode & 0777, buffer_bytes(&file->content), holds_git_lock);
    TRY(broker_check_mount_point(call, to));
    TRY(route.kind == ROUTE_INSIDE ? staged_enter(call, route, 0, to) : staged_check_new_head(call, to));
    if (to->error == 0)
        TRY(negative_errno(unlinkat(to->lookup.directory, to->lookup.name, 0)));
    return tree_file_create(to->lookup.directory, to->lookup.name, file);
}

static int rename_staged(const BrokerCall *call, Route from_route, Target *from, Route to_route, Target *to)
{
    if (from_route.kind == ROUTE_INSIDE && to_route.kind == ROUTE_INSIDE &&
        from_route.name.length == to_route.name.length &&
        strncmp(from->path, to->path, from_route.name.length) == 0) {
        TRY(staged_enter(call, from_route, 0, from));
        TRY(staged_enter(call, to_route, 0, to));
        return rename_entry(call, from, to);
    }
    if (call->request.flags & ~RENAME_NOREPLACE)
        return -EINVAL;
    if (to->error == 0 && call->request.flags && !staged_is_removed(call->broker, to))
        return -EEXIST;
    if (streq(from->path, to->path))
        return 0;
    if (!target_is(from, S_IFREG) || to_route.kind == ROUTE_TEMPORARY)
        return -EXDEV;
    if (target_is(to, S_IFDIR) || strchr(from->lookup.name, '/') || strchr(to->lookup.name, '/'))
        return target_is(to, S_IFDIR) ? -EISDIR : -ENOTDIR;
    if (from_route.kind == ROUTE_HOST)
        TRY(broker_check_mount_point(call, from));

    AUTO(tree_file_clear) TreeFile file = {};
    TRY(read_source(call, from_route, from, &file));
    const char *suffix = skip_prefix(from->path, to->path);
    TRY(write_destination(call, to_route, to, &file, suffix && streq(suffix, ".lock")));
    if (from_route.kind != ROUTE_HOST)
        return staged_remove(call, from_route, from, 0);
    return negative_errno(unlinkat(from->lookup.directory, from->lookup.name, 0));
}

static int check_name(const BrokerCall *call, const Target *target, bool is_source)
{
    const FileBroker *broker = call->broker;
    TRY(broker_rules_check_write(&broker->rules, call->caller, target, WRITE_CHANGE));
    TRY(broker_check_removal(call, target));
    SecretKind kind = broker_rules_find_secret(&broker->rules, target->path);
    if (!is_source || kind == SECRET_NONE ||
        staged_find_route(broker, target->path, false).kind == ROUTE_TEMPORARY)
        return 0;
    return broker_rules_refuse(&broker->rules, target->path, "moving it could reveal a secret");
}

static bool is_staged_as_any_type(const FileBroker *broker, const char *path)
{
    return staged_find_route(broker, path, /* is_directory= */ false).kind != ROUTE_HOST ||
           staged_mounts_exist_below(&broker->staged, path);
}

int broker_rename(BrokerCall *call)
{
    const FileBroker *broker = call->broker;
    AUTO(target_clear) Target from = TARGET_EMPTY;
    AUTO(target_clear) Target to = TARGET_EMPTY;
    TRY(broker_call_resolve(call, &call->request.from, LOOKUP_PARENT, &from));
    TRY(broker_call_resolve(call, &call->request.to, LOOKUP_PARENT, &to));
    if (!from.path || !to.path) /* the kernel fails it, or it stays on a file system of the session's */
        return rename_unless_mounted(call, &from, &to);
    if (from.error < 0)
        return is_same_mount(&from, &to) ? from.error : -EXDEV;
    AUTO(close) int from_lock = -1;
    AUTO(close) int to_lock = -1;
    TRY(private_mounts_reserve_name(broker->private_mounts, from.path, &from_lock));
    TRY(private_mounts_reserve_name(broker->private_mounts, to.path, &to_lock));
    TRY(check_name(call, &from, /* is_source= */ true));
    TRY(check_name(call, &to, call->request.flags & RENAME_EXCHANGE));
    /* Under the shared lock the source's type can change, so this path must not depend on it. */
    if (!is_staged_as_any_type(broker, from.path) && !is_staged_as_any_type(broker, to.path) &&
        !bare_repository_is_head(to.path) && !bare_repository_is_head(from.path) &&
        broker_rules_are_equivalent(&broker->rules, from.path, to.path))
        return rename_unless_mounted(call, &from, &to);
    TRY(broker_call_require_exclusive(call));
    bool is_directory = target_is(&from, S_IFDIR);
    Route from_route = staged_find_route(broker, from.path, is_directory);
    Route to_route = staged_find_route(broker, to.path, is_directory);
    if (from_route.kind != ROUTE_HOST || to_route.kind != ROUTE_HOST)
        return rename_staged(call, from_route, &from, to_route, &to);
    return call->request.flags & ~RENAME_NOREPLACE ? -EINVAL : rename_on_host(call, &from, &to);
}
