/* Adds the match state at each existing file and directory that rules apply to, to a compiled policy. Each
 * is opened once, so that the kernel programs report its identity. */
#pragma once

#include "loader/pins.h"
#include "loader/policy_compiler.h"

/* `suspended_pins` is NULL if the caller holds the pin lock. Otherwise the caller has called
 * pins_suspend(), and the lock is taken only while one file is identified. */
int inode_probe_run(Compiled *compiled, const Pins *suspended_pins, Diagnostics *diagnostics);
