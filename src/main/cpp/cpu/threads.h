#pragma once

#include <cstdint>
#include <functional>

#include "backend/backend.h"
#include "cpu/float_environment.h"

namespace narrowcast::cpu {

/// How many threads share a large call, the caller included: NARROWCAST_THREADS, or the cores
/// that the process's affinity and its cgroup's quota allow.
int thread_count();

/// Runs `task(0)` to `task(count - 1)` on the caller and on any idle workers. Tasks must not throw.
void run_tasks(int64_t count, const std::function<void(int64_t)>& task);

/// The memory traffic of one task: tens of microseconds, well above the cost of waking a thread.
constexpr int64_t kBytesPerTask = 1 << 20;

/// Calls `body(begin, end)` over [0, `count`) with IEEE arithmetic on, in parallel if it is large.
///
/// Each unit of the count moves `unit_bytes`. Ranges begin at multiples of `alignment`.
template <class Body>
void for_each_range(int64_t count, int64_t unit_bytes, int64_t alignment,
                    const Execution& execution, const Body& body) {
  const auto run = [&](int64_t begin, int64_t end) {
    const FloatEnvironment environment;
    body(begin, end);
  };
  const bool is_large = Int128{count} * unit_bytes >= Int128{2} * kBytesPerTask;
  if (!is_large || !execution.may_use_threads || thread_count() == 1) return run(0, count);
  const int64_t step = divide_up(divide_up(kBytesPerTask, unit_bytes), alignment) * alignment;
  run_tasks(divide_up(count, step),
            [&](int64_t task) { run(task * step, lesser(count, (task + 1) * step)); });
}

}  // namespace narrowcast::cpu
