/* Decides which content of git's own files is inert: it cannot make git run a program outside the session.
 * Each check is an allow-list. */
#pragma once

#include "base/bytes.h"

typedef enum : uint8_t {
    GIT_FILE_NONE,
    GIT_FILE_CONFIG, /* see staging/git_settings.h */
    GIT_FILE_DOT_GIT,
    GIT_FILE_COMMONDIR,
    GIT_FILE_GITDIR,
    GIT_FILE_REBASE_TODO,
    GIT_FILE_STRATEGY,
    GIT_FILE_STRATEGY_OPTIONS,
} GitFileKind;

/* By the absolute `path` alone. */
GitFileKind git_file_classify(const char *path);

/* Appends what the host may get of `text`: all of it, or a rebase list without its commands. Returns false if
 * it may get nothing, and for a config. */
bool git_file_extract_inert(GitFileKind kind, Bytes text, Buffer *out);

/* Whether `word` is one of `words`, which are separated by spaces. */
bool word_list_contains(const char *words, Bytes word);
