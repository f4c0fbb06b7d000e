// Marks the ABI's functions as the ones to export, for the linkers that read no `exports.map`. The
// build includes this ahead of each file of the core.

#pragma once

#pragma GCC visibility push(default)
#include "narrowcast.h"
#pragma GCC visibility pop
