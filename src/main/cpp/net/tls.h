#pragma once

#include <array>
#include <cstdint>

#include "net/proof.h"

struct ssl_st;

namespace narrowcast::net {

/// One end of a TLS 1.3 connection whose only credential is a key that both ends know. An X25519
/// exchange goes with it, so someone who learns the key later cannot read a recording.
class Tls final : public Proof {
 public:
  /// RFC 8446 allows AES-GCM 2^24.5 full records under one key, and OpenSSL does not count them.
  static constexpr uint64_t kBytesPerKey = uint64_t{1} << 37;

  Tls(Role role, const Digest& key, uint64_t bytes_per_key = kBytesPerKey);
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;
  ~Tls() override;

  bool is_established() const override;
  std::array<uint64_t, 2> shared_numbers() const override;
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
