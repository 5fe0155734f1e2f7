/* Downloads a whole compressed object and searches it for secrets, since a range of it cannot be decoded.
 * Each destination caches the results, so parallel range requests share one download. */
#pragma once

#include "proxy/destination.h"
#include "proxy/http/deflate_filter.h"
#include "proxy/http/message.h"

typedef struct ObjectScan ObjectScan;

/* One version of an object, as a partial response describes it. */
typedef struct {
    const HttpHeaders *request, *response;
    Coding coding;
    uint64_t length;
    bool keeps_key_ids; /* see Scrubber */
} ObjectVersion;

typedef struct ScanWaiter {
    LIST_ENTRY(ScanWaiter) link;
    ObjectScan *scan; /* NULL unless it is waiting */
    /* Called once, from the event loop. `error` is NULL if the object holds no secret. */
    void (*on_done)(void *owner, const char *error);
    void *owner;
} ScanWaiter;

/* Whether `response` has a strong ETag, or else a Last-Modified. The functions below require that. */
bool object_has_validator(const HttpHeaders *response);

/* Returns the running or finished scan of `object`, or NULL. The result is valid until the next
 * object_scan_start() or turn of the event loop. */
ObjectScan *object_scan_find(const Route *route, const ObjectVersion *object);
/* Sends `request`, a signed GET of the whole object. */
ObjectScan *object_scan_start(const Route *route, const ObjectVersion *object, HttpHeaders *request);

/* If the scan has finished, returns true and sets *ret_error as for ScanWaiter.on_done. */
bool object_scan_get_result(const ObjectScan *scan, const char **ret_error);
/* Registers `waiter` with a running scan. */
void object_scan_add_waiter(ObjectScan *scan, ScanWaiter *waiter);
/* Does nothing if `waiter` is not waiting. */
void object_scan_remove_waiter(ScanWaiter *waiter);
