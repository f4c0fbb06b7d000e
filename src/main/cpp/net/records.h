#pragma once

#include <optional>

#include "net/byte_queue.h"
#include "os/socket.h"

namespace narrowcast::net {

/// The bytes between a socket and its `Records`, as they travel.
struct WireBytes {
  ByteQueue incoming;
  ByteQueue outgoing;
};

/// Cuts a stream into records, so that the reader sees any byte that was changed, dropped or
/// repeated on the way, and sees it before it uses a byte of that record.
class Records {
 public:
  virtual ~Records() = default;

  /// Appends records of all of `plain` to `wire.outgoing`.
  virtual void seal(os::Bytes plain, WireBytes& wire) = 0;

  /// Fills as much of `target` as the whole records in `wire.incoming` allow, and returns how many
  /// bytes that was. Returns nothing if the next record is damaged.
  virtual std::optional<size_t> open(WireBytes& wire, os::Bytes target) = 0;

  /// Whether it has taken bytes from `wire.incoming` that it has yet to hand on.
  virtual bool holds_bytes() const = 0;
};

}  // namespace narrowcast::net
