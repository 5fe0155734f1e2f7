/* Keeps the restrictions of a settings file in force while that file is missing or empty.
 *
 * A snapshot is the JSON text {"path", "scope", "settings"}, where "settings" holds only the keys that
 * restrict a session. It contains no secret, so it can be stored in a session record. */
#pragma once

#include "policy/settings/settings.h"

typedef struct {
    Strings texts;         /* one snapshot for each settings file in force, missing ones included */
    Strings missing_paths; /* the files that are represented by their snapshot */
} Snapshots;

/* Appends a snapshot of each file in *settings to `snapshots`. Then inserts into *settings each of
 * options->snapshots whose file is not there, and adds its path to *settings_paths, which owns it. */
int snapshots_update(Snapshots *snapshots, const PolicyOptions *options, Settings *settings,
                     Strings *settings_paths, Diagnostics *diagnostics);
/* Replaces *into with copies of snapshots->texts. */
void snapshots_copy_texts(const Snapshots *snapshots, Strings *into);
void snapshots_clear(Snapshots *snapshots);

/* Whether one of the snapshots in `texts` is of the file at `path`. */
bool snapshots_contain_path(const Strings *texts, const char *path);

/* Returns a message that names the missing files and says how to lift their denies, or NULL if no file
 * is missing. The caller frees it. */
char *snapshots_describe_missing(const Snapshots *snapshots);
