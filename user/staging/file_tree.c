#include "staging/file_tree.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>

#include "os/file.h"

void tree_file_clear(TreeFile *file)
{
    free(file->path);
    buffer_clear(&file->content);
    *file = (TreeFile){};
}

void file_tree_clear(FileTree *tree)
{
    VEC_EACH(file, tree)
        tree_file_clear(file);
    free(tree->items);
    *tree = (FileTree){};
}

char *tree_join_path(const char *root, const char *relative_path)
{
    return xasprintf("%s%s%s", root, *root && *relative_path ? "/" : "", relative_path);
}

int open_parent_directory(int directory, const char *path, const char **ret_name)
{
    const char *slash = strrchr(path, '/');
    *ret_name = slash ? slash + 1 : path;
    AUTO(free) char *parent = bytes_copy((Bytes){path, (size_t)(*ret_name - path)});
    return directory_open(directory, parent);
}

/* `fd` is an O_PATH descriptor, or the error of opening it. */
static int read_descriptor(int fd, size_t size_limit, TreeFile *ret)
{
    *ret = (TreeFile){.content.sensitive = true};
    if (error_is_absent(fd))
        return 0;
    TRY(fd);
    struct stat status;
    TRY(negative_errno(fstat(fd, &status)));
    if (staging_is_mount_point(&status))
        return 0;
    if (S_ISLNK(status.st_mode)) {
        int length = negative_errno(readlinkat(fd, "", buffer_reserve(&ret->content, PATH_MAX), PATH_MAX));
        TRY(length);
        buffer_commit(&ret->content, (size_t)length);
    } else if (!S_ISDIR(status.st_mode)) {
        TRY(file_read_from_fd(fd, size_limit, &ret->content));
    }
    ret->mode = status.st_mode & (S_IFMT | ACCESSPERMS);
    return 0;
}

static int open_entry(int directory, const char *name)
{
    return open_restricted(directory, name, O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
}

int tree_file_read(int directory, const char *name, size_t size_limit, TreeFile *ret)
{
    AUTO(close) int fd = open_entry(directory, name);
    return read_descriptor(fd, size_limit, ret);
}

typedef struct {
    StagingView view; /* if view.open is nullptr, files are opened relative to their directory */
    const char *root;
    size_t total_size, visit_count;
    FileTree *tree;
} TreeReader;

static int open_in_view(const TreeReader *reader, const char *path)
{
    AUTO(free) char *absolute_path = tree_join_path(reader->root, path);
    int fd = reader->view.open(reader->view.context, absolute_path);
    return fd == -EACCES ? -ENOENT : fd;
}

static int read_subtree(TreeReader *reader, int directory, const char *name, const char *path, unsigned depth)
{
    if (depth > TREE_DEPTH_LIMIT)
        return -ELOOP;
    reader->visit_count++;
    if (reader->visit_count > TREE_FILE_LIMIT || reader->total_size > TREE_SIZE_LIMIT)
        return -EFBIG;
    AUTO(close) int fd = reader->view.open ? open_in_view(reader, path) : open_entry(directory, name);
    AUTO(tree_file_clear) TreeFile file = {};
    int r = read_descriptor(fd, TREE_SIZE_LIMIT - reader->total_size, &file);
    if (r == -ENODEV && depth > 0)
        return 0;
    if (r < 0 || file.mode == 0)
        return r;
    reader->total_size += file.content.len;
    file.path = xstrdup(path);
    const TreeFile *added = VEC_PUSH(reader->tree, EXCHANGE(file, (TreeFile){}));
    if (!S_ISDIR(added->mode))
        return 0;

    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(listing_read(fd, ".", &listing));
    VEC_EACH(child, &listing.entries) {
        AUTO(free) char *child_path = tree_join_path(path, child->name);
        TRY(read_subtree(reader, fd, child->name, child_path, depth + 1));
    }
    return 0;
}

static int compare_paths(const void *first, const void *second)
{
    return strcmp(((const TreeFile *)first)->path, ((const TreeFile *)second)->path);
}

static int read_sorted_tree(TreeReader *reader, int directory, const char *name)
{
    TRY(read_subtree(reader, directory, name, "", 0));
    if (reader->tree->len > 0)
        qsort(reader->tree->items, reader->tree->len, sizeof(TreeFile), compare_paths);
    return 0;
}

int file_tree_read(int directory, const char *name, FileTree *ret)
{
    return read_sorted_tree(&(TreeReader){.tree = ret}, directory, name);
}

int file_tree_read_view(StagingView view, const char *path, FileTree *ret)
{
    return read_sorted_tree(&(TreeReader){.view = view, .root = path, .tree = ret}, AT_FDCWD, path);
}

const TreeFile *file_tree_find(const FileTree *tree, const char *path)
{
    static const TreeFile ABSENT = {};
    if (tree->len == 0)
        return &ABSENT;
    const TreeFile *file =
        bsearch(&(TreeFile){.path = (char *)path}, tree->items, tree->len, sizeof(TreeFile), compare_paths);
    return file ? file : &ABSENT;
}

void file_tree_list_paths(const FileTree *first, const FileTree *second, Strings *into)
{
    for (size_t i = 0, j = 0; i < first->len || j < second->len;) {
        int order = i == first->len ? 1 : -1;
        if (i < first->len && j < second->len)
            order = compare_paths(&first->items[i], &second->items[j]);
        strings_append_owned(into, xstrdup(order <= 0 ? first->items[i].path : second->items[j].path));
        i += order <= 0;
        j += order >= 0;
    }
}

bool tree_file_equals(const TreeFile *first, const TreeFile *second)
{
    mode_t compared_bits = S_ISREG(first->mode) ? S_IFMT | ACCESSPERMS : S_IFMT;
    return ((first->mode ^ second->mode) & compared_bits) == 0 &&
           bytes_equal(buffer_bytes(&first->content), buffer_bytes(&second->content));
}

static int create_file(int directory, const char *name, const TreeFile *file, bool is_durable)
{
    if (S_ISDIR(file->mode))
        return negative_errno(mkdirat(directory, name, (file->mode & ACCESSPERMS) | S_IRWXU));
    if (S_ISLNK(file->mode))
        return negative_errno(symlinkat(buffer_bytes(&file->content).data, directory, name));
    AUTO(close)
    int fd = negative_errno(openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    TRY(fd);
    TRY(fd_write_all(fd, buffer_bytes(&file->content)));
    TRY(negative_errno(fchmod(fd, file->mode & ACCESSPERMS)));
    return is_durable ? negative_errno(fsync(fd)) : 0;
}

int tree_file_create(int directory, const char *name, const TreeFile *file)
{
    return create_file(directory, name, file, /* is_durable= */ false);
}

int file_tree_create(int directory, const char *name, const FileTree *tree)
{
    VEC_EACH(file, tree) {
        AUTO(free) char *path = tree_join_path(name, file->path);
        const char *file_name;
        AUTO(close) int parent = open_parent_directory(directory, path, &file_name);
        TRY(parent);
        TRY(tree_file_create(parent, file_name, file));
    }
    return 0;
}

/* Keeps root from taking over a user's file. The caller can lack the privilege, which is no error. */
static void inherit_owner(int directory, const char *name, int new_directory, const char *new_name)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 && fstat(directory, &status) < 0)
        return;
    [[maybe_unused]] int r =
        fchownat(new_directory, new_name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

static int rename_new_file(int scratch, int directory, const char *name, const TreeFile *file,
                           bool is_durable)
{
    AUTO(free) char *temporary = xasprintf("%.200s" STAGING_TEMPORARY_INFIX "%08" PRIx32, name, arc4random());
    int r = create_file(scratch, temporary, file, is_durable);
    if (r >= 0) {
        inherit_owner(directory, name, scratch, temporary);
        r = negative_errno(renameat(scratch, temporary, directory, name));
    }
    if (r < 0)
        unlinkat(scratch, temporary, 0);
    return r;
}

int tree_file_replace(int directory, const char *name, const TreeFile *file, ReplaceOptions options)
{
    int type = entry_type(directory, name);
    if (type == DT_DIR && S_ISDIR(file->mode))
        return 0;
    if (type == DT_DIR || (type >= 0 && (file->mode == 0 || S_ISDIR(file->mode))))
        TRY(negative_errno(unlinkat(directory, name, type == DT_DIR ? AT_REMOVEDIR : 0)));
    if (file->mode == 0)
        return type == -ENOENT || type >= 0 ? 0 : type;
    if (S_ISDIR(file->mode)) {
        TRY(tree_file_create(directory, name, file));
        return 0;
    }
    int r = rename_new_file(options.scratch_directory, directory, name, file, options.is_durable);
    if (r == -EXDEV)
        r = rename_new_file(directory, directory, name, file, options.is_durable);
    return r;
}
