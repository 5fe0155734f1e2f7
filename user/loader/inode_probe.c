#include "loader/inode_probe.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/path.h"
#include "loader/btf.h"
#include "os/file.h"
#include "os/mountinfo.h"
#include "policy/paths/walk.h"

typedef struct {
    Compiled *compiled;
    Diagnostics *diagnostics;
    const Pins *suspended_pins;
    struct stat pid_namespace;
    int lock_error;
    Map parts, part_counts;
    bool searched_btrfs, searched_overlay;
} InodeProbe;

/* The programs need these offsets before they identify anything on such a file system. */
static void find_inode_offsets(InodeProbe *probe, long magic)
{
    struct global_state *shared = probe->compiled->shared;
    if (magic == BTRFS_SUPER_MAGIC && !shared->btrfs_root && !EXCHANGE(probe->searched_btrfs, true))
        shared->btrfs_root = btf_types_offset_from_inode("btrfs", "btrfs_inode", "root");
    if (magic == OVERLAYFS_SUPER_MAGIC && !shared->overlay_upper && !EXCHANGE(probe->searched_overlay, true))
        shared->overlay_upper = btf_types_offset_from_inode("overlay", "ovl_inode", "__upperdentry");
}

/* Elsewhere one file can have several spellings, or be renamed by another machine. */
static bool names_are_exact(int directory, long magic)
{
    static const long EXACT[] = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC,     BTRFS_SUPER_MAGIC,
                                 F2FS_SUPER_MAGIC,      TMPFS_MAGIC,         RAMFS_MAGIC,
                                 OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC,      PROC_SUPER_MAGIC,
                                 SYSFS_MAGIC,           CGROUP2_SUPER_MAGIC, EROFS_SUPER_MAGIC_V1};
    int flags = 0;
    ARRAY_EACH(known, EXACT)
        if (magic == *known)
            return ioctl(directory, FS_IOC_GETFLAGS, &flags) < 0 || !(flags & FS_CASEFOLD_FL);
    return false;
}

/* Opens `path`, for which the programs report an identity to one thread at a time. Returns whether they
 * did. *ret_fd is the descriptor, or -errno. */
static bool open_and_identify(InodeProbe *probe, const char *path, struct inode_probe_result *ret,
                              int *ret_fd)
{
    struct global_state *shared = probe->compiled->shared;
    if (probe->suspended_pins) {
        int r = negative_errno(TEMP_FAILURE_RETRY(flock(probe->suspended_pins->lock, LOCK_EX)));
        if (r < 0) {
            probe->lock_error = *ret_fd = r;
            return false;
        }
    }
    shared->probe_ns_device = probe->pid_namespace.st_dev;
    shared->probe_ns_inode = probe->pid_namespace.st_ino;
    shared->probe_tid = (uint32_t)gettid();
    shared->probe_result_count = 0;
    *ret_fd = negative_errno(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    bool identified = shared->probe_result_count > 0;
    /* An overlay has its own identity for a directory, and for a file only that of the real one. */
    *ret = shared->probe_results[0];
    shared->probe_tid = 0;
    if (probe->suspended_pins)
        pins_suspend(probe->suspended_pins);
    return identified;
}

/* Returns false when it cannot be opened. Rules still apply to it by name. */
static bool identify_entry(InodeProbe *probe, const WalkEntry *entry, struct inode_probe_result *ret,
                           bool *ret_exact)
{
    struct statfs system;
    struct stat status;
    /* It can have become a device or a pipe meanwhile, and those must not be opened. */
    AUTO(close)
    int handle = negative_errno(openat(entry->directory, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (handle < 0 || negative_errno(fstat(handle, &status)) < 0 || IFTODT(status.st_mode) != entry->type ||
        negative_errno(fstatfs(handle, &system)) < 0)
        return false;
    find_inode_offsets(probe, system.f_type);

    AUTO(free) char *path = fd_path(handle);
    AUTO(close) int fd = -1;
    if (!open_and_identify(probe, path, ret, &fd))
        return false;
    *ret_exact = entry->type != DT_DIR || names_are_exact(fd, system.f_type);
    return true;
}

static int add_part(InodeProbe *probe, const char *path, uint64_t identity, struct match_node part)
{
    const uint32_t key[] = {part.self.node, part.self.descendant_flags, part.weight, part.denies,
                            part.overridden_classes};
    if (!map_add(&probe->parts, identity, (Bytes){(const char *)key, sizeof(key)}))
        return 0;
    size_t index = (*map_get_or_insert(&probe->part_counts, identity, bytes_from_string("")))++;
    if (index >= MAX_IDENTITY_PARTS)
        return diagnostics_set_error(probe->diagnostics, -E2BIG,
                                     "too many wildcards are in play at once in %s", path);
    compiled_add(probe->compiled,
                 (struct rule_key){.hash = identity, .kind = RULE_IDENTITY, .index = (uint16_t)index}, part);
    return 0;
}

static struct match_node make_deny_part(const Compiled *compiled, const struct match_state *state,
                                        unsigned kind)
{
    return (struct match_node){
        .self.node = compiled->nodes[state->denied_by[kind]].match.self.node,
        .weight = state->denied[kind],
        .denies = (uint8_t)(1U << kind),
    };
}

/* Stores the match state at a directory as nodes that reproduce it when they are entered. */
static int add_state(InodeProbe *probe, const WalkEntry *entry, uint64_t identity)
{
    const Compiled *compiled = probe->compiled;
    const PathMatch *match = entry->match;
    for (unsigned kind = 0; kind < GRANT_WRITE; kind++)
        if (match->state.denied[kind])
            TRY(add_part(probe, entry->path, identity, make_deny_part(compiled, &match->state, kind)));
    for (uint32_t i = 0; i < match->entered_count; i++) {
        const struct match_node *node = &compiled->nodes[match->entered[i]].match;
        if (node->overridden_classes)
            TRY(add_part(
                probe, entry->path, identity,
                (struct match_node){.weight = node->weight, .overridden_classes = node->overridden_classes}));
    }
    for (uint32_t i = 0; i < match->state.count; i++) {
        struct match_cursor cursor = compiled->nodes[match->state.active[i].node].match.self;
        if (cursor.descendant_flags)
            TRY(add_part(probe, entry->path, identity, (struct match_node){.self = cursor}));
    }
    return 0;
}

static unsigned get_entered_anchors(const Compiled *compiled, const PathMatch *match)
{
    unsigned kinds = 0;
    for (uint32_t i = 0; i < match->entered_count; i++)
        kinds |= compiled->nodes[match->entered[i]].anchors;
    return kinds;
}

/* Finds the strongest deny to bind to the inode, so that it applies under any name. */
static bool find_inode_deny(const Compiled *compiled, const WalkEntry *entry, struct match_node *ret)
{
    const struct match_state *state = &entry->match->state;
    struct stat status;
    for (unsigned kind = 0; kind < GRANT_SOCKET; kind++) {
        *ret = make_deny_part(compiled, state, kind);
        if (!ret->weight || ret->self.node & NODE_HAS_EXCEPTIONS)
            continue;
        bool is_hard_linked =
            entry->type == DT_REG &&
            negative_errno(fstatat(entry->directory, entry->name, &status, AT_SYMLINK_NOFOLLOW)) == 0 &&
            status.st_nlink > 1;
        return is_hard_linked || (kind != DENY_WRITE && !entry->parent->state.denied[kind]);
    }
    return false;
}

/* `anchors` are the FILTER_* bits under which the fast path must match a directory. */
static int probe_entry(InodeProbe *probe, const WalkEntry *entry, bool has_state, unsigned anchors)
{
    Compiled *compiled = probe->compiled;
    struct match_node inode_deny;
    struct inode_probe_result probe_result;
    bool exact, has_inode_deny = find_inode_deny(compiled, entry, &inode_deny);
    if (!(has_inode_deny || has_state) || !identify_entry(probe, entry, &probe_result, &exact))
        return 0;

    unsigned kinds = filter_kinds(match_denies(&entry->match->state));
    filter_add(compiled->shared, probe_result.inode_key,
               FILTER_IDENTITY | (entry->type == DT_DIR ? 0 : kinds));
    if (has_inode_deny)
        compiled_add(compiled, (struct rule_key){.hash = probe_result.identity, .kind = RULE_INODE_DENY},
                     inode_deny);
    if (entry->type != DT_DIR)
        return 0;
    /* On its own file system, a mount's root has another name than the one in the rule, or none. */
    filter_add(compiled->shared, probe_result.name_key ? probe_result.name_key : probe_result.device_key,
               anchors);
    if (!exact)
        filter_add(compiled->shared, probe_result.device_key, FILTER_READ | FILTER_WRITE);
    return add_state(probe, entry, probe_result.identity);
}

static bool rules_apply(const Compiled *compiled, const PathMatch *match)
{
    for (uint32_t i = 0; i < match->state.count; i++)
        if (compiled->nodes[match->state.active[i].node].match.self.descendant_flags)
            return true;
    for (uint32_t i = 0; i < match->entered_count; i++)
        if (compiled->nodes[match->entered[i]].match.overridden_classes)
            return true;
    return match_denies(&match->state) || match->state.denied[GRANT_SOCKET];
}

static int visit_entry(void *context, const WalkEntry *entry)
{
    InodeProbe *probe = context;
    const PathMatch *match = entry->match;
    if (entry->type == DT_REG)
        return probe_entry(probe, entry, false, 0);
    if (entry->type != DT_DIR || !rules_apply(probe->compiled, match))
        return 0;
    TRY(probe_entry(probe, entry, match->entered_count > 0, get_entered_anchors(probe->compiled, match)));
    return path_is_fully_denied(probe->compiled->paths, match) || match->state.denied[DENY_WRITE] ? WALK_ENTER
                                                                                                  : 0;
}

/* The pass by identity restarts on each file system, so each mount's root needs the match state there. */
static int probe_mount(InodeProbe *probe, const char *point)
{
    const PathRuleTree *paths = probe->compiled->paths;
    PathMatch no_match = {}, match;
    unsigned anchors = 0;
    rule_tree_match(paths, "/", &match);
    for (Bytes rest = bytes_from_string(point), name = path_next(&rest); name.len > 0;
         name = path_next(&rest)) {
        rule_tree_step(paths, &match, name, &match);
        anchors |= get_entered_anchors(probe->compiled, &match);
    }
    int type = rules_apply(probe->compiled, &match) ? entry_type(AT_FDCWD, point) : DT_UNKNOWN;
    if (type != DT_DIR && type != DT_REG)
        return 0;
    WalkEntry entry = {.directory = AT_FDCWD,
                       .name = point,
                       .path = point,
                       .type = (unsigned char)type,
                       .parent = &no_match,
                       .match = &match};
    return probe_entry(probe, &entry, type == DT_DIR, anchors);
}

static int probe_all(InodeProbe *probe)
{
    AUTO(mount_table_clear) MountTable table = {};
    TRY_OR(probe->diagnostics, mount_table_read(&table), "cannot read the mount table");
    VEC_EACH(mount, &table.mounts)
        if (!streq(mount->type, "autofs"))
            TRY(probe_mount(probe, mount->point));
    return rule_tree_walk_files(probe->compiled->paths, visit_entry, probe);
}

int inode_probe_run(Compiled *compiled, const Pins *suspended_pins, Diagnostics *diagnostics)
{
    InodeProbe probe = {.compiled = compiled, .diagnostics = diagnostics, .suspended_pins = suspended_pins};
    TRY_OR(diagnostics, negative_errno(stat("/proc/self/ns/pid", &probe.pid_namespace)),
           "cannot find the PID namespace");
    int r = probe_all(&probe);
    if (r >= 0 && probe.lock_error < 0)
        r = diagnostics_set_errno(diagnostics, probe.lock_error, "cannot lock the pins");
    map_clear(&probe.parts);
    map_clear(&probe.part_counts);
    return r;
}
