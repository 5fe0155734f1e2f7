/* The three-way merge of one staged file: git configs and dotenv files by key, other text by line. */
#pragma once

#include "formats/format.h"
#include "staging/file_tree.h"

typedef struct {
    const char *path; /* absolute; it selects the format */
    const TreeFile *base, *copy;
    const TreeFile *other; /* the host's file, or a newer view of it */
    bool is_other_host;    /* the result then has real secrets */
} MergeInput;

/* format_detect() that also knows the configs of submodules and worktrees, and each name of a dotenv file. */
FileFormat merge_detect_format(const char *path);

/* Sets *ret to `other` with the changes from `base` to `copy`, and returns nullptr. For a conflict, returns
 * its description, which has no secret and which the caller frees. */
[[nodiscard]] char *merge_file(const MergeInput *input, TreeFile *ret);
