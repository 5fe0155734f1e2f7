#include "sandbox/copy_updates.h"

#include <fcntl.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/config_discovery.h"

void copy_updates_handle_event(CopyUpdates *updates, const struct inotify_event *event)
{
    if (!watcher_matches_event(&updates->watcher, event))
        return;
    /* A file that has only been created is still being written. */
    if (!(event->mask & IN_CREATE) || event->mask & IN_ISDIR || watcher_names_link(&updates->watcher, event))
        updates->deadline_ms = clock_milliseconds();
}

static FileOverride *find_override(const CopyUpdates *updates, const char *path)
{
    VEC_EACH(override, updates->overrides)
        if (streq(override->path, path))
            return override;
    return nullptr;
}

static int64_t get_change_time(const struct stat *status)
{
    return status->st_ctim.tv_sec * 1'000'000'000 + status->st_ctim.tv_nsec;
}

/* `index_version` changes with git's index, which decides whether a file in the work tree needs its copy. */
static int sync_file(CopyUpdates *updates, const ConfigFile *file, size_t index_version)
{
    struct stat status;
    const char *path = file->real_path;
    FileOverride *override = path ? find_override(updates, path) : nullptr;
    if (!path || (override && override->masks) || lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    size_t *version = map_get_or_insert(&updates->versions, 0, bytes_from_string(path));
    if (override && override->is_overridden != file->is_overridden) {
        override->is_overridden = file->is_overridden;
        *version = 0;
        TRY(mount_tree_update_override(updates->tree, override));
    }
    if (file->is_overridden) {
        *version = 0;
        return 0;
    }

    /* Two writes within one tick of the clock leave the same status, so a recent one does not count as seen.
     */
    int64_t changed_at = get_change_time(&status) / 1'000'000;
    size_t current =
        (size_t)get_change_time(&status) * 31 + status.st_ino + (size_t)status.st_size + index_version;
    bool is_seen = updates->synced_at ? changed_at < updates->synced_at : *version == current;
    *version = changed_at < policy_get_time_ms() ? current : 0;
    AUTO(close) int fd = is_seen ? -1 : config_file_open(file);
    if (fd < 0)
        return 0;
    VEC_PUSH(&updates->requests, status);
    int number = (int)file->kind * (int)FORMAT_COUNT + (int)file->format;
    return message_send(updates->control,
                        (Message){.type = SANDBOX_CONFIG_FILE, .number = number, .text = path}, fd);
}

/* Whether a link on the way has changed, or the file has appeared in a directory that was absent. */
static bool has_moved(const ConfigFile *file)
{
    AUTO(free) char *real_path = access(file->path, F_OK) == 0 ? path_resolve(file->path) : nullptr;
    return real_path && (file->real_path ? !streq(real_path, file->real_path) : !file->exists);
}

static int watch_file(CopyUpdates *updates, const char *path)
{
    TRY_OR(updates->tree->diagnostics, watcher_add(&updates->watcher, path, WATCH_CONTENT),
           "cannot watch %s (raise fs.inotify.max_user_watches)", path);
    return 0;
}

int copy_updates_sync(CopyUpdates *updates, const Policy *policy)
{
    updates->deadline_ms = 0;
    watcher_clear(&updates->watcher);
    struct stat index = {};
    AUTO(free) char *index_path = policy->git_directory ? path_join(policy->git_directory, "index") : nullptr;
    if (index_path) {
        TRY(watch_file(updates, index_path));
        (void)stat(index_path, &index);
    }
    VEC_EACH(file, &policy->config_files.files) {
        if (file->kind == CONFIG_MASKED_ONLY)
            continue;
        TRY(watch_file(updates, file->path));
        updates->needs_reload |= has_moved(file);
        bool is_in_work_tree = index_path && path_strip_prefix(file->path, policy->directories.git_root) &&
                               !path_strip_prefix(file->path, policy->git_directory);
        TRY(sync_file(updates, file, is_in_work_tree ? (size_t)get_change_time(&index) + index.st_ino : 0));
    }
    updates->synced_at = 0;
    return 0;
}

/* Returns the entry for which `real_path` may have a copy, or NULL. The policy can have changed since the
 * request. */
static const ConfigFile *find_config_file(const Policy *policy, const char *real_path)
{
    VEC_EACH(file, &policy->config_files.files)
        if (file->real_path && streq(file->real_path, real_path) && !file->is_overridden)
            return file;
    return nullptr;
}

/* A checkout writes the files first and the index last. Until then, a committed file would look modified. */
static bool is_checkout_running(const Policy *policy, const char *real_path)
{
    AUTO(free) char *lock = policy->git_directory ? path_join(policy->git_directory, "index.lock") : nullptr;
    return lock && path_strip_prefix(real_path, policy->directories.git_root) && access(lock, F_OK) == 0;
}

int copy_updates_apply(CopyUpdates *updates, const Policy *policy, const Message *answer, int fd)
{
    AUTO(buffer_clear) Buffer content = {.sensitive = true};
    CopyState state = (CopyState)answer->number;
    const ConfigFile *file = find_config_file(policy, answer->text);
    if (updates->requests.len == 0)
        return -EPROTO;
    struct stat source = updates->requests.items[0];
    memmove(updates->requests.items, updates->requests.items + 1, --updates->requests.len * sizeof(source));
    if (!file)
        return 0;
    if (state != COPY_UNCHANGED && file_read(answer->text, 8 * MIB, &content) >= 0 &&
        config_file_is_committed(policy, answer->text, buffer_bytes(&content))) {
        state = COPY_UNCHANGED;
    } else {
        buffer_truncate(&content, 0);
        TRY_OR(updates->tree->diagnostics, fd_read_all(fd, SIZE_MAX / 2, &content),
               "cannot read the copy of %s", answer->text);
    }

    FileOverride *override = find_override(updates, answer->text);
    if (!override && !config_file_is_always_copied(policy, file, answer->text) &&
        (state == COPY_UNCHANGED || is_checkout_running(policy, answer->text)))
        return 0;
    if (!override)
        override = VEC_PUSH(updates->overrides, (FileOverride){.path = xstrdup(answer->text)});
    buffer_clear(&override->content);
    override->content = EXCHANGE(content, (Buffer){});
    override->is_denied = state == COPY_DENIED;
    override->hides_secret |= state != COPY_UNCHANGED;
    override->source = source;
    return mount_tree_update_override(updates->tree, override);
}
