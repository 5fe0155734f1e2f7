/* Tests that the attached programs run, by having them deny an open in a temporary cgroup. */
#pragma once

#include "loader/pins.h"

/* The caller holds the pin lock. */
int self_test_run(const Pins *pins, Diagnostics *diagnostics);
