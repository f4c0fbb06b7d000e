#include "os/identity.h"

namespace narrowcast::os {

std::string to_hex(const Nonce& nonce) {
  std::string hex;
  for (const uint8_t byte : nonce) {
    for (const int digit : {byte >> 4, byte & 15}) hex += "0123456789abcdef"[digit];
  }
  return hex;
}

}  // namespace narrowcast::os
