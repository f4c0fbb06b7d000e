#include "os/digest.h"

#include <CommonCrypto/CommonDigest.h>
#include <string.h>

// From CommonHMAC.h, which zig does not carry.
extern "C" void CCHmac(uint32_t algorithm, const void* key, size_t key_bytes, const void* data,
                       size_t bytes, void* mac);

namespace narrowcast::os {

Digest sha256(std::string_view message) {
  Digest digest{};
  CC_SHA256(message.data(), static_cast<CC_LONG>(message.size()), digest.data());
  return digest;
}

Digest hmac_sha256(const Digest& key, std::string_view message) {
  constexpr uint32_t kCCHmacAlgSHA256 = 2;
  Digest digest{};
  CCHmac(kCCHmacAlgSHA256, key.data(), key.size(), message.data(), message.size(), digest.data());
  return digest;
}

bool same_digest(const Digest& a, const Digest& b) {
  return timingsafe_bcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace narrowcast::os
