#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>

#include "collective/signature.h"
#include "transport/mesh.h"

namespace narrowcast::collective {

/// Payload that one rank has moved.
struct Traffic {
  transport::Counter bytes_sent;
  transport::Counter bytes_received;
};

/// Thrown on a frame of another call. The communicator turns it into a message.
struct Disagreement : std::exception {
  Disagreement(const Signature& call, int peer, const Signature& peer_call)
      : call(call), peer(peer), peer_call(peer_call) {}

  Signature call;
  int peer;
  Signature peer_call;
};

/// A place in memory that may be the caller's, and may move while it is not pinned.
struct Place {
  const void* start;
  int64_t offset = 0;
  /// If this has a `pin`, that gives the start.
  const ncast_caller* owner = nullptr;
};

/// Holds a place still. It must not live through a wait, which could deadlock a collector.
class Pinned {
 public:
  explicit Pinned(const Place& place)
      : owner_(place.owner != nullptr && place.owner->pin != nullptr ? place.owner : nullptr),
        start_(owner_ != nullptr ? owner_->pin(owner_->context) : const_cast<void*>(place.start)),
        offset_(place.offset) {
    if (owner_ != nullptr && start_ == nullptr) fail(NCAST_OUT_OF_MEMORY, "cannot pin the array");
  }

  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

  ~Pinned() {
    if (owner_ != nullptr && owner_->unpin != nullptr) owner_->unpin(owner_->context, start_);
  }

  std::byte* get() const { return static_cast<std::byte*>(start_) + offset_; }

 private:
  const ncast_caller* owner_;
  void* start_;
  int64_t offset_;
};

/// The mesh as one call sees it: frames go out with its signature, and must come in with it.
///
/// A frame holds at most `Layout::frame_bytes`. The methods that start with `try` never wait.
class Channel {
 public:
  Channel(transport::Mesh& mesh, Traffic& traffic, const Signature& signature)
      : mesh_(mesh), traffic_(traffic), tag_(signature.tag()) {}

  bool try_send(int peer, const Place& source, int64_t bytes) {
    transport::Link& link = mesh_.link(peer);
    if (!link.can_send()) return false;
    link.send(header_for(bytes), Pinned(source).get());
    return true;
  }

  void send(int peer, const Place& source, int64_t bytes) {
    mesh_.wait_until([&] { return try_send(peer, source, bytes); });
  }

  /// Sends what `fill(std::byte*)` writes straight into the link.
  template <class Fill>
  void send_filled(int peer, int64_t bytes, const Fill& fill) {
    transport::Link& link = mesh_.link(peer);
    mesh_.wait_until([&] { return link.can_send(); });
    fill(link.claim(bytes));
    link.publish(header_for(bytes));
  }

  /// A false return may have filled part of `target`; call again with the same arguments.
  bool try_receive(int peer, const Place& target, int64_t bytes) {
    if (!has_frame(peer, bytes) || !mesh_.link(peer).copy_payload(Pinned(target).get())) {
      return false;
    }
    release(peer, bytes);
    return true;
  }

  void receive(int peer, const Place& target, int64_t bytes) {
    mesh_.wait_until([&] { return try_receive(peer, target, bytes); });
  }

  /// Returns the next frame where it lies. It stays there until `release`.
  const std::byte* borrow(int peer, int64_t bytes) {
    const std::byte* payload = nullptr;
    mesh_.wait_until([&] {
      return has_frame(peer, bytes) && (payload = mesh_.link(peer).payload()) != nullptr;
    });
    return payload;
  }

  void release(int peer, int64_t bytes) {
    mesh_.link(peer).release();
    traffic_.bytes_received.add(bytes);
  }

 private:
  transport::Header header_for(int64_t bytes) {
    traffic_.bytes_sent.add(bytes);
    return {tag_, static_cast<uint32_t>(bytes)};
  }

  bool has_frame(int peer, int64_t bytes) {
    const transport::Header* header = mesh_.link(peer).peek();
    if (header == nullptr) return false;
    if (std::memcmp(&header->tag, &tag_, sizeof tag_) != 0 || header->bytes != bytes) {
      throw Disagreement(bit_cast<Signature>(tag_), peer, bit_cast<Signature>(header->tag));
    }
    return true;
  }

  transport::Mesh& mesh_;
  Traffic& traffic_;
  transport::Tag tag_;
};

}  // namespace narrowcast::collective
