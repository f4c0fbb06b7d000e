#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace narrowcast::net {

/// The failure of a communicator, with the ranks that it is known to have lost.
class Failure : public Error {
 public:
  Failure(const std::string& message, std::vector<int> ranks)
      : Error(NCAST_COLLECTIVE_FAILED, message), ranks_(std::move(ranks)) {}

  std::vector<int> take_ranks() noexcept { return std::move(ranks_); }

 private:
  std::vector<int> ranks_;
};

}  // namespace narrowcast::net
