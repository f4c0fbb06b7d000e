#include "os/identity.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "os/descriptor.h"

namespace narrowcast::os {

std::string host_identity() {
  std::string boot;
  std::ifstream file("/proc/sys/kernel/random/boot_id");
  // Going on without it would put this rank on a host of its own.
  if (!file && errno == EMFILE) throw SystemError("reading the host's identity", EMFILE);
  file >> boot;
  std::array<char, 256> name{};
  if (boot.empty()) gethostname(name.data(), name.size() - 1);
  struct stat network = {};
  stat("/proc/thread-self/ns/net", &network);
  return text(boot, name.data(), ' ', network.st_ino, ' ', geteuid());
}

}  // namespace narrowcast::os
