/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How the verifier is to see a function. */
#pragma once

/* Checked once, apart from its callers. It is weak, or the compiler would rely on what it knows of the body.
 */
#define GLOBAL __attribute__((noinline, weak))
#define INLINE static inline __attribute__((always_inline))
