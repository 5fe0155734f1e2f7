#include "session/home_copies.h"

#include <stdio.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/project_state.h"

/* Sessions can write `directory`, so no existing name in it is opened. */
static int replace_file(int directory, const char *name, mode_t mode, Bytes content)
{
    AUTO(free) char *temporary_name = xasprintf(".credguard-copy-%d", getpid());
    (void)unlinkat(directory, temporary_name, 0);
    TRY(file_create(directory, temporary_name, mode, content));
    return negative_errno(renameat(directory, temporary_name, directory, name));
}

static int copy_directory(const Policy *policy, const char *path, int private_home)
{
    /* pyenv locks with a file in the directory, so its time stamp changes more often than its list of names.
     */
    static const char STAMP_NAME[] = ".credguard-names";
    AUTO(close) int source = directory_open(AT_FDCWD, path);
    TRY(source);
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(listing_read(source, ".", &listing));
    AUTO(buffer_clear) Buffer stamp = {};
    VEC_EACH(entry, &listing.entries)
        if (*entry->name != '.')
            buffer_format(&stamp, "%ju %s\n", (uintmax_t)entry->inode, entry->name);
    AUTO(close)
    int target = directory_make_below(private_home, path_strip_prefix(path, policy->directories.home));
    TRY(target);
    AUTO(buffer_clear) Buffer old_stamp = {};
    if (file_read_in_root(target, STAMP_NAME, MIB, &old_stamp) >= 0 &&
        bytes_equal(buffer_bytes(&stamp), buffer_bytes(&old_stamp)))
        return 0;

    VEC_EACH(entry, &listing.entries) {
        if (*entry->name == '.' || entry->type != DT_REG)
            continue;
        PathMatch match;
        AUTO(free) char *entry_path = path_join(path, entry->name);
        AUTO(buffer_clear) Buffer content = {};
        rule_tree_match(&policy->paths, entry_path, &match);
        if (path_access(&match) != ACCESS_NONE && file_read_in_root(source, entry->name, MIB, &content) >= 0)
            TRY(replace_file(target, entry->name, 0700, buffer_bytes(&content)));
    }
    return replace_file(target, STAMP_NAME, 0600, buffer_bytes(&stamp));
}

void home_copies_update(const Policy *policy, Diagnostics *diagnostics)
{
    VEC_EACH(path, &policy->home_copies) {
        AUTO(free) char *home_path = project_state_get_path(&policy->directories, PROJECT_STATE_HOME);
        AUTO(close) int private_home = directory_make(home_path);
        int r = private_home < 0 ? private_home : copy_directory(policy, *path, private_home);
        if (r < 0)
            diagnostics_add_warning(diagnostics, "cannot copy %s to %s: %s", *path, home_path, strerror(-r));
    }
}
