#include "policy/config_files.h"

#include <linux/openat2.h>

#include "base/path.h"
#include "os/file.h"

bool config_files_add(ConfigFiles *files, const char *directory, const char *name, FileFormat format,
                      ConfigKind kind)
{
    AUTO(free) char *path = path_join(directory, name);
    size_t *index = map_get_or_insert(&files->paths, 0, bytes_from_string(path));
    if (*index)
        return false;
    format = format == FORMAT_UNKNOWN ? format_detect(path) : format;
    VEC_PUSH(&files->files, (ConfigFile){.path = TAKE(path), .format = format, .kind = kind});
    *index = files->files.len;
    return true;
}

void config_files_mark_user_config(ConfigFiles *files, size_t first_index)
{
    for (size_t index = first_index; index < files->files.len; index++)
        files->files.items[index].is_user_config = true;
}

const ConfigFile *config_files_find(const ConfigFiles *files, const char *path)
{
    size_t index = map_get(&files->paths, 0, bytes_from_string(path));
    return index ? &files->files.items[index - 1] : nullptr;
}

void config_files_clear(ConfigFiles *files)
{
    VEC_EACH(file, &files->files) {
        free(file->path);
        free(file->real_path);
    }
    free(files->files.items);
    map_clear(&files->paths);
}

int config_file_open(const ConfigFile *file)
{
    if (!file->real_path)
        return -ENOENT;
    AUTO(close) int fd = open_restricted(AT_FDCWD, file->real_path, O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    TRY(fd);
    struct stat status;
    TRY(negative_errno(fstat(fd, &status)));
    AUTO(free) char *path = fd_path(fd);
    return S_ISREG(status.st_mode) ? negative_errno(open(path, O_RDONLY | O_CLOEXEC)) : -ENODEV;
}
