/* The allow-list of git settings, policy/inert-git-settings.json. It maps a key, with "*" for a subsection,
 * to the values that it may have: literal words, and types such as <url>. */
#pragma once

#include "staging/document.h"

bool git_setting_is_listed(const Statement *entry);
/* Whether `entry` of the config at `path` is plain, listed, and has an allowed value. */
bool git_setting_is_inert(const Statement *entry, const char *path);

/* Returns the name of the remote that a listed or unlisted `entry` refers to or configures, or nullptr. git
 * takes the name of a remote without a URL for a path, where a session can put a repository with hooks. */
const char *git_setting_get_remote(const Statement *entry);
