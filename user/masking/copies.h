/* Makes the copies of configuration files that a session sees in place of the real ones. */
#pragma once

#include "ipc/sandbox_protocol.h"
#include "masking/masks.h"

/* Appends what the session may see of the file to *out. Returns a CopyState, or -errno if the file cannot be
 * read. For COPY_DENIED, `diagnostics` has the cause. */
int copies_read_file(const Masks *masks, const ConfigFile *file, Diagnostics *diagnostics, Buffer *out);

/* Adds an override for each of the policy's config files that needs one, and removes from each masked store
 * the secrets that its mask has not taken. Call it once the store has all its secrets. */
int copies_make(const Masks *masks, Diagnostics *diagnostics, FileOverrides *into);

/* Replies to a SANDBOX_CONFIG_FILE on `channel`. */
void copies_answer(const Masks *masks, int channel, const ReceivedMessage *request, const EventSink *events);

/* Adds the kernel guard's rules for the real files behind copies, and for the siblings of those and of denied
 * files. */
int copies_add_guard_rules(const Policy *policy, PathRuleTree *paths, bool is_sandboxed,
                           Diagnostics *diagnostics);
