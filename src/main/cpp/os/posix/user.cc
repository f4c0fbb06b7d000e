#include "os/user.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "os/identity.h"
#include "os/posix/user_folder.h"

namespace narrowcast::os {

std::string objection_to_peer(const Descriptor& /*socket*/) { return ""; }

std::string secret_of_user() {
  constexpr const char* kAction = "keeping this user's secret";
  const FolderLock lock;
  const std::string path = user_folder() + "/secret";
  const Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR),
                        kAction);
  Nonce secret{};
  constexpr auto kBytes = static_cast<ssize_t>(sizeof secret);
  if (read(file.get(), secret.data(), kBytes) != kBytes) {
    secret = random_nonce();
    const ssize_t written = pwrite(file.get(), secret.data(), kBytes, 0);
    if (written != kBytes) throw SystemError(kAction, written < 0 ? errno : ENOSPC);
  }
  return to_hex(secret);
}

// Not the host's name, which changes as a laptop moves between networks.
std::string host_identity() { return user_identity(); }

}  // namespace narrowcast::os
