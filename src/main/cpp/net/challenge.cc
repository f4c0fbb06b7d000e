// The proof for ranks that are all on one machine. Their bytes never leave its kernel, so they need
// no cipher, and the library needs no OpenSSL.
//
// 1. The caller sends a nonce, and the listener answers with one.
// 2. The caller sends an HMAC of its role, both nonces and the route.
// 3. The listener sends its own, but only if that was right: a stranger gets nothing to guess at.
//
// After that, bytes pass as they are. A process that relayed the proofs could read and change them.
// But then the two ends would see different routes, so the proofs fail.

#include <cstring>

#include "net/proof.h"
#include "os/identity.h"

namespace narrowcast::net {
namespace {

class Challenge final : public Proof {
 public:
  Challenge(Role role, const Digest& key, std::string route)
      : role_(role), key_(key), route_(std::move(route)) {}

  bool is_established() const override { return stage_ == Stage::kEstablished; }

  std::array<uint64_t, 2> shared_numbers() const override {
    std::array<uint64_t, 2> numbers{};
    std::memcpy(numbers.data(), sign('n').data(), sizeof numbers);
    return numbers;
  }

  void seal(os::Bytes plain, WireBytes& wire) override {
    if (is_established()) wire.outgoing.push(plain.data, plain.count);
  }

  std::optional<size_t> open(WireBytes& wire, os::Bytes target) override {
    if (stage_ == Stage::kNew) start(wire);
    if (stage_ == Stage::kAwaitsNonce) hear_nonce(wire);
    if (stage_ == Stage::kAwaitsProof) hear_proof(wire);
    if (stage_ == Stage::kFailed) return std::nullopt;
    return is_established() ? wire.incoming.pop_into(target) : 0;
  }

  bool holds_bytes() const override { return false; }

 private:
  enum class Stage : uint8_t { kNew, kAwaitsNonce, kAwaitsProof, kEstablished, kFailed };

  static constexpr char kByCaller = 'c';
  static constexpr char kByListener = 'l';

  bool is_caller() const { return role_ == Role::kCaller; }

  Digest sign(char purpose) const {
    const std::array nonces = is_caller() ? std::array{own_, theirs_} : std::array{theirs_, own_};
    return os::hmac_sha256(key_, purpose + os::bytes_of(nonces) + route_);
  }

  template <class Array>
  static void say(const Array& bytes, WireBytes& wire) {
    wire.outgoing.push(bytes.data(), bytes.size());
  }

  template <class Array>
  static bool hear(Array& bytes, WireBytes& wire) {
    return wire.incoming.size() >= bytes.size() &&
           wire.incoming.pop_into({bytes.data(), bytes.size()}) != 0;
  }

  void start(WireBytes& wire) {
    if (is_caller()) say(own_, wire);
    stage_ = Stage::kAwaitsNonce;
  }

  void hear_nonce(WireBytes& wire) {
    if (!hear(theirs_, wire)) return;
    if (is_caller()) {
      say(sign(kByCaller), wire);
    } else {
      say(own_, wire);
    }
    stage_ = Stage::kAwaitsProof;
  }

  void hear_proof(WireBytes& wire) {
    Digest proof{};
    if (!hear(proof, wire)) return;
    const bool is_right = os::same_digest(proof, sign(is_caller() ? kByListener : kByCaller));
    // Zeros tell a caller with another key from one that was dropped for being slow.
    if (!is_caller()) say(is_right ? sign(kByListener) : Digest{}, wire);
    stage_ = is_right ? Stage::kEstablished : Stage::kFailed;
  }

  Role role_;
  Digest key_;
  std::string route_;
  os::Nonce own_ = os::random_nonce();
  os::Nonce theirs_{};
  Stage stage_ = Stage::kNew;
};

}  // namespace

std::unique_ptr<Proof> new_proof(Proof::Role role, const Digest& key, const std::string& route) {
  return std::make_unique<Challenge>(role, key, route);
}

}  // namespace narrowcast::net
