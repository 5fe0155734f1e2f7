#include "loader/pins.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "os/file.h"

#define FILE_SYSTEM "/sys/fs/bpf"
#define PIN_DIRECTORY FILE_SYSTEM "/credguard"

char *pin_path(const char *name)
{
    return xasprintf(PIN_DIRECTORY "/v%d/%s", LAYOUT_VERSION, name);
}

void pin_remove(const char *name)
{
    AUTO(free) char *path = pin_path(name);
    tree_remove(path);
}

static int lock_fd(int fd, bool blocks)
{
    constexpr int TIMEOUT_MS = 50;
    for (int elapsed_ms = 0;; elapsed_ms++) {
        int r = negative_errno(TEMP_FAILURE_RETRY(flock(fd, blocks ? LOCK_EX : LOCK_EX | LOCK_NB)));
        if (r != -EAGAIN || elapsed_ms == TIMEOUT_MS)
            return r;
        usleep(1000);
    }
}

static int lock_directory(bool blocks, Diagnostics *diagnostics)
{
    /* The previous holder of the lock may have removed the directory. */
    for (;;) {
        struct stat status;
        (void)mkdir(PIN_DIRECTORY, 0700);
        AUTO(close)
        int fd = negative_errno(open(PIN_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (fd == -ENOENT && access(FILE_SYSTEM, W_OK) == 0)
            continue;
        if (fd == -EACCES)
            return diagnostics_set_error(
                diagnostics, fd, "this process is guarded itself; do this from outside the guarded cgroup");
        TRY_OR(diagnostics, fd, "cannot open " PIN_DIRECTORY);
        if (fstat(fd, &status) < 0 || status.st_uid != 0)
            return diagnostics_set_error(diagnostics, -EPERM,
                                         PIN_DIRECTORY " does not belong to root; remove it");
        TRY_OR(diagnostics, lock_fd(fd, blocks), "cannot lock " PIN_DIRECTORY);
        if (fstat(fd, &status) == 0 && status.st_nlink > 0)
            return TAKE_FD(fd);
    }
}

static int check_version(int directory, Diagnostics *diagnostics)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY_OR(diagnostics, listing_read(directory, ".", &listing), "cannot list " PIN_DIRECTORY);
    VEC_EACH(entry, &listing.entries)
        if (entry->name[0] == 'v' && strtol(entry->name + 1, NULL, 10) > LAYOUT_VERSION)
            return diagnostics_set_error(diagnostics, -EPROTO,
                                         "a later credguard has pinned " PIN_DIRECTORY "/%s; use that one",
                                         entry->name);
    return 0;
}

static int open_pin(const char *name)
{
    AUTO(free) char *path = pin_path(name);
    return bpf_obj_get(path);
}

int pins_open_maps(Pins *pins)
{
    AUTO(close) int shared = open_pin("shared");
    TRY(shared);
    TRY(pins->policies = open_pin("policies"));
    TRY(pins->sessions = open_pin("sessions"));
    TRY(pins->events = open_pin("events"));
    void *memory = mmap(NULL, sizeof(*pins->shared), PROT_READ | PROT_WRITE, MAP_SHARED, shared, 0);
    if (memory == MAP_FAILED)
        return negative_errno(-1);
    pins->shared = memory;
    /* A supervisor is forked while the maps are open. */
    return negative_errno(madvise(memory, sizeof(*pins->shared), MADV_DONTFORK));
}

bool pins_have_file_system(void)
{
    struct statfs status;
    return statfs(FILE_SYSTEM, &status) == 0 && status.f_type == BPF_FS_MAGIC;
}

static int open_locked(bool create, bool blocks, Diagnostics *diagnostics, Pins *ret)
{
    if (!create && entry_type(AT_FDCWD, PIN_DIRECTORY) == -ENOENT) {
        *ret = PINS_CLOSED;
        return 0;
    }
    if (!pins_have_file_system())
        TRY_OR(diagnostics,
               negative_errno(mount("bpf", FILE_SYSTEM, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700")),
               "cannot mount the BPF file system on " FILE_SYSTEM);

    AUTO(pins_close) Pins pins = PINS_CLOSED;
    TRY(pins.lock = lock_directory(blocks, diagnostics));
    TRY(check_version(pins.lock, diagnostics));
    /* "shared" is pinned last. */
    AUTO(free) char *last = pin_path("shared");
    if (access(last, F_OK) == 0)
        TRY_OR(diagnostics, pins_open_maps(&pins), "cannot open the maps in " PIN_DIRECTORY);
    *ret = EXCHANGE(pins, PINS_CLOSED);
    return 0;
}

int pins_open(bool create, Diagnostics *diagnostics, Pins *ret)
{
    return open_locked(create, /* blocks= */ true, diagnostics, ret);
}

int pins_try_open(Diagnostics *diagnostics, Pins *ret)
{
    return open_locked(/* create= */ false, /* blocks= */ false, diagnostics, ret);
}

void pins_suspend(const Pins *pins)
{
    (void)flock(pins->lock, LOCK_UN);
}

int pins_resume(const Pins *pins)
{
    TRY(lock_fd(pins->lock, /* blocks= */ true));
    AUTO(close) int pinned = open_pin("sessions");
    if (pinned == -ENOENT)
        return -EAGAIN;
    TRY(pinned);
    struct bpf_map_info current = {}, own = {};
    TRY(bpf_obj_get_info_by_fd(pinned, &current, &(uint32_t){sizeof(current)}));
    TRY(bpf_obj_get_info_by_fd(pins->sessions, &own, &(uint32_t){sizeof(own)}));
    return current.id == own.id ? 0 : -EAGAIN;
}

void pins_unlock(Pins *pins)
{
    if (pins->lock < 0)
        return;
    (void)rmdir(PIN_DIRECTORY);
    close(TAKE_FD(pins->lock));
}

void pins_close(Pins *pins)
{
    pins_unlock(pins);
    close_auto(&pins->policies);
    close_auto(&pins->sessions);
    close_auto(&pins->events);
    if (pins->shared)
        munmap(pins->shared, sizeof(*pins->shared));
    *pins = PINS_CLOSED;
}
