#include "os/digest.h"

#include "base/error.h"
#include "os/identity.h"
#include "os/windows/win32.h"

// After windows.h, which it needs.
#include <bcrypt.h>

namespace narrowcast::os {
namespace {

void require(NTSTATUS status) {
  if (BCRYPT_SUCCESS(status)) return;
  fail(NCAST_INTERNAL_ERROR, "Windows' cryptography failed with status 0x", std::hex, status);
}

BCRYPT_ALG_HANDLE open_sha256(ULONG flags) {
  BCRYPT_ALG_HANDLE algorithm = nullptr;
  require(BCryptOpenAlgorithmProvider(&algorithm, BCRYPT_SHA256_ALGORITHM, nullptr, flags));
  return algorithm;
}

Digest hash(BCRYPT_ALG_HANDLE algorithm, const uint8_t* key, size_t key_bytes,
            std::string_view message) {
  Digest digest{};
  require(BCryptHash(algorithm, const_cast<UCHAR*>(key), key_bytes,
                     reinterpret_cast<UCHAR*>(const_cast<char*>(message.data())), message.size(),
                     digest.data(), digest.size()));
  return digest;
}

}  // namespace

Digest sha256(std::string_view message) {
  static const BCRYPT_ALG_HANDLE algorithm = open_sha256(0);
  return hash(algorithm, nullptr, 0, message);
}

Digest hmac_sha256(const Digest& key, std::string_view message) {
  static const BCRYPT_ALG_HANDLE algorithm = open_sha256(BCRYPT_ALG_HANDLE_HMAC_FLAG);
  return hash(algorithm, key.data(), key.size(), message);
}

bool same_digest(const Digest& a, const Digest& b) {
  // Volatile, so that the compiler cannot stop at the first difference.
  volatile uint8_t differences = 0;
  for (size_t i = 0; i < a.size(); ++i) differences = differences | (a[i] ^ b[i]);
  return differences == 0;
}

Nonce random_nonce() {
  Nonce nonce{};
  require(BCryptGenRandom(nullptr, nonce.data(), nonce.size(), BCRYPT_USE_SYSTEM_PREFERRED_RNG));
  return nonce;
}

}  // namespace narrowcast::os
