#include "events/log_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/inotify.h>

#include "os/file.h"

#define NEWER_FILE "events.jsonl"
#define OLDER_FILE "events.1.jsonl"
#define VERSION_KEY "credguard_events"

static constexpr int LOG_VERSION = 1;
static constexpr size_t MAX_FILE_BYTES = 16 * MIB;
static constexpr size_t MAX_LINE_BYTES = MIB;

static int lock_directory(void)
{
    const char *path = state_get_path(LOG_DIRECTORY);
    (void)mkdir(path, 0700);
    AUTO(close) int directory = negative_errno(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    TRY(directory);
    TRY(negative_errno(TEMP_FAILURE_RETRY(flock(directory, LOCK_EX))));
    return TAKE_FD(directory);
}

static int append_lines(int directory, Bytes lines)
{
    struct stat status;
    if (fstatat(directory, NEWER_FILE, &status, 0) == 0 &&
        (size_t)status.st_size + lines.len > MAX_FILE_BYTES)
        TRY(negative_errno(renameat(directory, NEWER_FILE, directory, OLDER_FILE)));
    AUTO(close)
    int fd = negative_errno(openat(directory, NEWER_FILE, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    TRY(fd);
    TRY(negative_errno(fstat(fd, &status)));

    AUTO(buffer_clear) Buffer prefix = {};
    char last_byte;
    if (status.st_size == 0)
        buffer_format(&prefix, "{\"" VERSION_KEY "\":%d}\n", LOG_VERSION);
    else if (pread(fd, &last_byte, 1, status.st_size - 1) == 1 && last_byte != '\n')
        buffer_add_byte(&prefix, '\n'); /* a writer was killed in the middle of a line */
    int r = fd_write_all(fd, buffer_bytes(&prefix));
    if (r >= 0)
        r = fd_write_all(fd, lines);
    if (r < 0)
        TRY(negative_errno(ftruncate(fd, status.st_size)));
    return r;
}

static void add_line(void *lines, const Event *event)
{
    event_write(event, lines);
}

int log_writer_open(LogWriter *ret)
{
    *ret = (LogWriter){.dispatcher.sinks = {{.report = add_line, .context = &ret->lines, .wants_all = true}}};
    TRY(ret->directory = lock_directory());
    return 0;
}

int log_writer_flush(LogWriter *writer)
{
    int r = writer->lines.len == 0 ? 0 : append_lines(writer->directory, buffer_bytes(&writer->lines));
    buffer_truncate(&writer->lines, 0);
    return r;
}

void log_writer_close(LogWriter *writer)
{
    close_auto(&writer->directory);
    buffer_clear(&writer->lines);
}

int log_event(const Event *event)
{
    AUTO(log_writer_close) LogWriter writer;
    TRY(log_writer_open(&writer));
    event_dispatch(&writer.dispatcher, *event);
    return log_writer_flush(&writer);
}

static int open_log_file(const char *path)
{
    return open(state_get_path(path), O_RDONLY | O_CLOEXEC);
}

int log_reader_open(bool from_start, LogReader *ret)
{
    AUTO(log_reader_close) LogReader reader = LOG_READER_CLOSED;
    AUTO(close) int lock = lock_directory();
    TRY(lock);
    TRY(reader.changes = negative_errno(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)));
    TRY(negative_errno(inotify_add_watch(reader.changes, state_get_path(LOG_DIRECTORY), IN_MODIFY)));
    reader.fd = open_log_file(from_start ? LOG_DIRECTORY "/" OLDER_FILE : LOG_DIRECTORY "/" NEWER_FILE);
    if (!from_start)
        lseek(reader.fd, 0, SEEK_END);
    *ret = EXCHANGE(reader, LOG_READER_CLOSED);
    return 0;
}

int log_parse_line(Bytes line, const EventSink *sink)
{
    AUTO(cJSON_Delete) cJSON *object = cJSON_ParseWithLength(line.data, line.len);
    Event event;
    if (cJSON_GetNumberValue(json_get(object, VERSION_KEY)) > LOG_VERSION)
        return -EPROTO;
    if (event_read(object, &event))
        event_report(sink, event);
    return 0;
}

static int parse_lines(Bytes lines, const void *sink)
{
    while (lines.len > 0)
        TRY(log_parse_line(bytes_split_next(&lines, '\n'), sink));
    return 0;
}

static int copy_lines(Bytes lines, const void *sink)
{
    if (bytes_has_prefix_nocase(lines, "{\"" VERSION_KEY))
        bytes_split_next(&lines, '\n');
    sink_write(*(const BytesSink *)sink, lines);
    return 0;
}

typedef int (*LinesHandler)(Bytes lines, const void *sink);

static int read_file_to_end(LogReader *reader, LinesHandler handle, const void *sink)
{
    constexpr size_t READ_BYTES = 64 * KIB;
    Buffer *text = &reader->partial_line;
    for (int size = reader->fd >= 0; size > 0;) {
        TRY(size = negative_errno(read(reader->fd, buffer_reserve(text, READ_BYTES), READ_BYTES)));
        buffer_commit(text, (size_t)size);
        const char *last_newline = memrchr(text->data, '\n', text->len);
        size_t lines_size = last_newline ? (size_t)(last_newline - text->data) + 1 : 0;
        int r = handle(bytes_truncate(buffer_bytes(text), lines_size), sink);
        buffer_drop_front(text, lines_size);
        TRY(r);
        if (text->len > MAX_LINE_BYTES)
            return -EMSGSIZE;
    }
    return 0;
}

static ino_t get_inode(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static int read_log_to_end(LogReader *reader, LinesHandler handle, const void *sink)
{
    char discarded[4 * KIB];
    while (read(reader->changes, discarded, sizeof(discarded)) > 0)
        continue;
    for (;;) {
        /* Opened first: if it is another file, the one that is being read can no longer grow. */
        AUTO(close) int newer = open_log_file(LOG_DIRECTORY "/" NEWER_FILE);
        int r;
        /* A crash can leave any number of NUL bytes in a file. The events after them are valid. */
        while ((r = read_file_to_end(reader, handle, sink)) == -EMSGSIZE &&
               reader->partial_line.len > MAX_LINE_BYTES)
            buffer_truncate(&reader->partial_line, 0);
        TRY(r);
        if (newer < 0 || get_inode(newer) == get_inode(reader->fd))
            return 0;
        close_auto(&reader->fd);
        reader->fd = TAKE_FD(newer);
        buffer_truncate(&reader->partial_line, 0);
    }
}

int log_reader_read(LogReader *reader, const EventSink *sink)
{
    return read_log_to_end(reader, parse_lines, sink);
}

static bool is_of_session(void *session, Event *event)
{
    return streq(event->session, session);
}

void log_relay_session(LogReader *reader, const char *session, EventStage filter, EventSink sink)
{
    EventDispatcher dispatcher = {.stages = {{.process = is_of_session, .context = (char *)session}, filter},
                                  .sinks = {sink}};
    EventSink input = event_dispatcher_get_input(&dispatcher);
    log_reader_read(reader, &input);
}

int log_read_file(LogReader *reader, const EventSink *sink)
{
    TRY(read_file_to_end(reader, parse_lines, sink));
    return parse_lines(buffer_bytes(&reader->partial_line), sink);
}

int log_reader_copy(LogReader *reader, BytesSink sink)
{
    return read_log_to_end(reader, copy_lines, &sink);
}

void log_reader_close(LogReader *reader)
{
    close_auto(&reader->fd);
    close_auto(&reader->changes);
    buffer_clear(&reader->partial_line);
}
