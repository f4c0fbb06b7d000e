#pragma once

#include <openssl/crypto.h>
#include <openssl/err.h>

#include "base/error.h"

namespace narrowcast::os::openssl {

inline void require(bool has_succeeded, const char* action) {
  if (has_succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  fail(NCAST_INTERNAL_ERROR, "OpenSSL cannot ", action, ": ",
       reason != nullptr ? reason : "it gives no reason");
}

/// This copy of OpenSSL is ours alone, so the machine's openssl.cnf is not meant for it. Nor may it
/// clean up at exit, since our threads may still run.
inline void start() {
  require(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr) == 1,
          "start");
}

}  // namespace narrowcast::os::openssl
