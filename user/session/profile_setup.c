#include "session/profile_setup.h"

#include "base/path.h"
#include "os/file.h"

void profile_setup_create_files(const ProfileRequirements *requirements)
{
    VEC_EACH(file, &requirements->files) {
        AUTO(free) char *path = path_join(file->path, file->content ? ".." : ".");
        AUTO(close) int directory = directory_make(path);
        if (file->content)
            (void)file_create(directory, basename(file->path), 0600, bytes_from_string(file->content));
    }
}
