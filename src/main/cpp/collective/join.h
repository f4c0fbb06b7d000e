#pragma once

#include <memory>

#include "collective/settings.h"

namespace narrowcast::collective {

/// A rank's place in a world.
struct Membership {
  std::unique_ptr<transport::Mesh> mesh;
  /// Kept for the communicators that are split from this one.
  transport::Network network;
};

/// Meets the other ranks and connects to each. Returns once all of them have.
Membership join(const Settings& settings, transport::Interruption interruption);

}  // namespace narrowcast::collective
