#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "os/event.h"

namespace narrowcast::net {

/// A total that one thread adds to and any thread may read.
class Counter {
 public:
  void add(int64_t amount) { set(get() + amount); }
  void set(int64_t total) { total_.store(total, std::memory_order_relaxed); }
  int64_t get() const { return total_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> total_{0};
};

/// Says which call a frame belongs to. Links carry it and never look inside.
using Tag = std::array<std::byte, 32>;

struct Header {
  Tag tag;
  uint32_t bytes;
};

/// How many frames, of any size, a link takes while its peer reads none. Schedules rely on this not
/// to deadlock.
inline constexpr int kFramesInFlight = 4;

/// An ordered stream of frames each way between two ranks. No method waits: `Mesh` does.
/// Destroying it tells the peer that this rank has left on purpose.
class Link {
 public:
  enum class Peer : uint8_t {
    kPresent,
    kClosed,
    kLost,
    /// Lost within a record: the peer died, or the record's end was dropped on the way.
    kCutShort,
    /// What came is not what was sent.
    kDamaged,
  };

  virtual ~Link() = default;

  /// Whether one more frame fits. `claim` and `send` require it.
  virtual bool can_send() = 0;

  /// Returns the place for the next frame's payload, which `publish` then sends.
  virtual std::byte* claim(size_t bytes) = 0;
  virtual void publish(const Header& header) = 0;

  /// Sends a frame, and is done with `payload` on return.
  virtual void send(const Header& header, const std::byte* payload) = 0;

  /// A hint that `peek` will follow.
  virtual void prefetch() {}

  /// Returns the next frame's header, or null until it is here. The three below require it, and
  /// take memory for the payload, so check its size first.
  virtual const Header* peek() = 0;

  /// Returns the frame's payload, or null until all of it is here.
  virtual const std::byte* payload() = 0;

  /// Instead of `payload`: moves what is here to `target`, and returns whether that was all.
  virtual bool copy_payload(std::byte* target) = 0;

  /// Ends the use of the frame, and moves on to the next.
  virtual void release() = 0;

  /// Pushes on what is sent but still in this process, and wakes the peer if it sleeps through
  /// what this side has done. Returns whether nothing is left to push.
  virtual bool flush() = 0;

  /// Returns what to sleep on after a look in vain. Look once more before sleeping.
  virtual os::Event prepare_to_sleep() = 0;

  /// Once this is not `kPresent`, a look that starts later finds all that will ever come.
  virtual Peer peer() const = 0;

  Counter frames_sent;
  Counter frames_received;
  // For a link over TCP: the bytes that it has written, up to a record's end, and those that it has
  // read and made sense of. If the peer's first stays ahead of this end's second, some are lost.
  Counter bytes_written;
  Counter bytes_read;
};

}  // namespace narrowcast::net
