#include "os/posix/user_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "os/user.h"

namespace narrowcast::os {
namespace {

/// Never destroyed, since other threads may open communicators during the exit.
std::mutex& folder_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

}  // namespace

std::string user_folder() { return "/tmp/narrowcast-" + user_identity(); }

void require_user_folder() {
  const std::string folder = user_folder();
  struct stat status = {};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      lstat(folder.c_str(), &status) != 0) {
    const int code = errno;
    throw SystemError("cannot make " + folder, code);
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    fail(NCAST_COLLECTIVE_FAILED, folder,
         " is where ranks meet, and must be a folder that only this user can open. Remove it");
  }
}

FolderLock::FolderLock() : among_threads_(folder_mutex()) {
  constexpr const char* kAction = "locking the folder of sockets";
  require_user_folder();
  const std::string path = user_folder() + "/lock";
  file_ = {open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR), kAction};
  struct flock whole = {};
  whole.l_type = F_WRLCK;
  whole.l_whence = SEEK_SET;
  // It is held for microseconds, unless its holder has been suspended.
  const Deadline deadline{Clock::now() + std::chrono::seconds(10)};
  while (fcntl(file_.get(), F_SETLK, &whole) != 0) {
    if (errno != EAGAIN && errno != EACCES) throw SystemError(kAction, errno);
    if (deadline.has_passed()) {
      fail(NCAST_COLLECTIVE_FAILED, "another process keeps ", path,
           " locked. Resume or end a job that is suspended");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace narrowcast::os
