// A segment is a section with no name. Its creator copies the handle into the other process, and
// then says which number it has there.

#include "os/segment.h"

#include <array>
#include <cerrno>
#include <cstring>

#include "os/socket.h"
#include "os/system_sockets.h"

namespace narrowcast::os {
namespace {

/// Set in a byte that a handle's number follows. The bytes that callers pass are ASCII.
constexpr char kHasHandle = static_cast<char>(0x80);

Descriptor own_section(int number, const char* action) {
  Descriptor section(number, action);
  section.close_with([](int spent) { CloseHandle(handle_of(spent)); });
  return section;
}

}  // namespace

Descriptor create_segment(size_t bytes) {
  return own_section(number_of(CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                                  static_cast<DWORD>(bytes >> 32),
                                                  static_cast<DWORD>(bytes), nullptr)),
                     "creating shared memory");
}

std::shared_ptr<std::byte> map_segment(const Descriptor& segment, size_t bytes) {
  constexpr const char* kAction = "mapping shared memory";
  if (!segment) throw SystemError(kAction, EPROTO);
  void* memory = MapViewOfFile(handle_of(segment.get()), FILE_MAP_WRITE, 0, 0, bytes);
  if (memory == nullptr) throw SystemError(kAction, last_error());
  return {static_cast<std::byte*>(memory), UnmapViewOfFile};
}

bool write_with_file(const Descriptor& socket, char byte, const Descriptor& file, int process) {
  const Handle peer(OpenProcess(PROCESS_DUP_HANDLE, FALSE, process));
  if (!peer && GetLastError() == ERROR_ACCESS_DENIED) {
    const int code = last_error();
    throw SystemError("cannot pass shared memory, which NARROWCAST_TRANSPORT=tcp does without",
                      code);
  }
  HANDLE theirs = nullptr;
  if (!peer || !DuplicateHandle(GetCurrentProcess(), handle_of(file.get()), peer.get(), &theirs, 0,
                                FALSE, DUPLICATE_SAME_ACCESS)) {
    return false;
  }
  if (write_at_once(socket, static_cast<char>(byte | kHasHandle) + bytes_of(number_of(theirs))))
    return true;
  DuplicateHandle(peer.get(), theirs, nullptr, nullptr, 0, FALSE, DUPLICATE_CLOSE_SOURCE);
  return false;
}

std::optional<char> read_with_file(const Descriptor& socket, Descriptor& file) {
  std::array<char, 1 + sizeof(int)> message{};
  const int got = recv(socket.get(), message.data(), message.size(), MSG_PEEK);
  if (got < 0 && last_error() == EAGAIN) return std::nullopt;
  if (got <= 0) throw SystemError("", ECONNRESET);
  const bool has_handle = (message[0] & kHasHandle) != 0;
  const int length = has_handle ? message.size() : 1;
  if (got < length) return std::nullopt;
  recv(socket.get(), message.data(), length, 0);
  if (has_handle) {
    int number = -1;
    std::memcpy(&number, &message[1], sizeof number);
    file = own_section(number, "receiving shared memory");
  }
  return message[0] & ~kHasHandle;
}

}  // namespace narrowcast::os
