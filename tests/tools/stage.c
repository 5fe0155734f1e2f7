/* stage PATH [VIEW] | stage --promote PATH
 * Does what a session does with the store of the working directory's project. The first form creates or
 * refreshes the entry for PATH, with the file VIEW as its redacted form, and prints the path of
 * `copy`. An absent PATH that ends in "/" is a directory. The second form promotes the entry, and then
 * removes it unless it has changes. */
#include <stdio.h>

#include "base/path.h"
#include "os/file.h"
#include "staging/sync.h"

static int open_in_view(void *context, const char *path)
{
    return open_restricted(AT_FDCWD, context ? context : path, O_NOFOLLOW, 0);
}

static int stage_path(const char *operand, char *view_path, bool promotes)
{
    AUTO(diagnostics_flush) Diagnostics diagnostics = {};
    AUTO(base_directories_clear) BaseDirectories directories = {};
    AUTO(staging_store_close) StagingStore store = {};
    TRY(base_directories_find(&(PolicyOptions){}, &diagnostics, &directories));
    TRY(staging_store_open(&directories, /* create= */ true, &store));
    AUTO(close) int lock = staging_store_lock(&store);
    TRY(lock);

    AUTO(free) char *path = path_join(directories.project, operand);
    mode_t mode = bytes_has_suffix_nocase(bytes_from_string(operand), "/") ? S_IFDIR | 0755 : S_IFREG | 0644;
    StagingView view = {.open = open_in_view, .context = view_path};
    AUTO(staged_entry_clear) StagedEntry entry = {};
    TRY(staging_store_add(&store, path, view, mode, &entry));
    if (!promotes) {
        printf("%s/%s/copy", store.path, entry.id);
        return staging_refresh(&store, &entry, view);
    }
    TRY(staging_promote(&store, &entry, (PromotionOptions){}));
    int has_changes = staging_has_changes(&store, &entry);
    return has_changes == 0 ? staging_store_remove(&store, &entry) : has_changes;
}

int main(int argument_count, char **arguments)
{
    int r = -EINVAL;
    if (argument_count == 3 && streq(arguments[1], "--promote"))
        r = stage_path(arguments[2], nullptr, /* promotes= */ true);
    else if (argument_count >= 2)
        r = stage_path(arguments[1], arguments[2], /* promotes= */ false);
    if (r < 0)
        (void)fprintf(stderr, "stage: %s\n", strerror(-r));
    return r < 0;
}
