/* Removes the secrets from an environment and from arguments, and makes those that the session gets. */
#pragma once

#include "masking/unlisted_variables.h"

/* Shorter values are too likely to occur by chance. */
constexpr size_t SHORTEST_COPY_IN_ARGUMENT = 16;

/* Call it once the masks are taken. Adds the values of denied variables and the detected secrets to the
 * store. */
int environment_store_denied(Masks *masks, Diagnostics *diagnostics);

/* Calls environment_store_denied(), warns about what the preset withholds, and appends the session's
 * "NAME=value" entries to *into. Overwrites the secrets in masks->environment, so that a child has no copy.
 */
int environment_take(Masks *masks, Diagnostics *diagnostics, Strings *into);

/* Appends `arguments` to *into with sentinels in place of secrets, and overwrites each original that held
 * one. Fails if one holds a denied value. */
int environment_take_arguments(const SecretStore *store, char **arguments, Diagnostics *diagnostics,
                               Strings *into);

/* Makes the environment of a process that joins a running session, whose supervisor published the entries
 * `given`. A masked variable gets the session's sentinel, whatever its value here. An entry without "="
 * unsets. */
int environment_join(Masks *masks, const Strings *given, Diagnostics *diagnostics, Strings *into);
