#include "sandbox/peer_credentials.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/pidfd.h>

#include "os/file.h"

typedef struct {
    uint32_t helper_pid;
    uint32_t client_pid : 31, is_reaped : 1;
} HelperRecord;

static constexpr size_t RECORD_COUNT = 1 << 16;
static constexpr uint32_t OVERFLOW_ID = 65534;

/* Indexed by the helper's ID, so a record lasts for at least RECORD_COUNT further processes. */
static _Atomic HelperRecord records[RECORD_COUNT];

static _Atomic HelperRecord *get_record(pid_t helper_pid)
{
    return &records[(size_t)helper_pid % RECORD_COUNT];
}

void peer_credentials_add_helper(pid_t helper_pid, pid_t client_pid)
{
    HelperRecord record = {.helper_pid = (uint32_t)helper_pid,
                           .client_pid = (uint32_t)client_pid & INT32_MAX};
    *get_record(helper_pid) = record;
}

void peer_credentials_mark_reaped(pid_t helper_pid)
{
    HelperRecord record = *get_record(helper_pid);
    record.is_reaped = true;
    *get_record(helper_pid) = record;
}

/* Returns 0 unless `peer_pid` is a helper's. Once that is reaped, another process can have its ID. */
static pid_t find_client(pid_t peer_pid)
{
    HelperRecord record = *get_record(peer_pid);
    if (peer_pid <= 0 || record.helper_pid != (uint32_t)peer_pid ||
        (record.is_reaped && kill(peer_pid, 0) == 0))
        return 0;
    return (pid_t)record.client_pid;
}

static void read_proc_file(pid_t pid, const char *name, Buffer *into)
{
    AUTO(free) char *path = xasprintf("/proc/%d/%s", pid, name);
    (void)file_read(path, MIB, into);
}

/* Stores the IDs of `pid` in the session's PID namespace and in each nested one, and returns their count. */
static size_t read_nested_pids(pid_t pid, pid_t into[static 32])
{
    AUTO(buffer_clear) Buffer status = {};
    read_proc_file(pid, "status", &status);
    char *cursor = status.data ? strstr(status.data, "\nNSpid:") : nullptr;
    size_t count = 0;
    for (cursor = cursor ? cursor + strlen("\nNSpid:") : nullptr; cursor && *cursor == '\t' && count < 32;)
        into[count++] = (pid_t)strtol(cursor, &cursor, 10);
    return count;
}

static ino_t get_pid_namespace(pid_t pid)
{
    struct stat status;
    AUTO(free) char *path = xasprintf("/proc/%d/ns/pid", pid);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* Returns the ID of `client_pid` in the PID namespace of `server_pid`. In a nested one, that is 0 unless the
 * client is in the same one. */
static pid_t translate_pid(pid_t server_pid, pid_t client_pid)
{
    pid_t pids[32];
    if (read_nested_pids(server_pid, pids) <= 1)
        return client_pid;
    size_t count = read_nested_pids(client_pid, pids);
    return count > 0 && get_pid_namespace(server_pid) == get_pid_namespace(client_pid) ? pids[count - 1] : 0;
}

/* Maps a user or group ID of the broker's namespace with the server's `map_name`, such as "uid_map". */
static uint32_t translate_id(pid_t server_pid, const char *map_name, uint32_t id)
{
    AUTO(buffer_clear) Buffer map = {};
    read_proc_file(server_pid, map_name, &map);
    for (char *cursor = map.data; cursor;) {
        unsigned long inner = strtoul(cursor, &cursor, 10), outer = strtoul(cursor, &cursor, 10),
                      count = strtoul(cursor, &cursor, 10);
        if (count == 0)
            break;
        if (id >= outer && id - outer < count)
            return (uint32_t)(inner + id - outer);
    }
    return OVERFLOW_ID;
}

/* Stores getsockopt()'s result, of which the caller has room for `capacity` bytes. */
static int write_option(const Caller *caller, const void *value, size_t size, int capacity)
{
    socklen_t length = (socklen_t)size_min(size, (size_t)capacity);
    if (!caller_is_waiting(caller))
        return -ESRCH;
    TRY(caller_write(caller, 3, value, length));
    return caller_write(caller, 4, &length, sizeof(length));
}

static int answer_pidfd(const Caller *caller, int socket, pid_t client_pid, int capacity)
{
    AUTO(close) int helper = -1;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &helper, &(socklen_t){sizeof(helper)}) < 0 &&
        errno == ENOPROTOOPT)
        return -ENOPROTOOPT;
    AUTO(close) int client = negative_errno(pidfd_open(client_pid, 0));
    TRY(client);
    int number = caller_add_fd(caller, client, /* close_on_exec= */ true, 0);
    TRY(number);
    return write_option(caller, &number, sizeof(number), capacity);
}

int peer_credentials_handle(const Caller *caller)
{
    /* The kernel can safely answer any such call, so it gets each one that has no helper to map. */
    AUTO(close) int socket = caller_get_fd(caller, (int)caller->call.data.args[0]);
    struct ucred peer;
    int capacity;
    if (socket < 0 || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        caller_read(caller, 4, &capacity, sizeof(capacity)) < 0 || capacity < 0)
        return CALL_CONTINUE;
    pid_t client_pid = find_client(peer.pid), server_pid = (pid_t)caller->call.pid;
    if (client_pid == 0)
        return CALL_CONTINUE;
    if ((int)caller->call.data.args[2] == SO_PEERPIDFD)
        return answer_pidfd(caller, socket, client_pid, capacity);
    peer = (struct ucred){.pid = translate_pid(server_pid, client_pid),
                          .uid = translate_id(server_pid, "uid_map", peer.uid),
                          .gid = translate_id(server_pid, "gid_map", peer.gid)};
    return write_option(caller, &peer, sizeof(peer), capacity);
}
