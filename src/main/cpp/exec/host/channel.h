#pragma once

#include <cstddef>
#include <cstdint>

#include "exec/host/place.h"
#include "exec/signature.h"
#include "net/mesh.h"

namespace narrowcast::collective {

/// Payload that one rank has moved.
struct Traffic {
  net::Counter bytes_sent;
  net::Counter bytes_received;
};

/// The mesh as one call sees it: frames go out with its signature, and must come in with it.
///
/// The methods that start with `try` never wait.
class Channel {
 public:
  Channel(net::Mesh& mesh, Traffic& traffic, const Signature& signature)
      : mesh_(mesh), traffic_(traffic), tag_(signature.tag()) {}

  bool try_send(int peer, const Place& source, int64_t bytes) {
    if (!can_send(peer)) return false;
    mesh_.link(peer)->send(header_for(bytes), Pinned(source).get());
    return true;
  }

  void send(int peer, const Place& source, int64_t bytes) {
    mesh_.wait_until([&] { return try_send(peer, source, bytes); });
  }

  /// Sends what `fill(std::byte*)` writes straight into the link.
  template <class Fill>
  void send_filled(int peer, int64_t bytes, const Fill& fill) {
    mesh_.wait_until([&] { return can_send(peer); });
    fill(mesh_.link(peer)->claim(bytes));
    mesh_.link(peer)->publish(header_for(bytes));
  }

  /// A false return may have filled part of `target`; call again with the same arguments.
  bool try_receive(int peer, const Place& target, int64_t bytes) {
    if (peek(peer, bytes, bytes) == nullptr ||
        !mesh_.link(peer)->copy_payload(Pinned(target).get())) {
      return mesh_.stall(peer, tag_);
    }
    release(peer, bytes);
    return true;
  }

  void receive(int peer, const Place& target, int64_t bytes) {
    mesh_.wait_until([&] { return try_receive(peer, target, bytes); });
  }

  /// Says that a frame of this peer's will soon be borrowed, so that several can be on their way
  /// from other cores at once.
  void expect(int peer) {
    if (net::Link* link = mesh_.link(peer)) link->prefetch();
  }

  /// Returns the next frame where it lies, until `release`. It has from `least` to `bytes` bytes,
  /// and `bytes` becomes how many.
  const std::byte* borrow(int peer, int64_t least, int64_t& bytes) {
    const net::Header* header = nullptr;
    const std::byte* payload = nullptr;
    mesh_.wait_until([&] {
      header = peek(peer, least, bytes);
      if (header != nullptr) payload = mesh_.link(peer)->payload();
      return payload != nullptr || mesh_.stall(peer, tag_);
    });
    bytes = header->bytes;
    return payload;
  }

  void release(int peer, int64_t bytes) {
    mesh_.link(peer)->release();
    traffic_.bytes_received.add(bytes);
  }

 private:
  bool can_send(int peer) {
    net::Link* link = mesh_.link(peer);
    return (link != nullptr && link->can_send()) || mesh_.stall(peer, tag_);
  }

  net::Header header_for(int64_t bytes) {
    traffic_.bytes_sent.add(bytes);
    return {tag_, static_cast<uint32_t>(bytes)};
  }

  const net::Header* peek(int peer, int64_t least, int64_t most) {
    net::Link* link = mesh_.link(peer);
    const net::Header* header = link != nullptr ? link->peek() : nullptr;
    if (header != nullptr && (std::memcmp(&header->tag, &tag_, sizeof tag_) != 0 ||
                              header->bytes < least || header->bytes > most)) {
      throw net::Disagreement(tag_, peer, header->tag);
    }
    return header;
  }

  net::Mesh& mesh_;
  Traffic& traffic_;
  net::Tag tag_;
};

}  // namespace narrowcast::collective
