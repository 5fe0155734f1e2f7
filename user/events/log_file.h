/* The event log: JSON lines in LOG_DIRECTORY, after a header line with the format's version. It is two files;
 * when the newer is full, it replaces the older. */
#pragma once

#include "events/dispatcher.h"
#include "os/state_directory.h"

/* A batch of events for the log. Its lock also serialises the readers of the ring and the FIFO. */
typedef struct {
    EventDispatcher dispatcher; /* every event enters the log through this */
    int directory;              /* locked */
    Buffer lines;
} LogWriter;

/* Waits for the lock. *ret must not move afterwards. Close it after a failure too. */
int log_writer_open(LogWriter *ret);
/* Appends all of the dispatched events or none, and empties the batch. */
int log_writer_flush(LogWriter *writer);
void log_writer_close(LogWriter *writer);
#define log_writer_close_auto log_writer_close
/* Appends one event. The caller has no open LogWriter. */
int log_event(const Event *event);

typedef struct {
    int fd;      /* the file that is being read, or -1 */
    int changes; /* an inotify descriptor, readable when the log may have grown */
    Buffer partial_line;
} LogReader;

#define LOG_READER_CLOSED ((LogReader){.fd = -1, .changes = -1})

/* Starts at the oldest event, or after the newest. */
int log_reader_open(bool from_start, LogReader *ret);
/* Reports each event up to the end of the log. Returns -EPROTO for a later version of the format. */
int log_reader_read(LogReader *reader, const EventSink *sink);
/* Reads like log_reader_read(), and reports only the events of `session` that pass `filter`. */
void log_relay_session(LogReader *reader, const char *session, EventStage filter, EventSink sink);
/* Passes the new lines to `sink` unparsed, each time as one or more whole lines. */
int log_reader_copy(LogReader *reader, BytesSink sink);
/* Reports each event of reader->fd, which the caller has opened on any file of events. */
int log_read_file(LogReader *reader, const EventSink *sink);
void log_reader_close(LogReader *reader);
#define log_reader_close_auto log_reader_close

/* Reports the event in `line`, if it has one. Returns -EPROTO for the header of a later version. */
int log_parse_line(Bytes line, const EventSink *sink);
