/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel programs and user/loader share: the pinned maps, and the events.
 * A change of any size, offset or meaning needs a new LAYOUT_VERSION. A new flag, kind or cause does not. */
#pragma once

#include "bpf/include/match.h"

#define LAYOUT_VERSION 1

/* How the names of the cgroups that credguard makes begin. */
#define OWN_CGROUP_PREFIX "credguard-"

#define MAX_SESSIONS 4096
#define MAX_CGROUP_LEVEL 32 /* of a cgroup with a policy; those below it can lie at any depth */
#define MAX_PATH_DEPTH 1024
#define POOL_SPARE 32 /* working memory for this many preempted programs, beside one for each CPU */

/* What the hooks must check for a process: the union over its sessions. 0 is unguarded. */
enum {
    MODE_ALL_READS = 1, /* the filter cannot tell which reads matter; as FILTER_READ */
    MODE_ALL_WRITES = 2,
    MODE_GUARDED = 4,
    MODE_ENFORCED = 8,
    MODES = 16,

    /* These are only in `sessions`. */
    MODE_SHARED_POLICY = 16, /* it uses another entry's slot; a slot of MAX_SESSIONS is no policy */
    MODE_POD_DEFAULT = 32,   /* it applies only if no descendant has MODE_POD_IDENTIFIED */
    MODE_POD_IDENTIFIED = 64,
    MODE_PROXIED = 128, /* a proxy that credguard-runc started carries its traffic */
};

/* `sessions` maps a session's ID to this. */
struct session {
    __u32 slot; /* in `policies`, and in shared.counters */
    __u32 mode;
};

/* Each slot of `policies` holds a hash map of these. Swapping that map swaps a whole policy. */
enum rule_kind {
    RULE_HEADER,     /* the tree's root, and the session's flags */
    RULE_NAME,       /* the child of `node` whose name has `hash` */
    RULE_GLOB,       /* wildcard child number `index` of `node` */
    RULE_TOKENS,     /* part `index` of the wildcard `node` */
    RULE_IDENTITY,   /* part `index` of the match state at the inode whose identity is `hash` */
    RULE_INODE_DENY, /* a deny that stays with that inode; the programs add these too */
    RULE_OWNER,      /* under SESSION_OF_USER: `hash` is that user's ID */
};

struct rule_key {
    __u64 hash;
    __u32 node;
    __u16 kind, index;
};

#define TOKENS_PER_PART 8
#define MAX_IDENTITY_PARTS 64

enum {
    SESSION_AUDIT = 1,
    SESSION_ALL_SOCKETS = 2,
    SESSION_NO_NETWORK = 4,
    SESSION_NO_WRITES = 8,  /* except where GRANT_WRITE applies */
    SESSION_SANDBOXED = 16, /* a sandbox checks sockets and mounts file overrides */
    SESSION_SILENT = 32,
    SESSION_FILES_ONLY = 64, /* so that a node's own agents can work under it */
    SESSION_FILE_OVERRIDES = 128,
    SESSION_NEEDS_PROXY = 256, /* no network without MODE_PROXIED */
    SESSION_OF_USER = 512,     /* root did not choose its rules, so they never restrict another user */
};

union rule_value {
    struct {
        struct match_node node;
        __u16 parts;  /* of a wildcard's tokens */
        __u16 flags;  /* SESSION_* */
        __u32 serial; /* differs from one policy to the next */
    };
    struct glob_token tokens[TOKENS_PER_PART];
};

/* In a node's number: an allowRead lies below, so its deny does not stay with a file that leaves. */
#define NODE_HAS_EXCEPTIONS (1U << 30)

/* The mode of an override, on tmpfs, whose permission bits can differ. A session cannot give the sticky bit
 * to a denied file. */
#define OVERRIDE_FILE_MODE 0101400
#define OVERRIDE_WORLD_READABLE 0044

struct counters {
    __u64 denied, audited, dropped;
};

/* The filter says which names and inodes can matter to any session, so that most walks need no lookup.
 * Bits are only ever added. */
#define FILTER_LOG 19
#define FILTER_PROBES 3

enum {
    FILTER_READ = 1,
    FILTER_WRITE = 2,
    FILTER_IDENTITY = 4,
};

#define MODE_CACHE_SLOTS 16384
#define RECENT_SLOTS 256

/* The identity of a file that the probing thread has opened. */
struct inode_probe_result {
    __u64 identity;
    __u64 inode_key, name_key, device_key; /* for the filter; a file system's root has no name_key */
};

struct global_state {
    __u64 seed;             /* of every hash */
    __u64 cache_generation; /* new after each change of `sessions`, to invalidate `mode_cache` */
    /* While one thread probes inodes: its ID in the PID namespace that these two name. */
    __u64 probe_tid, probe_ns_device, probe_ns_inode;
    __u64 probe_result_count;
    struct inode_probe_result probe_results[2];
    /* From a struct inode to these members of the structure around it, or 0. */
    __s32 btrfs_root, overlay_upper;
    /* By a name's first or last two bytes: bit N-1 when a listed prefix or suffix has N bytes. */
    __u8 prefixes[1 << 16], suffixes[1 << 16];
    alignas(__u64) __u8 filter[1 << FILTER_LOG];
    __u64 mode_cache[MODE_CACHE_SLOTS]; /* a cgroup's ID ^ cache_generation ^ its mode */
    struct counters counters[MAX_SESSIONS];
    __u64 recent[RECENT_SLOTS]; /* by thread: its last audit event, and the stage that saw it */
};

static inline __u64 hash_add(__u64 hash, __u64 word)
{
    hash ^= word;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
    return hash ^ hash >> 32;
}

/* `words` is a name with zeros after it, up to the end of a word. */
static inline __u64 hash_name(__u64 seed, const __u64 *words, __u32 length)
{
    for (__u32 i = 0; i < MATCH_NAME_SIZE / 8 && i * 8 < length; i++)
        seed = hash_add(seed, words[i]);
    return seed;
}

static inline __u64 filter_slot(__u64 key, __u32 probe)
{
    return key * (0x9e3779b97f4a7c15ULL + probe * 0x632be59bd9b4e01aULL) >> (64 - FILTER_LOG);
}

/* A name's `head` is its first eight bytes, the first lowest. Its `tail` is the last eight, the last
 * highest, with zeros for those that it lacks. A `length` of a prefix or suffix is from 1 to 8. */
static inline __u64 filter_name_key(__u64 tail, __u64 length)
{
    return tail + length;
}

static inline __u64 filter_prefix_key(__u64 head, __u64 length)
{
    return ~(head << (64 - 8 * length));
}

static inline __u64 filter_suffix_key(__u64 tail, __u64 length)
{
    return tail >> (64 - 8 * length);
}

enum event_kind {
    KIND_READ,
    KIND_WRITE,
    KIND_EXEC,
    KIND_NET,
    KIND_PROCESS,
};

enum cause {
    CAUSE_NONE,
    CAUSE_RULE,
    CAUSE_NOT_WRITABLE,
    CAUSE_TOO_DEEP,
    CAUSE_DISCONNECTED_PATH,
    CAUSE_MOVES_RULES,
    CAUSE_INODE_TABLE_FULL,
    CAUSE_DISK, /* the first that is not about the rules' files */
    CAUSE_CGROUP,
    CAUSE_BPF,
    CAUSE_KEYRING,
    CAUSE_EXTERNAL_PROCESS,
    CAUSE_SIGNAL,
    CAUSE_TERMINAL,
    CAUSE_SOCKET,
    CAUSE_NETWORK,
    CAUSE_NO_PROXY,
    CAUSES,
};

#define EVENT_PATH_SIZE 4096

/* A path is its names from the last to the first, each with a NUL, and one more NUL if it is cut short. */
struct kernel_event {
    __u64 time;               /* CLOCK_BOOTTIME, in nanoseconds */
    __u64 cgroup, own_cgroup; /* the session's, and the process's */
    __u32 pid, uid;
    __u32 node;   /* for CAUSE_RULE, with deny_class */
    __u32 number; /* the other process, or the port */
    __u8 address[16];
    __u8 kind, cause, deny_class, audit;
    __u8 has_path, abstract; /* or else the target is an abstract socket's name of this size */
    __u16 target_size, size; /* of `text`; the program's path follows the target */
    char text[2 * EVENT_PATH_SIZE + MATCH_NAME_SIZE];
};
