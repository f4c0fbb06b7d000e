#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "os/event.h"

/// Descriptors, and waits on them that always end.
namespace narrowcast::os {

using Clock = std::chrono::steady_clock;

/// The longest that a sleeping rank goes without asking whether its caller wants it back.
inline constexpr std::chrono::milliseconds kNap{40};

/// Thirty years is for ever, and leaves the clock room.
inline constexpr std::chrono::seconds kLongestTimeout{1'000'000'000};

/// "30 s" or "0.25 s".
std::string in_seconds(Clock::duration duration);

/// The text of an `errno` value.
std::string describe_error(int code);

/// How many descriptors this process may hold, unless only memory limits them.
std::optional<int64_t> descriptor_limit();

/// A failed system call. Its code is an `errno` value on every system.
class SystemError : public Error {
 public:
  SystemError(const std::string& action, int code);

  int code() const { return code_; }

  /// The message. If the process ran out of descriptors, `need` follows, and then the cure.
  std::string with_need(const std::string& need) const;

 private:
  int code_;
};

/// Owns a socket, or a segment of shared memory.
class Descriptor {
 public:
  using Close = std::function<void(int number)>;

  Descriptor() = default;

  /// Takes what a system call returned, and throws its error if that is negative.
  Descriptor(int result, const char* action);

  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)), close_(std::move(other.close_)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  /// For one that the system's usual call does not close, or that has more to clean up.
  void close_with(Close close) { close_ = std::move(close); }

 private:
  int number_ = -1;
  Close close_;
};

/// Ends another thread's wait.
class Waker {
 public:
  Waker();

  void wake() const;
  void reset() const;
  Event event() const { return {event_.get(), kReadable, 0}; }

 private:
  Descriptor event_;
  /// The other end of a pipe, where `event_` is one.
  Descriptor writer_;
};

/// When to give up waiting.
struct Deadline {
  Clock::time_point time;
  /// Called between naps, if set. It throws to end the wait.
  std::function<void()> check = nullptr;

  bool has_passed() const { return Clock::now() >= time; }

  /// Sleeps until one of the events, but no longer than `longest`. Returns whether one came.
  bool nap(Event* events, size_t count, Clock::duration longest = kNap) const;

  /// Sleeps until the event, or throws ETIMEDOUT.
  void await(const Descriptor& socket, short event) const;
};

/// A deadline that does not count the time for which the waiting process is suspended. A job that
/// is suspended as a whole has not waited for anybody in that time.
class Timeout {
 public:
  Timeout(Clock::time_point start, Clock::duration length)
      : deadline{start + length}, last_awake_(start) {}

  /// Call it after every nap. Returns whether the process has been away.
  bool skip_absence(Clock::time_point now) {
    constexpr std::chrono::milliseconds kLongestNap{500};
    const Clock::duration away = now - std::exchange(last_awake_, now);
    if (away > kLongestNap) deadline.time += away;
    return away > kLongestNap;
  }

  Deadline deadline;

 private:
  Clock::time_point last_awake_;
};

}  // namespace narrowcast::os
