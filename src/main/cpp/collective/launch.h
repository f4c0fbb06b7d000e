#pragma once

#include "collective/settings.h"

namespace narrowcast::collective {

/// Sets the rank, the size and the meeting from Narrowcast's own variables or from those of
/// torchrun, mpirun or srun. Outside any launcher it changes nothing. Throws
/// NCAST_INVALID_ARGUMENT.
void follow_launcher(Settings& settings);

}  // namespace narrowcast::collective
