#pragma once

#include <poll.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace narrowcast::transport {

/// Says which call a frame belongs to. Links carry it and never look inside.
using Tag = std::array<std::byte, 32>;

struct Header {
  Tag tag;
  uint32_t bytes;
};

/// How many frames a link takes while its peer reads none. Pipelines rely on this not to deadlock.
inline constexpr int kFramesInFlight = 4;

/// An ordered stream of bounded frames each way between two ranks. No method waits: `Mesh` does.
class Link {
 public:
  virtual ~Link() = default;

  /// Whether one more frame fits. `claim` and `send` require it.
  virtual bool can_send() = 0;

  /// Returns the place for the next frame's payload, which `publish` then sends.
  virtual std::byte* claim(size_t bytes) = 0;
  virtual void publish(const Header& header) = 0;

  /// Sends a frame, and is done with `payload` on return.
  virtual void send(const Header& header, const std::byte* payload) {
    std::byte* place = claim(header.bytes);
    if (header.bytes != 0) std::memcpy(place, payload, header.bytes);
    publish(header);
  }

  /// Returns the next frame's header, or null until it is here. The three below require it.
  virtual const Header* peek() = 0;

  /// Returns the frame's payload, or null until all of it is here.
  virtual const std::byte* payload() = 0;

  /// Instead of `payload`: moves what is here to `target`, and returns whether that was all.
  virtual bool copy_payload(std::byte* target) = 0;

  /// Ends the use of the frame, and moves on to the next.
  virtual void release() = 0;

  /// Pushes on what is sent but still in this process, and returns whether nothing is left.
  virtual bool flush() = 0;

  /// Whether the last look for a frame, or for room, was in vain.
  virtual bool is_stalled() const = 0;

  /// Whether the link has failed or ended by itself.
  virtual bool is_broken() const = 0;

  /// Asks the peer to wake this rank. Look at the link once more before sleeping.
  virtual void prepare_to_sleep() = 0;

  /// What a stalled link sleeps on. The descriptor is negative where the peer does the waking.
  virtual pollfd event() const = 0;

  /// Whether the peer sleeps through something that this side has done. True once for each sleep.
  virtual bool must_wake_peer() = 0;
};

}  // namespace narrowcast::transport
