/* An in-memory snapshot of a file or a directory tree, so that what is compared, shown and written is the
 * same bytes whatever a session does meanwhile. No function follows a link or opens a special file. */
#pragma once

#include "base/bytes.h"
#include "staging/host_files.h"

static constexpr size_t TREE_SIZE_LIMIT = 128 * MIB;
static constexpr size_t TREE_FILE_LIMIT = 10000;
static constexpr unsigned TREE_DEPTH_LIMIT = 32;

typedef struct {
    char *path;     /* relative to the tree's root, which has "" */
    mode_t mode;    /* S_IFREG, S_IFLNK or S_IFDIR with the permission bits; 0 if the file is absent */
    Buffer content; /* a link's target; empty for a directory */
} TreeFile;

/* Sorted by path, so a directory precedes its files. */
typedef VEC(TreeFile) FileTree;

void tree_file_clear(TreeFile *file);
#define tree_file_clear_auto tree_file_clear
void file_tree_clear(FileTree *tree);
#define file_tree_clear_auto file_tree_clear

/* Reads `name` without its children. A mount point (see staging_is_mount_point()) or a missing file gets mode
 * 0. Returns -ENODEV for a special file, and -EFBIG above `size_limit`. */
int tree_file_read(int directory, const char *name, size_t size_limit, TreeFile *ret);
/* Both skip special files. They return -EFBIG above the limits on size and count, and -ELOOP above that on
 * depth. The tree of an absent root is empty. */
int file_tree_read(int directory, const char *name, FileTree *ret);
int file_tree_read_view(StagingView view, const char *path, FileTree *ret);

/* Returns a file with mode 0 if `tree` has no `path`. */
const TreeFile *file_tree_find(const FileTree *tree, const char *path);
/* Appends the sorted union of the paths of both trees. */
void file_tree_list_paths(const FileTree *first, const FileTree *second, Strings *into);
/* Compares type and content, and the permissions of regular files. */
bool tree_file_equals(const TreeFile *first, const TreeFile *second);

/* Creates the absent `name`. A directory is created empty, and with all permissions for its owner. */
int tree_file_create(int directory, const char *name, const TreeFile *file);
int file_tree_create(int directory, const char *name, const FileTree *tree);

/* Opens the parent of `path`, which is absolute or relative to `directory`, and points *ret_name at the last
 * component of `path`. Returns an O_PATH descriptor. */
int open_parent_directory(int directory, const char *path, const char **ret_name);
/* Returns `root`, or "`root`/`relative_path`" if that is not empty. The caller frees the result. */
char *tree_join_path(const char *root, const char *relative_path);

typedef struct {
    int scratch_directory; /* for temporary files; no session can reach it */
    bool is_durable;       /* calls fsync() */
} ReplaceOptions;

/* Makes `name` equal to `file`: by one rename() of a new inode, unless a directory is involved. Mode 0
 * removes it. Returns -ENOTEMPTY if it would have to remove a directory that has files. */
int tree_file_replace(int directory, const char *name, const TreeFile *file, ReplaceOptions options);
