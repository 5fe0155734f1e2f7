/* A git config or a dotenv file as a list of statements, so that one key can be edited and every other byte
 * kept. Unlike formats/, it accounts for every byte, and it tells "key" from "key =". */
#pragma once

#include "base/map.h"
#include "formats/format.h"
#include "staging/statements.h"

static constexpr size_t DOCUMENT_SIZE_LIMIT = 2 * MIB;

/* `format` is FORMAT_GIT_CONFIG or FORMAT_DOTENV. *ret borrows `text`. Returns -EBADMSG for malformed text,
 * and -EFBIG for too much of it. */
int document_parse(FileFormat format, Bytes text, Document *ret);
void document_clear(Document *document);
#define document_clear_auto document_clear

/* Both return a serialization that is only for comparison, and is empty if `key` was absent. */
Bytes document_get_values(const Document *document, const char *key);
Bytes document_get_text(const Document *document, const char *key);
/* Appends the keys for which `get`, one of those two functions, differs. */
void document_list_changes(const Document *before, const Document *after,
                           Bytes (*get)(const Document *, const char *), Strings *into);

/* Replaces the entries of `key` in `target` by those in `source`, whose text `target` then borrows. A section
 * that this leaves empty is removed. */
void document_copy_key(Document *target, const Document *source, const char *key);
void document_write(const Document *document, Buffer *out);
