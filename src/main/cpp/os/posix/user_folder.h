#pragma once

#include <mutex>
#include <string>

#include "os/descriptor.h"

namespace narrowcast::os {

/// Where this user's sockets are. It does not follow TMPDIR, which may differ between the ranks,
/// and which on macOS would take half of the 104 bytes that a socket's path may have.
std::string user_folder();

/// Makes that folder if it is missing. Throws unless it is this user's alone.
void require_user_folder();

/// Does that, and keeps other threads and processes from changing the folder while it lives.
class FolderLock {
 public:
  FolderLock();

 private:
  /// A file's lock belongs to the whole process, so threads need one of their own.
  std::lock_guard<std::mutex> among_threads_;
  Descriptor file_;
};

}  // namespace narrowcast::os
