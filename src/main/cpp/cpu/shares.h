#pragma once

#include <cstdint>

#include "cpu/threads.h"

namespace narrowcast::cpu {

/// Cuts elements into one share for each thread, for work in which each share fills a table.
class Shares {
 public:
  /// A share is worth a thread if it has `fewest` elements. None has 2^32.
  Shares(int64_t elements, int64_t fewest, const Execution& execution) : elements_(elements) {
    const int64_t threads = execution.may_use_threads ? thread_count() : 1;
    count_ = greater(lesser(threads, elements / fewest), (elements >> 31) + 1);
  }

  int64_t count() const { return count_; }

  /// Calls `body(share, begin, end)` for each share, in parallel.
  template <class Body>
  void run(const Body& body) const {
    const int64_t size = divide_up(elements_, count_);
    const auto run_share = [&](int64_t share) {
      const FloatEnvironment environment;
      body(share, lesser(elements_, share * size), lesser(elements_, (share + 1) * size));
    };
    if (count_ == 1) return run_share(0);
    run_tasks(count_, run_share);
  }

 private:
  int64_t elements_;
  int64_t count_;
};

}  // namespace narrowcast::cpu
