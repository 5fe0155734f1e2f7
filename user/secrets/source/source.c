#include "secrets/source/source.h"

#include <fcntl.h>

#include "os/environment_list.h"
#include "os/file.h"
#include "secrets/extractor.h"

static constexpr size_t MAX_FILE_BYTES = 8 * MIB;

static int fetch_variable(const SecretSource *source, Buffer *into)
{
    const char *value = environment_lookup(source->environment, source->name);
    if (!value)
        return -ENOENT;
    buffer_add(into, without_newline(bytes_from_string(value)));
    return 0;
}

SecretSource secret_source_from_variable(char *const *environment, const char *name)
{
    return (SecretSource){.fetch = fetch_variable, .name = name, .environment = environment};
}

static int fetch_file(const SecretSource *source, Buffer *into)
{
    TRY(source->fd);
    /* A confined supervisor cannot reopen a file, so it is sent a readable descriptor. */
    if (fcntl(source->fd, F_GETFL) & O_PATH)
        return file_read_from_fd(source->fd, MAX_FILE_BYTES, into);
    return fd_read_all(source->fd, MAX_FILE_BYTES, into);
}

SecretSource secret_source_from_file(int fd)
{
    return (SecretSource){.fetch = fetch_file, .fd = fd};
}
