/* Puts the policy's masked variables and files into the store, and makes the text that the session sees. */
#pragma once

#include "events/event.h"
#include "policy/file_override.h"
#include "policy/policy.h"
#include "secrets/extractor.h"
#include "secrets/source/source.h"

typedef struct {
    const Policy *policy;
    SecretStore *store;
    char **environment; /* the source of variables, or nullptr for the process's own */
    Strings variables;  /* "NAME=value" of those that are masked */
    VEC(Masked) files;  /* those of one file are adjacent, in the order of their application */
    VEC(const Credential *) denied_rules; /* masks that could not be applied, and count as denies */
    VEC(Credential *) detected_rules;     /* owned; the store's owners of the secrets that no rule lists */
    bool keeps_proxy_variables;           /* the session has no proxy, so it keeps HTTPS_PROXY and the like */
} Masks;

/* Whether `rule` is a mask that has not become a deny. */
bool masks_is_masked(const Masks *masks, const Credential *rule);

/* `earlier` is nullptr, or has the "NAME=sentinel" entries of an earlier supervisor, which are kept. */
int masks_take_variables(Masks *masks, const Strings *earlier, Diagnostics *diagnostics);
/* Appends an override to *into for each masked file that exists. */
int masks_take_files(Masks *masks, Diagnostics *diagnostics, FileOverrides *into);
/* Calls both of those only for their effect on the store and on masks->denied_rules. */
int masks_try(Masks *masks, Diagnostics *diagnostics);
/* Applies all masks of the file whose first rule is `rule`. Returns 1 if the session is to see *shown, and 0
 * if it is to see nothing or `rule` is not the first. */
int masks_take_file(Masks *masks, const Credential *rule, SecretSource source, Diagnostics *diagnostics,
                    Buffer *shown);
/* Frees masks->denied_rules and masks->detected_rules. */
void masks_clear_rules(Masks *masks);
/* Whether the session's tools must trust the session's CA. */
bool masks_need_trust(const Masks *masks);

/* Makes the sentinels of the masked file `path` stand for what `source` has now, or revokes them if it has
 * nothing. Reports a failure to `events`. */
void masks_rotate(const Masks *masks, const char *path, SecretSource source, const EventSink *events);
