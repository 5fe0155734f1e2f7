/* The daemon's copy of some Kubernetes objects, which a list-watch process keeps current. */
#pragma once

#include "base/json.h"

/* The owner sets `path`, and zeroes the rest. */
typedef struct {
    char *path;       /* the argument of list_watch_main() */
    cJSON *objects;   /* summaries by UID; nullptr until the first list is complete */
    char *last_error; /* nullptr while the API server answers */
    bool is_running;

    int channel;
    cJSON *incoming; /* the list that is being received */
    Buffer text;     /* the message that is being received */
} ObjectCache;

/* Starts the list-watch process. Returns a descriptor, which is readable when there is a message. */
int object_cache_start(ObjectCache *cache);
/* Applies the waiting messages, and returns their count. After an error, stop the cache and start it again.
 */
int object_cache_receive(ObjectCache *cache);
/* Closes the descriptor, which ends the process. Keeps the objects. */
void object_cache_stop(ObjectCache *cache);
