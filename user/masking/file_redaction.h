/* Removes the secrets from the text of a configuration file. It opens no file, so the confined supervisor can
 * call it. */
#pragma once

#include "masking/masks.h"
#include "secrets/field_scan.h"

/* Appends what the session may see of `text`, the content of `file`. A copy of a masked secret becomes its
 * sentinel. In a .env file every other secret becomes a sentinel that is never swapped. Returns -EBADMSG,
 * with a message, if the text cannot be parsed; the file must then be denied. */
int redact_content(const Masks *masks, const ConfigFile *file, Bytes text, Diagnostics *diagnostics,
                   Buffer *out);

/* Whether `text` holds a secret, or must be denied because it cannot be parsed. */
bool redact_finds_secret(const ScanOptions *options, Bytes text);

/* What counts as a secret in `file`. The result refers to `masks`. */
ScanOptions redact_get_scan_options(const Masks *masks, const ConfigFile *file);
