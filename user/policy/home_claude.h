/* Separates one project's part of Claude Code's state from that of the other projects. */
#pragma once

#include "base/bytes.h"
#include "policy/base_directories.h"

/* Returns the name that Claude Code gives the absolute `path` below ~/.claude/projects. The caller frees it.
 */
char *home_claude_encode_path(const char *path);

/* Returns the main work tree of the repository, under which Claude Code keeps the memory of every linked work
 * tree. Returns nullptr unless the project is in a linked one. The caller frees the result. */
char *home_claude_find_main_work_tree(const BaseDirectories *directories);

/* If `path` names a .claude.json, removes the other projects' entries from *content, which has no secret. */
void home_claude_filter_state(const BaseDirectories *directories, const char *path, Buffer *content);
