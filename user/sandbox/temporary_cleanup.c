#include "sandbox/temporary_cleanup.h"

#include <pthread.h>
#include <stdio.h>

#include "os/file.h"
#include "sandbox/mount_points.h"

#define TEMPORARY_NAME "tmp" /* the parent of each PROJECT_STATE_TEMPORARY */
#define TRASH_NAME "expired"
#define STAMP_NAME "last-cleanup"

static constexpr time_t DAY_SECONDS = 24L * 60 * 60;
static constexpr time_t RETENTION_SECONDS = 7 * DAY_SECONDS;
static constexpr int MAX_DEPTH = 256;

/* Errs on the side of false. The change time counts, since `mv` and `tar` keep the modification time. */
static bool is_expired(int parent, const char *name, time_t cutoff, int depth)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_ctime >= cutoff)
        return false;
    if (!S_ISDIR(status.st_mode)) /* this scan changes the access time of a directory */
        return status.st_atime < cutoff;
    AUTO(close) int directory = directory_open(parent, name);
    AUTO(listing_clear) DirectoryListing listing = {};
    if (depth == MAX_DEPTH || directory < 0 || listing_read(directory, ".", &listing) < 0)
        return false;
    VEC_EACH(entry, &listing.entries)
        if (!is_expired(directory, entry->name, cutoff, depth + 1))
            return false;
    return true;
}

static void remove_entries(int parent, const char *name, int depth)
{
    AUTO(close) int directory = directory_open(parent, name);
    AUTO(listing_clear) DirectoryListing listing = {};
    if (depth > MAX_DEPTH || directory < 0 || listing_read(directory, ".", &listing) < 0)
        return;
    VEC_EACH(entry, &listing.entries) {
        if (entry->type == DT_DIR)
            remove_entries(directory, entry->name, depth + 1);
        unlinkat(directory, entry->name, entry->type == DT_DIR ? AT_REMOVEDIR : 0);
    }
}

typedef struct {
    int state_directory, lock_file, trash;
    time_t cutoff;
} Cleanup;

/* `path` is relative to the state directory, and `level_count` levels above a session's /tmp. The entries are
 * renamed first, so that the end of the process leaves none partly removed. */
static void move_expired_entries(const Cleanup *cleanup, const char *path, int level_count)
{
    AUTO(close) int directory = directory_open(cleanup->state_directory, path);
    AUTO(listing_clear) DirectoryListing listing = {};
    if (directory < 0 || listing_read(directory, ".", &listing) < 0)
        return;
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *entry_path = xasprintf("%s/%s", path, entry->name);
        if (level_count > 0) {
            move_expired_entries(cleanup, entry_path, level_count - 1);
        } else if (is_expired(directory, entry->name, cleanup->cutoff, 0) &&
                   mount_points_try_lock(cleanup->lock_file, entry_path) == 0) {
            AUTO(free) char *trash_name = xasprintf("%08x%08x", arc4random(), arc4random());
            (void)renameat(directory, entry->name, cleanup->trash, trash_name);
            mount_points_unlock(cleanup->lock_file, entry_path);
        }
    }
}

void temporary_cleanup_run(int state_directory, time_t cutoff)
{
    AUTO(close) int lock_file = mount_points_open_lock_file(state_directory);
    AUTO(close) int trash = directory_make_below(state_directory, TRASH_NAME);
    if (lock_file < 0 || trash < 0)
        return;
    Cleanup cleanup = {
        .state_directory = state_directory, .lock_file = lock_file, .trash = trash, .cutoff = cutoff};
    move_expired_entries(&cleanup, TEMPORARY_NAME, /* level_count= */ 2);
    remove_entries(trash, "", 0);
}

static void *run_cleanup_thread(void *argument)
{
    int state_directory = *(const int *)argument;
    temporary_cleanup_run(state_directory, time(nullptr) - RETENTION_SECONDS);
    unlinkat(state_directory, STAMP_NAME, 0);
    (void)file_create(state_directory, STAMP_NAME, 0600, bytes_from_string(""));
    return nullptr;
}

void temporary_cleanup_start(int state_directory)
{
    static int thread_argument;
    struct stat stamp;
    pthread_t thread;
    if (state_directory < 0 || (fstatat(state_directory, STAMP_NAME, &stamp, AT_SYMLINK_NOFOLLOW) == 0 &&
                                labs(time(nullptr) - stamp.st_mtime) < DAY_SECONDS))
        return;
    thread_argument = state_directory;
    if (pthread_create(&thread, nullptr, run_cleanup_thread, &thread_argument) == 0)
        pthread_detach(thread);
}
