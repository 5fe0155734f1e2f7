#include "fleet/file_list.h"

#include "os/file.h"
#include "policy/fleet_files.h"

int fleet_files_publish(const Strings *files)
{
    AUTO(strings_clear) Strings names = {};
    VEC_EACH(file, files) {
        /* A rule for pods follows no symbolic link. */
        AUTO(free) char *resolved = path_resolve(*file);
        strings_add_unique(&names, *file);
        if (resolved)
            strings_add_unique(&names, resolved);
    }
    AUTO(buffer_clear) Buffer list = {};
    AUTO(buffer_clear) Buffer published = {};
    VEC_EACH(name, &names)
        buffer_add(&list, (Bytes){.data = *name, .len = strlen(*name) + 1});
    if (file_read(FLEET_FILES_LIST, FLEET_FILES_MAX_BYTES, &published) >= 0 &&
        bytes_equal(buffer_bytes(&published), buffer_bytes(&list)))
        return 0;
    return file_replace(FLEET_FILES_LIST, 0644, buffer_bytes(&list));
}
