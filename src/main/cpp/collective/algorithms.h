#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "collective/call.h"

namespace narrowcast::collective {

class Communicator;

/// One way to do one collective.
struct Algorithm {
  std::string name;
  Collective collective;
  bool is_for_gpu;
  /// Whatever this throws aborts the communicator. It is empty for a user's algorithm.
  std::function<void(Call&)> run;
  /// May be empty. Throws, before anything is sent, for a request that `run` cannot serve.
  std::function<void(const Request&, const transport::Layout&)> check = nullptr;
  /// A user's algorithm has this in place of `run`. It is told its communicator, so that a split
  /// can inherit it. The calls that it makes never come back to a user's algorithm.
  std::function<void(Communicator&, const Request&)> users_run = nullptr;
  bool is_inherited = false;
  /// Whether its arithmetic is another library's, so that choosing it counts as naming auto.
  bool implies_auto = false;

  bool is_users() const { return users_run != nullptr; }
};

/// The algorithms of one communicator. The built-in ones come first, in one order on all ranks.
class AlgorithmTable {
 public:
  /// Starts with the host's own.
  AlgorithmTable();

  /// Throws NCAST_INVALID_ARGUMENT if the name is taken for that collective and kind of device,
  /// unless by an inherited algorithm, which is then replaced.
  void add(Algorithm algorithm);

  /// Adds the users' algorithms of another table.
  void inherit_from(const AlgorithmTable& parent);

  /// Returns the index of the algorithm that has this name and fits the request, or -1.
  int find(std::string_view name, const Request& request) const;

  /// Throws NCAST_INVALID_ARGUMENT, with the choices, unless some algorithm has this name.
  void require_known(const std::string& name) const;

  /// Whether it is one of the host's own.
  bool is_built_in(size_t index) const { return index < built_in_count_; }

  size_t size() const { return algorithms_.size(); }
  const Algorithm& operator[](size_t index) const { return algorithms_[index]; }

 private:
  // A deque, so that an algorithm may add others while it runs.
  std::deque<Algorithm> algorithms_;
  size_t built_in_count_ = 0;
};

/// The host's selector. It looks only at what all ranks agree on.
const char* choose_host_algorithm(const Request& request, const transport::Layout& layout);

}  // namespace narrowcast::collective
