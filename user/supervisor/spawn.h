/* The main function of an attached session's supervisor. */
#pragma once

#include "supervisor/redirect_listener.h"

/* Runs in a forked child of root's, and reports the result of its start-up on `channel`. With `masks`, it
 * takes the masked variables from its own environment. */
[[noreturn]] void supervisor_spawn_main(RedirectListener *listener, const Policy *policy, bool masks,
                                        int channel);
