#include "os/user.h"

#include <array>
#include <atomic>
#include <cstring>

#include "os/identity.h"
#include "os/system_sockets.h"
#include "os/windows/named_section.h"

namespace narrowcast::os {
namespace {

template <class Fact>
void read_own_token(TOKEN_INFORMATION_CLASS kind, Fact& fact) {
  HANDLE opened = nullptr;
  OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &opened);
  const Handle token(opened);
  DWORD size = 0;
  if (!GetTokenInformation(token.get(), kind, &fact, sizeof fact, &size)) {
    throw SystemError("asking for this process's user", last_error());
  }
}

}  // namespace

std::string spell_user(PSID user) {
  char* spelled = nullptr;
  if (!ConvertSidToStringSidA(user, &spelled)) return "";
  const std::unique_ptr<char, decltype(&LocalFree)> owned(spelled, LocalFree);
  return spelled;
}

std::string user_identity() {
  struct {
    TOKEN_USER head;
    std::array<std::byte, SECURITY_MAX_SID_SIZE> sid;
  } user{};
  read_own_token(TokenUser, user);
  return spell_user(user.head.User.Sid);
}

std::string objection_to_peer(const Descriptor& /*socket*/) { return ""; }

std::string secret_of_user() {
  using Halves = std::array<std::atomic<uint64_t>, 2>;
  // Never closed, so that the secret lasts as long as any process that has used it.
  static const auto* const section =
      new NamedSection("narrowcast-secret-" + user_identity(), NamedSection::Missing::kCreate);
  std::string secret;
  for (std::atomic<uint64_t>& half : section->as<Halves>()) {
    uint64_t unset = 0;
    uint64_t fresh = 0;
    std::memcpy(&fresh, random_nonce().data(), sizeof fresh);
    half.compare_exchange_strong(unset, fresh | 1);
    secret += text(half.load(), ' ');
  }
  return secret;
}

// Names are the session's own, and only an elevated process may hand a segment to one that is.
std::string host_identity() {
  DWORD session = 0;
  TOKEN_ELEVATION elevation{};
  read_own_token(TokenSessionId, session);
  read_own_token(TokenElevation, elevation);
  return text(user_identity(), ' ', session, ' ', elevation.TokenIsElevated);
}

}  // namespace narrowcast::os
