#include "proxy/http/object_scan.h"

#include <inttypes.h>

#include "proxy/http/upstream.h"
#include "secrets/signing.h"

static constexpr size_t MAX_CACHED_SCANS = 64;
/* A scan outlives its last waiter by this long, so that a client that times out and retries can use it. */
static constexpr uint64_t ABANDON_TIMEOUT_MS = 30000;

static const char HOLDS_SECRET[] = "the compressed object holds a secret, so it can only be downloaded whole";
static const char CHANGED[] = "the compressed object changed while it was checked for secrets";

struct ObjectScan {
    LIST_ENTRY(ObjectScan) link;
    LIST_HEAD(, ScanWaiter) waiters;
    uv_loop_t *loop;
    uint64_t abandon_time;
    char *key, *validator;
    Coding coding;
    uint64_t unreceived_count;
    MessageSink upstream; /* without ops once the scan has finished */
    Scrubber scrubber;
    DeflateFilter *decoder;
    const char *error;
};

static Bytes get_validator(const HttpHeaders *response)
{
    if (!head_find(response, "ETag"))
        return head_value(response, "Last-Modified");
    Bytes etag = head_value(response, "ETag");
    return bytes_has_prefix_nocase(etag, "W/") ? bytes_from_string("") : etag;
}

bool object_has_validator(const HttpHeaders *response)
{
    return get_validator(response).len > 0;
}

/* The key is a digest because the request's target can hold a secret. */
static char *make_cache_key(const Route *route, const ObjectVersion *object)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    buffer_format(&text, "%d %d %d %" PRIu64 " %" PRIu64 " ", route->encrypted, object->keeps_key_ids,
                  object->coding, object->length, store_get_rotation_count(route->destination->store));
    buffer_add(&text, head_text(object->request, object->request->target));
    buffer_add_byte(&text, '\n');
    buffer_add(&text, get_validator(object->response));
    Buffer key = {};
    sha256_hex(buffer_bytes(&text), &key);
    return buffer_take(&key);
}

static void stop_download(ObjectScan *scan)
{
    message_release(&scan->upstream);
    deflate_filter_free(TAKE(scan->decoder));
    scrubber_clear(&scan->scrubber);
}

static void free_scan(ObjectScan *scan)
{
    LIST_REMOVE(scan, link);
    stop_download(scan);
    free(scan->key);
    free(scan->validator);
    free(scan);
}

/* Any other error than HOLDS_SECRET may be transient, and is not cached. */
static void finish_scan(ObjectScan *scan, const char *error)
{
    stop_download(scan);
    for (ScanWaiter *waiter; (waiter = LIST_FIRST(&scan->waiters));) {
        object_scan_remove_waiter(waiter);
        waiter->on_done(waiter->owner, error);
    }
    if (error && error != HOLDS_SECRET)
        free_scan(scan);
    else
        scan->error = error;
}

static void on_head(void *self, HttpHeaders *head)
{
    ObjectScan *scan = self;
    if (head->status < 200)
        return;
    if (head->status != 200 && head->status != 206)
        finish_scan(scan, "it refused the whole compressed object, which has to be checked for secrets");
    else if (!bytes_equal(get_validator(head), bytes_from_string(scan->validator)) ||
             coding_of_field(head, "Content-Encoding") != scan->coding)
        finish_scan(scan, CHANGED);
}

static void scan_bytes(ObjectScan *scan, Bytes bytes, bool is_last)
{
    if (bytes.len > scan->unreceived_count || (is_last && scan->unreceived_count > 0)) {
        finish_scan(scan, CHANGED);
        return;
    }
    scan->unreceived_count -= bytes.len;
    const char *error = deflate_filter_feed(scan->decoder, bytes, is_last, DISCARDING_SINK);
    if (scan->scrubber.found)
        finish_scan(scan, HOLDS_SECRET);
    else if (error || is_last)
        finish_scan(scan, error);
    else if (LIST_EMPTY(&scan->waiters) && uv_now(scan->loop) > scan->abandon_time)
        free_scan(scan);
}

static void on_body(void *self, Bytes bytes)
{
    scan_bytes(self, bytes, false);
}

static void on_end(void *self, HttpHeaders *)
{
    scan_bytes(self, bytes_from_string(""), true);
}

static void on_fail(void *self, const char *)
{
    finish_scan(self, "the download of the whole compressed object, to check it for secrets, failed");
}

/* The request has no body, so there is nothing to throttle. */
static void on_throttle(void *, bool)
{
}

ObjectScan *object_scan_find(const Route *route, const ObjectVersion *object)
{
    AUTO(free) char *key = make_cache_key(route, object);
    for (ObjectScan *scan = LIST_FIRST(&route->destination->object_scans); scan; scan = LIST_NEXT(scan, link))
        if (streq(scan->key, key))
            return scan;
    return NULL;
}

static void evict_old_scans(Destination *destination)
{
    size_t count = 0;
    for (ObjectScan *scan = LIST_FIRST(&destination->object_scans), *next; scan; scan = next) {
        next = LIST_NEXT(scan, link);
        if (++count >= MAX_CACHED_SCANS && LIST_EMPTY(&scan->waiters))
            free_scan(scan);
    }
}

ObjectScan *object_scan_start(const Route *route, const ObjectVersion *object, HttpHeaders *request)
{
    static const MessageOps RESPONSE = {
        .head = on_head, .body = on_body, .end = on_end, .fail = on_fail, .throttle = on_throttle};
    evict_old_scans(route->destination);
    ObjectScan *scan = NEW(ObjectScan);
    *scan = (ObjectScan){
        .loop = route->destination->streams->loop,
        .key = make_cache_key(route, object),
        .validator = bytes_copy(get_validator(object->response)),
        .coding = object->coding,
        .unreceived_count = object->length,
        .scrubber = {.store = route->destination->store, .keeps_key_ids = object->keeps_key_ids},
    };
    scan->decoder = deflate_filter_new(object->coding, &scan->scrubber);
    LIST_INSERT_HEAD(&route->destination->object_scans, scan, link);
    scan->upstream = upstream_new(route, (MessageSink){.ops = &RESPONSE, .self = scan});
    scan->upstream.ops->head(scan->upstream.self, request);
    scan->upstream.ops->end(scan->upstream.self, &(HttpHeaders){});
    return scan;
}

bool object_scan_get_result(const ObjectScan *scan, const char **ret_error)
{
    *ret_error = scan->error;
    return !scan->upstream.ops;
}

void object_scan_add_waiter(ObjectScan *scan, ScanWaiter *waiter)
{
    waiter->scan = scan;
    LIST_INSERT_HEAD(&scan->waiters, waiter, link);
}

void object_scan_remove_waiter(ScanWaiter *waiter)
{
    ObjectScan *scan = TAKE(waiter->scan);
    if (!scan)
        return;
    LIST_REMOVE(waiter, link);
    scan->abandon_time = uv_now(scan->loop) + ABANDON_TIMEOUT_MS;
}
