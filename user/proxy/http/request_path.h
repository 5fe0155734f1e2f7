/* The paths that a server, or a reverse proxy in front of it, may take a request's target to mean. */
#pragma once

#include "base/bytes.h"

/* Appends each distinct reading of `target` to *paths. A reading is decoded, starts with "/", and has no
 * query, no dot or empty segment and no trailing slash. Servers differ in whether "%2F" separates segments,
 * whether ".." removes an empty segment, and whether "\" and ";" are delimiters, so a target with any of
 * those has several readings. */
void list_path_readings(Bytes target, Strings *paths);
