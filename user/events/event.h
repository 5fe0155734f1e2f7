/* An operation that was denied to a session, or a secret that was injected or scrubbed. An event borrows its
 * strings, and never holds a secret. */
#pragma once

#include <time.h>

#include "base/json.h"
#include "base/log.h"

typedef struct {
    const char *action; /* deny, audit, inject, scrub or error */
    const char *kind;   /* read, write, exec, env, net, process, settings or guard */
    const char *target;
    const char *rule;   /* the rule or the cause, in words that a user can act on */
    const char *source; /* the settings file and line, or NULL */
    const char *session;
    const char *time;  /* from event_time(); NULL is now */
    uint32_t pid, uid; /* known when pid is not 0 */
    const char *exe;
    const char *pod, *namespace, *container;
} Event;

typedef struct {
    void (*report)(void *context, const Event *event);
    void *context;
    bool wants_all; /* if false, a producer can skip injections and scrubs */
} EventSink;

static inline void event_report(const EventSink *sink, Event event)
{
    log_debug("event: %s %s %s: %s", event.action, event.kind, event.target, event.rule);
    sink->report(sink->context, &event);
}

#define EVENT_TIME_SIZE 40
/* Formats `time` as RFC 3339, in UTC and with milliseconds. */
void event_time(struct timespec time, char ret[EVENT_TIME_SIZE]);
/* Appends one line of JSON. */
void event_write(const Event *event, Buffer *into);
/* *ret borrows the strings of `object`. Returns false if a required key is missing. */
bool event_read(const cJSON *object, Event *ret);
/* Returns a text such as "blocked example.org:443: not in network.allowedDomains", which the caller frees. */
char *event_describe(const Event *event);
