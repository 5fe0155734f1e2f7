#include "sandbox/bare_repository.h"

#include "base/path.h"
#include "os/file.h"
#include "staging/file_tree.h"
#include "staging/git_promotion.h"

/* Each remote has a HEAD there, beside branches of any name. */
static bool is_among_remote_branches(const char *path)
{
    return strstr(path, "/refs/remotes/");
}

StagedName bare_repository_find_name(int root, const char *path, bool is_directory)
{
    for (Bytes rest = bytes_from_string(path), name; (name = path_next(&rest)).len > 0;) {
        bool is_hooks = bytes_equal_nocase(name, "hooks");
        bool is_file = !is_directory && rest.len == 0 &&
                       (bytes_equal_nocase(name, "config") || bytes_equal_nocase(name, "config.worktree") ||
                        bytes_equal_nocase(name, "commondir"));
        if ((!is_hooks && !is_file) || is_among_remote_branches(path))
            continue;
        AUTO(free) char *head = xasprintf("%.*sHEAD", (int)(name.data - path - 1), path + 1);
        int type = entry_type(root, head);
        if (type != DT_DIR && !error_is_absent(type))
            return (StagedName){.length = (size_t)(name.data + name.len - path),
                                .kind = is_hooks ? STAGED_TREE : STAGED_FILE};
    }
    return (StagedName){};
}

bool bare_repository_is_head(const char *path)
{
    return bytes_has_suffix_nocase(bytes_from_string(path), "/HEAD") && !path_is_in_git_directory(path) &&
           !is_among_remote_branches(path);
}

static bool has_active_hooks(int directory)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    int type = entry_type(directory, "hooks");
    if (type != DT_DIR)
        return type == DT_LNK;
    if (listing_read(directory, "hooks", &listing) < 0)
        return true;
    VEC_EACH(entry, &listing.entries)
        if (!strchr(entry->name, '.')) /* no hook's name has one */
            return true;
    return false;
}

int bare_repository_adopt(int directory, const char *head_path)
{
    AUTO(tree_file_clear) TreeFile config = {};
    AUTO(buffer_clear) Buffer inert = {};
    AUTO(buffer_clear) Buffer unused = {};
    if (has_active_hooks(directory) || entry_type(directory, "commondir") != -ENOENT ||
        entry_type(directory, "config.worktree") != -ENOENT)
        return -EACCES;
    TRY(tree_file_read(directory, "config", MIB, &config));
    if (config.mode == 0 || S_ISDIR(config.mode))
        return 0;
    AUTO(free) char *path = path_join(head_path, "../config");
    ConfigVersions versions = {.path = path,
                               .base = bytes_from_string(""),
                               .copy = buffer_bytes(&config.content),
                               .host = bytes_from_string("")};
    if (!S_ISREG(config.mode) || git_config_promote(&versions, &inert, &unused) < 0 ||
        !bytes_equal(buffer_bytes(&inert), versions.copy))
        return -EACCES;
    return tree_file_replace(directory, "config", &config, (ReplaceOptions){.scratch_directory = directory});
}
