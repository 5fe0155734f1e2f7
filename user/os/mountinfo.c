#include "os/mountinfo.h"

#include "base/path.h"
#include "os/file.h"

/* The kernel writes a space, tab, newline or backslash as three octal digits after a backslash. */
const char *mount_unescape(char *field)
{
    char *out = field;
    for (const char *in = field; *in; out++) {
        bool escaped = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(escaped ? (in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0') : *in);
        in += escaped ? 4 : 1;
    }
    *out = '\0';
    return field;
}

int mount_table_read(MountTable *ret)
{
    AUTO(close) int fd = negative_errno(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    return mount_table_read_fd(fd, ret);
}

int mount_table_read_fd(int mountinfo, MountTable *ret)
{
    AUTO(mount_table_clear) MountTable table = {};
    TRY(mountinfo);
    TRY(fd_read_all(mountinfo, 64 * MIB, &table.storage));
    for (char *rest = table.storage.data; rest && *rest;) {
        char *line = strsep(&rest, "\n"), *fields[5];
        ARRAY_EACH(field, fields)
            *field = strsep(&line, " ");
        char *tail = line ? strstr(line, " - ") : NULL;
        if (!tail)
            return -EBADMSG;
        tail += strlen(" - ");
        Mount mount = {.id = strtoull(fields[0], nullptr, 10),
                       .device = fields[2],
                       .root = mount_unescape(fields[3]),
                       .point = mount_unescape(fields[4])};
        mount.type = strsep(&tail, " ");
        strsep(&tail, " "); /* the mount source */
        mount.options = tail ? tail : "";
        VEC_PUSH(&table.mounts, mount);
    }
    *ret = EXCHANGE(table, (MountTable){});
    return 0;
}

const Mount *mount_table_find(const MountTable *table, const char *path)
{
    const Mount *found = NULL;
    VEC_EACH(mount, &table->mounts)
        if (path_strip_prefix(path, mount->point) && (!found || strlen(mount->point) >= strlen(found->point)))
            found = mount;
    return found;
}

void mount_table_clear(MountTable *table)
{
    free(table->mounts.items);
    buffer_clear(&table->storage);
    *table = (MountTable){};
}
