#pragma once

#include "bootstrap/membership.h"
#include "bootstrap/settings.h"

namespace narrowcast::bootstrap {

/// Meets the other ranks and connects to its neighbours. Returns once all of them have.
Membership join(const Settings& settings, net::Interruption interruption);

}  // namespace narrowcast::bootstrap
