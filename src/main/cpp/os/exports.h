// Marks the ABI's functions as the ones to export, for the linkers that read no `exports.map`. The
// build includes this ahead of each file of the core.

#pragma once

#if defined(_WIN32)
#include <stdint.h>
#pragma clang attribute push(__attribute__((dllexport)), apply_to = function)
#include "narrowcast.h"
#pragma clang attribute pop
#else
#pragma GCC visibility push(default)
#include "narrowcast.h"
#pragma GCC visibility pop
#endif
