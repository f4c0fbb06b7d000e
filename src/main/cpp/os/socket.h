#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/address.h"
#include "os/descriptor.h"

/// Stream sockets. None of them blocks.
namespace narrowcast::os {

/// A plain struct as it travels.
template <class Plain>
std::string bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Descriptor listen_at(const Address& address);

/// Returns the next waiting connection, or an empty descriptor.
Descriptor accept_from(const Descriptor& listener);

/// A connection to the first of some addresses that answers, while it is being made.
class Connecting {
 public:
  explicit Connecting(std::vector<Address> addresses) : addresses_(std::move(addresses)) {}

  /// Returns the socket once it is connected. Throws the last address's error if that refuses. If
  /// it is silent, they all get another turn.
  Descriptor advance();

  /// What to wait for, but no longer than a nap, before advancing again.
  Event event() const { return {socket_.get(), kWritable, 0}; }

 private:
  bool is_connected();

  std::vector<Address> addresses_;
  size_t tried_ = 0;
  Descriptor socket_;
  Clock::time_point turn_end_;
};

Descriptor connect_to_any(const std::vector<Address>& addresses, const Deadline& deadline);

/// Whether any socket of this process, ours or not, is connected there.
bool is_connected_to(const Address& address);

struct Bytes {
  void* data = nullptr;
  size_t count = 0;

  /// What follows the first `skipped`, if anything.
  Bytes after(size_t skipped) const {
    skipped = std::min(skipped, count);
    return {static_cast<std::byte*>(data) + skipped, count - skipped};
  }

  Bytes up_to(size_t most) const { return {data, std::min(count, most)}; }
};

// These two move what they can at once, of two parts in a row, and return how many bytes that was.
// They return nothing once the connection has ended.
std::optional<size_t> write_some(const Descriptor& socket, Bytes first, Bytes second = {});
std::optional<size_t> read_some(const Descriptor& socket, Bytes first, Bytes second = {});

/// For a few bytes, which an idle socket always has room for. Returns whether all went.
bool write_at_once(const Descriptor& socket, std::string_view bytes);

/// Sends one ASCII byte over a connection to an abstract name, and a segment with it. Only Windows
/// needs to know the `process` at the other end.
bool write_with_file(const Descriptor& socket, char byte, const Descriptor& file, int process = 0);

/// Returns that byte once it is here, and leaves any file in `file`. Throws if the stream ends.
std::optional<char> read_with_file(const Descriptor& socket, Descriptor& file);

}  // namespace narrowcast::os
