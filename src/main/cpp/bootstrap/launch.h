#pragma once

#include "bootstrap/settings.h"

namespace narrowcast::bootstrap {

/// Sets the rank, the size and the meeting as the innermost launcher has them. Outside any launcher
/// that is a world of one. Throws NCAST_INVALID_ARGUMENT.
void follow_launcher(Settings& settings);

}  // namespace narrowcast::bootstrap
