#pragma once

#include <poll.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "transport/address.h"

/// Non-blocking sockets, and waits on them that always end.
namespace narrowcast::transport {

using Clock = std::chrono::steady_clock;

/// The longest that a sleeping rank goes without asking whether its caller wants it back.
inline constexpr std::chrono::milliseconds kNap{40};

/// Thirty years is for ever, and leaves the clock room.
inline constexpr std::chrono::seconds kLongestTimeout{1'000'000'000};

/// "30 s" or "0.25 s".
std::string in_seconds(Clock::duration duration);

/// A failed system call.
class SystemError : public Error {
 public:
  SystemError(const std::string& action, int code);

  int code() const { return code_; }

 private:
  int code_;
};

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;

  /// Takes what a system call returned, and throws its error if that is negative.
  Descriptor(int result, const char* action);

  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// Ends another thread's `poll`.
class Alarm {
 public:
  Alarm();

  void ring() const;
  void silence() const;
  pollfd event() const { return {event_.get(), POLLIN, 0}; }

 private:
  Descriptor event_;
};

/// When to give up waiting.
struct Patience {
  Clock::time_point deadline;
  /// Called between naps, if set. It throws to end the wait.
  std::function<void()> check = nullptr;

  bool is_spent() const { return Clock::now() >= deadline; }

  /// Sleeps until one of the events, but no longer than `longest`. Returns whether one came.
  bool nap(pollfd* events, size_t count, Clock::duration longest = kNap) const;

  /// Sleeps until the event, or throws ETIMEDOUT.
  void await(const Descriptor& socket, short event) const;
};

/// A plain struct as it travels.
template <class Plain>
std::string bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Descriptor listen_at(const Address& address);

/// Returns the next waiting connection, or an empty descriptor.
Descriptor accept_from(const Descriptor& listener);

Descriptor connect_to(const Address& address, const Patience& patience);

/// Connects to the first of the addresses that answers.
Descriptor connect_to_any(const std::vector<Address>& addresses, const Patience& patience);

void write_all(const Descriptor& socket, const void* data, size_t bytes, const Patience& patience);

/// Throws ECONNRESET if the stream ends first.
void read_all(const Descriptor& socket, void* data, size_t bytes, const Patience& patience);

/// Passes an open file over a Unix socket.
void write_descriptor(const Descriptor& socket, const Descriptor& file, const Patience& patience);
Descriptor read_descriptor(const Descriptor& socket, const Patience& patience);

/// Whether the last call on a non-blocking socket failed only because it would have had to wait.
bool would_block();

}  // namespace narrowcast::transport
