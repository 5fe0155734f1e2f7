#include "proxy/http/range_gate.h"

#include "proxy/http/range.h"
#include "proxy/http/upstream.h"

struct RangeGate {
    const Route *route;
    const Signing *signing;
    MessageSink response;
    MessageSink upstream; /* without ops while the gate waits for a scan */
    HttpHeaders request;
    ScanWaiter waiter;
    bool has_waited, is_throttled;
};

static void send_head(RangeGate *gate)
{
    gate->upstream = upstream_new(gate->route, gate->response);
    gate->upstream.ops->head(gate->upstream.self, &gate->request);
    if (gate->is_throttled)
        gate->upstream.ops->throttle(gate->upstream.self, true);
}

static void on_request_head(void *self, HttpHeaders *head)
{
    RangeGate *gate = self;
    head_copy(head, &gate->request);
    send_head(gate);
}

static void on_request_end(void *self, HttpHeaders *trailers)
{
    const RangeGate *gate = self;
    gate->upstream.ops->end(gate->upstream.self, trailers);
}

static void on_request_throttle(void *self, bool stop)
{
    RangeGate *gate = self;
    gate->is_throttled = stop;
    if (gate->upstream.ops)
        gate->upstream.ops->throttle(gate->upstream.self, stop);
}

static void on_request_release(void *self)
{
    RangeGate *gate = self;
    object_scan_remove_waiter(&gate->waiter);
    message_release(&gate->upstream);
    head_clear(&gate->request);
    free(gate);
}

static void on_scan_done(void *owner, const char *error)
{
    RangeGate *gate = owner;
    if (error) {
        gate->response.ops->fail(gate->response.self, error);
        return;
    }
    send_head(gate);
    on_request_end(gate, &(HttpHeaders){});
}

MessageSink range_gate_new(const Route *route, const Signing *signing, MessageSink response,
                           RangeGate **ret_gate)
{
    static const MessageOps REQUEST = {.head = on_request_head,
                                       .end = on_request_end,
                                       .throttle = on_request_throttle,
                                       .release = on_request_release};
    RangeGate *gate = NEW(RangeGate);
    *gate = (RangeGate){.route = route,
                        .signing = signing,
                        .response = response,
                        .waiter = {.on_done = on_scan_done, .owner = gate}};
    *ret_gate = gate;
    return (MessageSink){.ops = &REQUEST, .self = gate};
}

static ObjectScan *start_scan(const RangeGate *gate, const ObjectVersion *object)
{
    AUTO(head_clear) HttpHeaders request = {};
    head_copy(&gate->request, &request);
    range_request_all(&request);
    if (gate->signing->key)
        sigv4_sign(gate->signing, &request, NULL);
    return object_scan_start(gate->route, object, &request);
}

bool range_gate_admit(RangeGate *gate, ObjectVersion object)
{
    object.request = &gate->request;
    const char *error = NULL;
    ObjectScan *scan = object_scan_find(gate->route, &object);
    if (!object_has_validator(object.response) || object.length == RANGE_UNKNOWN_LENGTH) {
        error =
            "a range of a compressed object cannot be checked for secrets without the object's length, and "
            "a strong ETag or Last-Modified";
    } else if (scan && object_scan_get_result(scan, &error)) {
        if (!error)
            return true;
    } else if (gate->has_waited) {
        error = "the compressed object changed after it was checked for secrets";
    } else {
        gate->has_waited = true;
        object_scan_add_waiter(scan ? scan : start_scan(gate, &object), &gate->waiter);
        message_release(&gate->upstream);
        return false;
    }
    gate->response.ops->fail(gate->response.self, error);
    return false;
}
