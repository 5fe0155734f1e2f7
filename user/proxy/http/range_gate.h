/* Sends a ranged GET upstream. If the response is a range of a compressed object, drops it, waits for a scan
 * of the whole object, and sends the request again. */
#pragma once

#include "proxy/http/object_scan.h"
#include "proxy/http/sigv4.h"

typedef struct RangeGate RangeGate;

/* Returns the sink for a request without a body. Releasing it frees *ret_gate. `route` and `signing` must
 * stay valid until then. */
MessageSink range_gate_new(const Route *route, const Signing *signing, MessageSink response,
                           RangeGate **ret_gate);

/* Call it from the response's `head`; it fills in object.request. Returns true if the object holds no
 * secret. Otherwise the response sink gets either `fail` or the head of a new response, and nothing more
 * of this one. */
[[nodiscard]] bool range_gate_admit(RangeGate *gate, ObjectVersion object);
