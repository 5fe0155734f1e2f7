#include "guard/pod_state.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/path.h"
#include "guard/session_record.h"
#include "os/environment_list.h"
#include "os/file.h"

#define POD_STATE_DIRECTORY STATE_DIRECTORY "/postings"

static char *make_entry_path(uint64_t id)
{
    return xasprintf("%s/%" PRIu64, state_get_path(POD_STATE_DIRECTORY), id);
}

char *pod_state_settings_path(const char *rule)
{
    return make_entry_path(shared_policy_id(rule));
}

int pod_state_put_settings(const char *rule, Bytes text)
{
    AUTO(free) char *path = pod_state_settings_path(rule);
    (void)mkdir(state_get_path(POD_STATE_DIRECTORY), 0700);
    return file_replace(path, 0600, text);
}

int pod_state_put_names(uint64_t pod, const char *container, const Strings *names)
{
    AUTO(free) char *directory = make_entry_path(pod);
    AUTO(free) char *path = xasprintf("%s/%" PRIx64, directory, shared_policy_id(container));
    (void)mkdir(state_get_path(POD_STATE_DIRECTORY), 0700);
    (void)mkdir(directory, 0700);
    return environment_save(path, names);
}

void pod_state_read_names(uint64_t pod, Strings *into)
{
    AUTO(free) char *directory = make_entry_path(pod);
    AUTO(listing_clear) DirectoryListing listing = {};
    (void)listing_read(AT_FDCWD, directory, &listing);
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *path = path_join(directory, entry->name);
        (void)environment_load(path, into);
    }
}

void pod_state_forget(uint64_t id)
{
    AUTO(free) char *path = make_entry_path(id);
    tree_remove(path);
}
