#include "policy/home_agents.h"

#include "base/path.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "policy/home_paths.h"
#include "policy/home_table.h"
#include "policy/session_view.h"

void home_agents_locate(const BaseDirectories *directories, const char *variable, const char *default_path,
                        AgentDirectory *ret)
{
    const char *value = variable ? environment_lookup(directories->environment, variable) : nullptr;
    ret->path = value && *value ? path_make_absolute(value) : path_join(directories->home, default_path);
    ret->real_path = path_resolve(ret->path);
    if (!ret->real_path)
        ret->real_path = xstrdup(ret->path);
    const char *in_home = path_strip_prefix(ret->real_path, directories->home);
    ret->storage_name = in_home && *in_home ? xstrdup(in_home) : xasprintf(".relocated/%s", default_path);
}

void agent_directory_clear(AgentDirectory *directory)
{
    free(directory->path);
    free(directory->real_path);
    free(directory->storage_name);
}

/* Returns whether `file` is a profile with a state directory. */
static bool locate_for_profile(const Policy *policy, const SettingsFile *file, AgentDirectory *ret)
{
    const cJSON *state = file->scope == SCOPE_PROFILE ? settings_get(file, "state") : nullptr;
    if (state)
        home_agents_locate(&policy->directories, json_text(state, "variable"), json_text(state, "default"),
                           ret);
    return state;
}

static void show_path(Policy *policy, const char *path)
{
    home_paths_add_resolved(policy, path);
    AUTO(listing_clear) DirectoryListing listing = {};
    if (listing_read(AT_FDCWD, path, &listing) < 0)
        return;
    /* Dotfile managers and skill installers fill these directories with links. */
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *child = path_join(path, entry->name);
        if (entry->type == DT_LNK)
            home_paths_add_resolved(policy, child);
    }
}

void home_agents_show_files(Policy *policy, const Settings *settings)
{
    VEC_EACH(profile, settings) {
        AUTO(agent_directory_clear) AgentDirectory directory = {};
        if (!locate_for_profile(policy, profile, &directory))
            continue;
        strings_add_unique(&policy->view.hidden_directories, directory.real_path);
        free(home_path_resolve(policy, directory.path, &policy->view.shown_links));
        AUTO(strings_clear) Strings paths = {};
        JSON_EACH(pattern, settings_get(profile, "state.show"))
            home_table_list_matches(directory.path, pattern->valuestring, &paths);
        VEC_EACH(path, &paths)
            show_path(policy, *path);
    }
}

void home_agents_add_directories(Policy *policy, const Settings *settings)
{
    VEC_EACH(profile, settings) {
        AUTO(agent_directory_clear) AgentDirectory directory = {};
        if (!locate_for_profile(policy, profile, &directory))
            continue;
        session_view_add_agent_directory(policy, directory.real_path, directory.storage_name);
        /* Codex hides its sockets at every path that the mount table gives them, and fails if it cannot reach
         * one, as for a /tmp in the state directory. */
        const char *prefix = json_text(profile->document.root, "state.socketDirectoryPrefix");
        AUTO(free) char *socket_directory = prefix ? xasprintf("%s%u", prefix, geteuid()) : nullptr;
        if (socket_directory)
            session_view_add_runtime_directory(policy, socket_directory);
    }
}
