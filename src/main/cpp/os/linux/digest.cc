#include "os/digest.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "os/linux/openssl.h"

namespace narrowcast::os {

Digest sha256(std::string_view message) {
  openssl::start();
  Digest digest{};
  openssl::require(SHA256(reinterpret_cast<const uint8_t*>(message.data()), message.size(),
                          digest.data()) != nullptr,
                   "hash");
  return digest;
}

Digest hmac_sha256(const Digest& key, std::string_view message) {
  openssl::start();
  Digest digest{};
  openssl::require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                        reinterpret_cast<const uint8_t*>(message.data()), message.size(),
                        digest.data(), nullptr) != nullptr,
                   "hash");
  return digest;
}

bool same_digest(const Digest& a, const Digest& b) {
  return CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace narrowcast::os
