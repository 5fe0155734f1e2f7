/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Executing a file. An exec passes file_open first, and is normally refused and reported there. */
#include "bpf/lsm/guard.h"

HOOK(bprm_check_security)
{
    return !guard_mode()
               ? 0
               : clamp_verdict(decide_file(pointer_to_address(ARGUMENT(linux_binprm, 0)->file), STAGE_EXEC));
}
