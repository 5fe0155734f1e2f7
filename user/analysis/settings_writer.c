/* Merges a proposal into the user's settings file. */

#include "analysis/settings_proposal.h"
#include "base/path.h"
#include "os/file.h"

/* Returns whether anything was new. */
static bool merge_object(cJSON *object, const cJSON *proposal)
{
    bool changed = false;
    JSON_EACH(member, proposal) {
        changed |= !json_get(object, member->string) && !streq(member->string, "sandbox");
        cJSON *target = json_ensure(object, member->string, cJSON_IsArray(member));
        if (!cJSON_IsArray(member))
            changed |= merge_object(target, member);
        else
            JSON_EACH(item, member)
                changed |= list_add_unique(target, item);
    }
    return changed;
}

static int write_backup(const BaseDirectories *directories, Bytes text, Diagnostics *diagnostics)
{
    for (unsigned index = 0;; index++) {
        AUTO(free) char *path = settings_backup_path(directories, index);
        int r = file_create(AT_FDCWD, path, 0600, text);
        if (r == -EEXIST)
            continue;
        if (r < 0)
            unlink(path);
        TRY_OR(diagnostics, r, "cannot write %s", path);
        diagnostics_add_warning(diagnostics, "kept your settings as they were in %s", path);
        return 0;
    }
}

int proposal_save(const BaseDirectories *directories, const cJSON *proposal, Diagnostics *diagnostics)
{
    AUTO(free) char *name = path_join(directories->claude_directory, "settings.json");
    AUTO(free) char *real = realpath(name, NULL); /* keeps a dotfile manager's symbolic link */
    const char *path = real ? real : name;
    AUTO(buffer_clear) Buffer old = {.sensitive = true};
    AUTO(json_clear) JsonDocument document = {};
    struct stat status = {.st_mode = 0600};
    if (real && stat(real, &status) == 0)
        TRY_OR(diagnostics, file_read(real, SETTINGS_MAX_BYTES, &old), "cannot read %s", path);
    TRY(json_parse(path, buffer_bytes(&old), diagnostics, &document));
    json_keep_numbers(&document, buffer_bytes(&old));
    document.root = document.root ? document.root : check_alloc(cJSON_CreateObject());
    if (!merge_object(document.root, proposal)) {
        diagnostics_add_warning(diagnostics, "%s needs no change", name);
        return 0;
    }

    AUTO(free) char *text = json_format(document.root);
    AUTO(close) int directory = directory_make(directories->claude_directory);
    TRY_OR(diagnostics, directory, "cannot make %s", directories->claude_directory);
    if (real)
        TRY(write_backup(directories, buffer_bytes(&old), diagnostics));
    TRY_OR(diagnostics, file_replace(path, status.st_mode & ACCESSPERMS, bytes_from_string(text)),
           "cannot write %s", path);
    diagnostics_add_warning(diagnostics, "wrote %s", name);
    return 0;
}
