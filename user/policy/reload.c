#include "policy/reload.h"

#include <sys/stat.h>
#include <time.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/fleet_files.h"
#include "policy/load.h"

#define MAX_WAIT_STEPS 50
#define STEP_NS 10000000
#define MAX_ATTEMPTS 100

static bool has_content(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

static bool changed_since(int (*status_of)(const char *, struct stat *), const char *path, int64_t since)
{
    struct stat status;
    if (status_of(path, &status) < 0)
        return false;
    int64_t changed = status.st_ctim.tv_sec * 1000 + status.st_ctim.tv_nsec / 1000000;
    /* The mount point of a staged file is made after the reading, and a file server's clock can be far ahead.
     */
    return !(status.st_mode & S_ISVTX) && changed >= since &&
           changed <= policy_get_time_ms() + RELOAD_DEBOUNCE_MS;
}

static bool path_changed_since(const char *path, int64_t since)
{
    return changed_since(stat, path, since) || changed_since(lstat, path, since);
}

/* Whether a file that the policy has lost comes back. */
static bool is_file_being_rewritten(const Policy *policy, const Strings *loaded_files)
{
    AUTO(strings_clear) Strings read = {};
    AUTO(strings_clear) Strings lost = {};
    policy_files_read(policy, &read);
    VEC_EACH(path, loaded_files)
        if (!strings_contain(&read, *path))
            strings_add_unique(&lost, *path);
    for (int step = 0; lost.len > 0 && step < MAX_WAIT_STEPS; step++) {
        nanosleep(&(struct timespec){.tv_nsec = STEP_NS}, NULL);
        VEC_EACH(path, &lost)
            if (has_content(*path) && path_changed_since(*path, policy->read_at))
                return true;
    }
    return false;
}

static int check_lost_files(const PolicyOptions *options, const Policy *policy, const Strings *loaded_files,
                            Diagnostics *diagnostics)
{
    AUTO(strings_clear) Strings read = {};
    policy_files_read(policy, &read);
    VEC_EACH(path, loaded_files)
        if (!strings_contain(&read, *path) && !snapshots_contain_path(&options->snapshots, *path))
            return diagnostics_set_error(diagnostics, -EINVAL,
                                         "%s is missing or empty; to lift its denies, write {} to it", *path);
    return 0;
}

/* policy_load() fails for a missing --settings file, so one that has a snapshot is left out. */
static int load_with_snapshots(PolicyOptions options, Diagnostics *diagnostics, Policy **ret)
{
    AUTO(strings_clear) Strings flag_files = {};
    VEC_EACH(name, &options.settings) {
        AUTO(free) char *path = path_make_absolute(*name);
        if (!error_is_absent(negative_errno(access(path, F_OK))) ||
            !snapshots_contain_path(&options.snapshots, path))
            strings_append_owned(&flag_files, TAKE(path));
    }
    options.settings = flag_files;
    return policy_load(&options, diagnostics, ret);
}

int policy_reload(const PolicyOptions *options, const Strings *loaded_files, Diagnostics *diagnostics,
                  Policy **ret)
{
    PolicyOptions effective = *options;
    effective.bounds_walk = false;
    /* A rule has one file, and the fleet keeps all of its last good policy. */
    if (options->workload)
        effective.snapshots = (Strings){};
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        AUTO(policy_free) Policy *policy = NULL;
        diagnostics_clear(diagnostics);
        TRY(load_with_snapshots(effective, diagnostics, &policy));
        if (!is_file_being_rewritten(policy, loaded_files)) {
            TRY(check_lost_files(&effective, policy, loaded_files, diagnostics));
            *ret = TAKE(policy);
            return 0;
        }
    }
    return diagnostics_set_error(diagnostics, -EAGAIN, "the settings keep changing");
}

void policy_files_read(const Policy *policy, Strings *into)
{
    VEC_EACH(file, &policy->files)
        if (!strings_contain(&policy->snapshots.missing_paths, file->file))
            strings_add_unique(into, file->file);
}

static bool can_be_reread(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return false;
    return path_strip_prefix(path, "/dev/shm") ||
           !(path_strip_prefix(path, "/dev") || path_strip_prefix(path, "/proc"));
}

void policy_inputs(const Policy *policy, Strings *into)
{
    VEC_EACH(file, &policy->files)
        if (file->scope == SCOPE_FLAG && !can_be_reread(file->file))
            return;
    VEC_EACH(path, &policy->settings_paths)
        strings_add_unique(into, *path);
    strings_append_owned(into, path_join(policy->directories.managed_directory, "managed-settings.d"));
    strings_add_unique(into, FLEET_FILES_LIST);
    /* These name further files to protect and to redact. */
    VEC_EACH(file, &policy->config_files.files)
        if ((file->format == FORMAT_GIT_CONFIG || file->format == FORMAT_SHELL) &&
            !path_strip_prefix(file->path, "/etc"))
            strings_add_unique(into, file->path);
}

bool policy_files_removed(const Strings *loaded_files, int64_t since)
{
    VEC_EACH(path, loaded_files) {
        if (**path != '/' || entry_type(AT_FDCWD, *path) >= 0)
            continue;
        AUTO(free) char *ancestor = xstrdup(*path);
        while (entry_type(AT_FDCWD, ancestor) < 0 && !streq(ancestor, "/")) {
            AUTO(free) char *child = ancestor;
            ancestor = path_join(child, "..");
        }
        if (changed_since(stat, ancestor, since))
            return true;
    }
    return false;
}

bool policy_inputs_changed(const Strings *inputs, int64_t since)
{
    VEC_EACH(path, inputs)
        if (path_changed_since(*path, since))
            return true;
    return false;
}
