#include "guard/event_collector.h"

#include <bpf/libbpf.h>

#include "events/fifo.h"
#include "events/log_file.h"
#include "guard/recursion_misses.h"
#include "guard/session_record.h"
#include "loader/policy_map.h"
#include "os/file.h"
#include "os/process.h"
#include "policy/domain.h"

/* More than the ring can hold. It bounds one run while the kernel keeps adding events. */
static constexpr uint64_t MAX_BATCH_EVENTS = 20000;
static constexpr size_t CONTAINER_ID_DIGITS = 64;
static constexpr size_t FLUSH_BYTES = 256 * KIB;
static constexpr size_t MAX_CACHED_RECORDS = 512;

typedef struct CachedRecord {
    Record record;
    const struct CachedRecord *owner; /* of its policy: itself, or its rule */
    struct timespec modified_at;
    uint64_t validated_batch, unwritten_count;
    uint64_t last_cgroup; /* of a pod's last event, which was in `container` */
    char container[CONTAINER_ID_DIGITS + 1];
} CachedRecord;

struct EventCollector {
    const Pins *pins;
    struct ring_buffer *ring;
    int fifo;
    VEC(CachedRecord *) records;
    Map record_numbers; /* from a session's ID to its index in `records`, plus 1 */
    uint64_t batch, batch_event_count;
    int64_t boot_time_ns; /* since 1970 */
    LogWriter *log;       /* during a run */
    Buffer target, exe;
};

static const char *const KIND_NAMES[] = {"read", "write", "exec", "net", "process"};

static const struct {
    const char *rule, *target; /* `target` is for a cause whose events have none */
} CAUSE_TEXTS[CAUSES] = {
    [CAUSE_RULE] = {"a rule that is no longer known"},
    [CAUSE_NOT_WRITABLE] = {"outside the project, and not in filesystem.allowWrite"},
    [CAUSE_TOO_DEEP] = {"the path is too deep, or too many wildcards match it, to be judged"},
    [CAUSE_DISCONNECTED_PATH] = {"opened by handle, so its path is not known"},
    [CAUSE_MOVES_RULES] = {"it would move files into or out of the reach of a rule"},
    [CAUSE_INODE_TABLE_FULL] = {"too many denied files have been linked or moved; attach again to make room"},
    [CAUSE_DISK] = {"a disk holds every file"},
    [CAUSE_CGROUP] = {"a session cannot change cgroups", "clone3(CLONE_INTO_CGROUP)"},
    [CAUSE_BPF] = {"a session cannot use BPF", "bpf()"},
    [CAUSE_KEYRING] = {"it holds credentials", "the kernel's keyring"},
    [CAUSE_EXTERNAL_PROCESS] = {"its memory, environment and descriptors are outside the session"},
    [CAUSE_SIGNAL] = {"a signal or limit for a process outside the session"},
    [CAUSE_TERMINAL] = {"a session cannot type into a terminal, or open somebody else's", "the terminal"},
    [CAUSE_SOCKET] = {"not in network.allowUnixSockets"},
    [CAUSE_NETWORK] = {"only TCP through the proxy, which knows hosts by name, gets past the network lists"},
    [CAUSE_NO_PROXY] =
        {"the rule has host lists, and this container did not start under them through credguard-runc",
         "the network"},
};

static void refresh_record(CachedRecord *cached)
{
    AUTO(free) char *path = record_path(cached->record.id);
    struct stat status;
    Record record;
    if (stat(path, &status) < 0 ||
        memcmp(&status.st_mtim, &cached->modified_at, sizeof(cached->modified_at)) == 0 ||
        record_load(cached->record.id, &record) < 0)
        return;
    record_clear(&cached->record);
    cached->record = record;
    cached->modified_at = status.st_mtim;
}

static CachedRecord *get_cached_record(EventCollector *collector, uint64_t cgroup);

/* For a cgroup that the cgroup selector has bound to a rule, and that has no record yet. */
static void infer_record(EventCollector *collector, Record *record)
{
    uint64_t owner = policy_map_get_owner(collector->pins, record->id);
    const char *rule = owner ? get_cached_record(collector, owner)->record.name : NULL;
    AUTO(close) int directory = cgroup_open(record->id);
    AUTO(free) char *path = cgroup_directory(directory);
    string_replace(&record->rule, rule);
    string_replace(&record->name, path ? path : rule);
}

static CachedRecord *get_cached_record(EventCollector *collector, uint64_t cgroup)
{
    size_t *number = map_get_or_insert(&collector->record_numbers, cgroup, bytes_from_string(""));
    if (!*number) {
        (*VEC_PUSH(&collector->records, NEW(CachedRecord)))->record.id = cgroup;
        *number = collector->records.len;
    }
    CachedRecord *cached = collector->records.items[*number - 1];
    if (EXCHANGE(cached->validated_batch, collector->batch) != collector->batch) {
        refresh_record(cached);
        if (!cached->record.name)
            infer_record(collector, &cached->record);
        cached->owner = cached->record.rule
                            ? get_cached_record(collector, shared_policy_id(cached->record.rule))
                            : cached;
    }
    return cached;
}

/* Decodes a path of struct kernel_event. The result points into `path`, or is a constant. */
static const char *decode_path(Bytes names, Buffer *path)
{
    /* Each NUL becomes a slash. */
    char *start = buffer_reserve(path, names.len + strlen("...")), *at = start;
    while (names.len > 0) {
        const char *before = memrchr(names.data, '\0', --names.len);
        Bytes name = bytes_skip(names, before ? (size_t)(before - names.data) + 1 : 0);
        if (name.len > 0)
            at = mempcpy(stpcpy(at, "/"), name.data, name.len);
        else if (at == start)
            at = stpcpy(at, "...");
        names.len -= name.len;
    }
    *at = '\0';
    return at == start ? "/" : start;
}

/* Returns the target of an event that has no path. The caller frees it. */
static char *format_target(const struct kernel_event *raw)
{
    if (raw->cause == CAUSE_SOCKET)
        return xasprintf("@%.*s", raw->target_size, raw->text);
    if (raw->cause != CAUSE_NETWORK)
        return CAUSE_TEXTS[raw->cause].target ? xstrdup(CAUSE_TEXTS[raw->cause].target)
                                              : xasprintf("process %u", raw->number);
    Endpoint endpoint = {.port = (uint16_t)raw->number};
    memcpy(&endpoint.address, raw->address, sizeof(endpoint.address));
    Host host = host_from_endpoint(&endpoint);
    return host_text(&host);
}

/* Returns the container's name if the pod's status has it, else its runtime ID, else nullptr. */
static const char *get_container_name(CachedRecord *cached, uint64_t cgroup)
{
    if (EXCHANGE(cached->last_cgroup, cgroup) != cgroup) {
        AUTO(close) int directory = cgroup_open(cgroup);
        AUTO(free) char *path = cgroup_directory(directory);
        const char *at = path ? path : "";
        while (*at && strspn(at, "0123456789abcdef") != CONTAINER_ID_DIGITS)
            at++;
        memset(cached->container, 0, sizeof(cached->container));
        memcpy(cached->container, at, strnlen(at, CONTAINER_ID_DIGITS));
    }
    VEC_EACH(entry, &cached->record.containers) {
        const char *name = **entry == '=' ? *entry : skip_prefix(*entry, cached->container);
        if (name && *name == '=')
            return name + 1;
    }
    return *cached->container ? cached->container : NULL;
}

static void flush_log(EventCollector *collector)
{
    int r = log_writer_flush(collector->log);
    VEC_EACH(item, &collector->records) {
        CachedRecord *cached = *item;
        struct session session;
        if (r < 0 && cached->unwritten_count > 0 &&
            policy_map_lookup(collector->pins, cached->record.id, &session) >= 0)
            __atomic_fetch_add(&collector->pins->shared->counters[session.slot].dropped,
                               cached->unwritten_count, __ATOMIC_RELAXED);
        cached->unwritten_count = 0;
    }
}

static int on_kernel_event(void *context, void *data, size_t size)
{
    EventCollector *collector = context;
    const struct kernel_event *raw = data;
    if (size != offsetof(struct kernel_event, text) + raw->size || raw->cause >= CAUSES ||
        raw->kind >= COUNT(KIND_NAMES))
        return 0;
    CachedRecord *cached = get_cached_record(collector, raw->cgroup);
    const Label *label =
        raw->cause == CAUSE_RULE ? labels_get(&cached->owner->record.labels, raw->node) : NULL;

    int64_t time_ns = collector->boot_time_ns + (int64_t)raw->time;
    char time[EVENT_TIME_SIZE];
    event_time((struct timespec){.tv_sec = time_ns / 1000000000, .tv_nsec = time_ns % 1000000000}, time);
    AUTO(free) char *pathless_target = raw->has_path ? NULL : format_target(raw);
    Bytes names = {raw->text, raw->size};
    Event event = {
        .action = raw->audit ? "audit" : "deny",
        .kind = KIND_NAMES[raw->kind],
        .target = pathless_target ? pathless_target
                                  : decode_path(bytes_truncate(names, raw->target_size), &collector->target),
        .rule = label ? label->pattern : CAUSE_TEXTS[raw->cause].rule,
        .source = label ? label->sources[raw->deny_class % COUNT(label->sources)] : NULL,
        .session = cached->record.name ? cached->record.name : "unknown",
        .time = time,
        .pid = raw->pid,
        .uid = raw->uid,
        .exe = decode_path(bytes_skip(names, raw->target_size), &collector->exe),
        .pod = cached->record.pod,
        .namespace = cached->record.namespace,
        .container = cached->record.pod ? get_container_name(cached, raw->own_cgroup) : NULL,
    };
    event_dispatch(&collector->log->dispatcher, event);
    cached->unwritten_count++;
    if (collector->log->lines.len >= FLUSH_BYTES)
        flush_log(collector);
    return ++collector->batch_event_count < MAX_BATCH_EVENTS ? 0 : -EAGAIN;
}

static void clear_records(EventCollector *collector)
{
    VEC_EACH(cached, &collector->records) {
        record_clear(&(*cached)->record);
        free(*cached);
    }
    collector->records.len = 0;
    map_clear(&collector->record_numbers);
}

int event_collector_new(const Pins *pins, EventCollector **ret)
{
    AUTO(event_collector_free) EventCollector *collector = NEW(EventCollector);
    collector->pins = pins;
    collector->fifo = event_fifo_open();
    collector->ring = ring_buffer__new(pins->events, on_kernel_event, collector, NULL);
    if (!collector->ring)
        return negative_errno(-1);
    *ret = TAKE(collector);
    return 0;
}

void event_collector_free(EventCollector *collector)
{
    if (!collector)
        return;
    ring_buffer__free(collector->ring);
    close_auto(&collector->fifo);
    clear_records(collector);
    free(collector->records.items);
    buffer_clear(&collector->target);
    buffer_clear(&collector->exe);
    free(collector);
}

int event_collector_run(EventCollector *collector)
{
    /* Without the lock, two collectors could read the same events. After a failure they stay in the ring. */
    AUTO(log_writer_close) LogWriter log;
    TRY(log_writer_open(&log));
    EventSink log_sink = event_dispatcher_get_input(&log.dispatcher);
    collector->log = &log;
    collector->boot_time_ns = clock_nanoseconds(CLOCK_REALTIME) - clock_nanoseconds(CLOCK_BOOTTIME);
    collector->batch++;
    collector->batch_event_count = 0;
    ring_buffer__consume(collector->ring);
    event_fifo_read(collector->fifo, &log_sink);
    flush_log(collector);
    collector->log = nullptr;
    if (collector->records.len > MAX_CACHED_RECORDS)
        clear_records(collector);
    return 0;
}

int event_collector_once(const Pins *pins)
{
    AUTO(event_collector_free) EventCollector *collector = NULL;
    if (!pins->shared)
        return 0;
    misses_log_new();
    TRY(event_collector_new(pins, &collector));
    return event_collector_run(collector);
}

int event_collector_now(Diagnostics *diagnostics)
{
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    TRY(pins_open(false, diagnostics, &pins));
    pins_unlock(&pins);
    TRY_OR(diagnostics, event_collector_once(&pins), "cannot write to " LOG_DIRECTORY);
    return 0;
}
