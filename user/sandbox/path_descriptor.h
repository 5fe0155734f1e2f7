/* Answers an openat2() with O_PATH, which bubblewrap needs.
 *
 * The kernel cannot install such a descriptor for the broker. Nor may it run the call, whose flags are in
 * memory that the caller can change. So the broker resolves the path, and then makes the caller run an
 * openat() with O_PATH in a register, through ptrace. That gives no access, whatever the caller changes. */
#pragma once

#include "sandbox/broker_request.h"

/* `file` is what the request resolves to. Returns CALL_ANSWERED, or -ENOSYS if the caller cannot be traced.
 */
int path_descriptor_send(const Caller *caller, const Request *request, int file);
