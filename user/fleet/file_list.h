/* Writes the list that policy/fleet_files.h describes. */
#pragma once

#include "base/alloc.h"

/* Replaces the list with the absolute `files` and their resolved paths. Does not write an unchanged list. */
int fleet_files_publish(const Strings *files);
