#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "net/records.h"
#include "os/digest.h"

struct ssl_st;

namespace narrowcast::net {

using os::Digest;
using os::sha256;

/// One end of a TLS 1.3 connection whose only credential is a key that both ends know. An X25519
/// exchange goes with it, so someone who learns the key later cannot read a recording.
///
/// `open` advances the handshake, and may leave an answer to be sent. A peer with another key looks
/// like a damaged record. `seal` requires `is_established`.
class Tls final : public Records {
 public:
  enum class Role : uint8_t { kCaller, kListener };

  /// RFC 8446 allows AES-GCM 2^24.5 full records under one key, and OpenSSL does not count them.
  static constexpr uint64_t kBytesPerKey = uint64_t{1} << 37;

  Tls(Role role, const Digest& key, uint64_t bytes_per_key = kBytesPerKey);
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;
  ~Tls() override;

  /// Whether the other end has proved the key.
  bool is_established() const;

  /// Random numbers that the two ends share, and no other connection does.
  std::array<uint64_t, 2> shared_numbers() const;

  void seal(os::Bytes plain, WireBytes& wire) override;
  std::optional<size_t> open(WireBytes& wire, os::Bytes target) override;
  bool holds_bytes() const override;

 private:
  /// OpenSSL's shared objects, and its callbacks.
  struct Library;

  Digest key_;
  uint64_t bytes_per_key_;
  uint64_t bytes_under_key_ = 0;
  /// Set during a call, for the callbacks.
  WireBytes* wire_ = nullptr;
  bool is_damaged_ = false;
  ssl_st* ssl_;
};

}  // namespace narrowcast::net
