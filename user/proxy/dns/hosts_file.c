#include "proxy/dns/hosts_file.h"

#include <netdb.h>
#include <sys/stat.h>

#include "os/file.h"

void hosts_refresh(Hosts *hosts)
{
    struct stat status = {};
    (void)stat(_PATH_HOSTS, &status);
    if (status.st_ctim.tv_sec == hosts->change_time.tv_sec &&
        status.st_ctim.tv_nsec == hosts->change_time.tv_nsec)
        return;
    hosts->change_time = status.st_ctim;
    hosts->entries.len = 0;
    buffer_truncate(&hosts->text, 0);
    (void)file_read(_PATH_HOSTS, 64 * MIB, &hosts->text);
    for (char *rest = hosts->text.data, *line; (line = strsep(&rest, "\n"));) {
        char *save_pointer;
        line[strcspn(line, "#")] = '\0';
        HostsEntry entry;
        const char *first = strtok_r(line, " \t\r", &save_pointer);
        if (first && address_parse(first, &entry.address))
            while ((entry.name = strtok_r(NULL, " \t\r", &save_pointer)))
                VEC_PUSH(&hosts->entries, entry);
    }
}
