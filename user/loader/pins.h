/* The guard's maps and links in the BPF file system, where they outlive every credguard process.
 *
 *     /sys/fs/bpf/credguard/v1/policies, sessions, events, shared    the maps of bpf/include/layout.h
 *                              programs-BUILD/HOOK                   a link for each hook
 *                              proxy-NAME/HOOK                       a session's redirect programs
 *                              selection                             the cgroup selector
 */
#pragma once

#include "base/diagnostics.h"
#include "bpf/include/layout.h"

typedef struct {
    int lock;
    int policies, sessions, events; /* -1 while nothing is loaded */
    struct global_state *shared;
} Pins;

#define PINS_CLOSED ((Pins){.lock = -1, .policies = -1, .sessions = -1, .events = -1})

/* Locks the directory until pins_close(), and opens the maps if they are there. Without `create`, it
 * changes nothing where credguard has pinned nothing. */
int pins_open(bool create, Diagnostics *diagnostics, Pins *ret);
/* Like pins_open() without `create`, but returns -EAGAIN if another process keeps the lock for 50 ms. */
int pins_try_open(Diagnostics *diagnostics, Pins *ret);
/* Release and retake the lock of open pins, around slow work that changes no pin, map or record.
 * pins_resume() returns -EAGAIN if the programs were unloaded meanwhile. */
void pins_suspend(const Pins *pins);
int pins_resume(const Pins *pins);
int pins_open_maps(Pins *pins);
/* Releases the lock for good, and keeps the maps open. */
void pins_unlock(Pins *pins);
void pins_close(Pins *pins);
#define pins_close_auto pins_close

/* The caller frees the result. */
char *pin_path(const char *name);
/* Removes a pin, or a directory of them. "" is everything. */
void pin_remove(const char *name);

/* Whether a BPF file system is mounted where the pins go. */
bool pins_have_file_system(void);
