#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "net/records.h"
#include "os/digest.h"

namespace narrowcast::net {

using os::Digest;
using os::sha256;

/// One end of a TCP connection whose ends prove a key to each other, and never send it.
///
/// `open` advances the handshake, and may leave an answer to be sent. A peer with another key looks
/// like a damaged record. `seal` requires `is_established`.
class Proof : public Records {
 public:
  enum class Role : uint8_t { kCaller, kListener };

  /// Whether the other end has proved the key.
  virtual bool is_established() const = 0;

  /// Random numbers that the two ends share, and no other connection does.
  virtual std::array<uint64_t, 2> shared_numbers() const = 0;
};

/// A build links one of two kinds: `tls.cc` where ranks span hosts, and otherwise `challenge.cc`.
/// `route` is the connection's two addresses as this end sees them.
std::unique_ptr<Proof> new_proof(Proof::Role role, const Digest& key, const std::string& route);

}  // namespace narrowcast::net
