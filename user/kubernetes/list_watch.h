/* Lists and then watches one kind of Kubernetes object. It runs in a child without capabilities. */
#pragma once

/* The types of its messages (ipc/message.h). An object is a JSON summary, with only what the daemon needs. */
enum {
    LIST_WATCH_LIST_BEGIN = 'B',
    LIST_WATCH_LIST_END = 'E',
    LIST_WATCH_OBJECT = 'O', /* listed, added or modified */
    LIST_WATCH_DELETED = 'D',
    LIST_WATCH_STATUS = 'S',   /* an error message; empty once the API server answers again */
    LIST_WATCH_FRAGMENT = 'F', /* the start of the next message's text, if that exceeds one packet */
};

/* Runs until a send on `channel` fails. `path` includes a query, such as "/api/v1/pods?fieldSelector=...". */
[[noreturn]] void list_watch_main(const char *path, int channel);
