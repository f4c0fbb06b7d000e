#include "os/identity.h"

#include <sys/random.h>
#include <unistd.h>

#include <cerrno>

#include "os/user.h"

namespace narrowcast::os {

Nonce random_nonce() {
  Nonce nonce{};
  if (getentropy(nonce.data(), nonce.size()) != 0) throw SystemError("getentropy", errno);
  return nonce;
}

std::string user_identity() { return std::to_string(geteuid()); }

}  // namespace narrowcast::os
