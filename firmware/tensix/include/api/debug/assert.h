// Assertions, which are always on. Silicon checks them only under its Watcher.
#pragma once

#include "waferlab/instructions.h"

#define ASSERT(condition, ...) \
    ((condition) ? void() : ::waferlab::fault(::waferlab::Fault::Assertion))
#define ASSERT_ENABLED 1
