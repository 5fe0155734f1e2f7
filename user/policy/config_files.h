/* The files that mix settings with secrets. `run` mounts a redacted copy over each. */
#pragma once

#include "base/map.h"
#include "formats/format.h"

typedef enum : uint8_t {
    CONFIG_SETTINGS,    /* readable; may hold a secret */
    CONFIG_STORE,       /* the preset denies the real file, and the copy is readable */
    CONFIG_MASKED_ONLY, /* a store that stays denied unless a mask names it */
} ConfigKind;

typedef struct {
    char *path;      /* absolute; it can be absent, or lead through links */
    char *real_path; /* without links; NULL if its directory is absent, or an earlier entry has it */
    bool exists;
    FileFormat format;
    ConfigKind kind;
    bool is_overridden;  /* it gets no copy: a rule denies the path, or allowRead allows the real file */
    bool is_user_config; /* no file of the project has named it, so a private home can show it */
} ConfigFile;

typedef struct {
    VEC(ConfigFile) files;
    Map paths;
} ConfigFiles;

/* Adds `name`, relative to `directory`. FORMAT_UNKNOWN means format_detect(). Returns whether it was new. */
bool config_files_add(ConfigFiles *files, const char *directory, const char *name, FileFormat format,
                      ConfigKind kind);
/* Sets is_user_config in the entries from `first_index` on. */
void config_files_mark_user_config(ConfigFiles *files, size_t first_index);
/* Returns the entry whose `path` is exactly `path`, or NULL. */
const ConfigFile *config_files_find(const ConfigFiles *files, const char *path);
void config_files_clear(ConfigFiles *files);

/* Opens the regular file at `real_path` for reading, or returns -errno. It follows no symbolic link, since a
 * session could have created one after the policy was loaded. */
int config_file_open(const ConfigFile *file);
