#include "staging/summary.h"

#include "base/path.h"
#include "staging/change_format.h"
#include "staging/sync.h"

static constexpr size_t NAMED_PATH_LIMIT = 5;
static constexpr int PATH_LENGTH_LIMIT = 120;

char *staging_format_summary(const BaseDirectories *directories)
{
    AUTO(staging_store_close) StagingStore store = {};
    AUTO(staged_entries_clear) StagedEntries entries = {};
    if (staging_store_open(directories, /* create= */ false, &store) < 0 ||
        staging_store_list(&store, &entries) < 0)
        return nullptr;
    AUTO(buffer_clear) Buffer paths = {};
    size_t count = 0;
    VEC_EACH(entry, &entries) {
        if (staging_has_changes(&store, entry) <= 0 || ++count > NAMED_PATH_LIMIT)
            continue;
        const char *relative_path = path_strip_prefix(entry->path, directories->project);
        buffer_format(&paths, "%s%.*s", count > 1 ? ", " : "", PATH_LENGTH_LIMIT,
                      relative_path ? relative_path : entry->path);
    }
    if (count == 0)
        return nullptr;
    if (count > NAMED_PATH_LIMIT)
        buffer_format(&paths, " and %zu more", count - NAMED_PATH_LIMIT);
    AUTO(free) char *escaped = change_format_escape(buffer_bytes(&paths), /* keeps_tabs= */ false);
    return xasprintf("run `credguard review` to see the staged changes to %s", escaped);
}
