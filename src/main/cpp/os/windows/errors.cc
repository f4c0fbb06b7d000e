#include <array>
#include <cerrno>

#include "os/system_sockets.h"

namespace narrowcast::os {
namespace {

struct Row {
  DWORD native;
  int code;
  /// As on Linux. Microsoft's C runtime has no text for some, and other words for the rest.
  const char* text;
};

/// The errors that the layers above throw or tell apart.
constexpr Row kErrors[] = {
    {WSAEWOULDBLOCK, EAGAIN, "Resource temporarily unavailable"},
    {WSAEADDRINUSE, EADDRINUSE, "Address already in use"},
    {WSAEADDRNOTAVAIL, EADDRNOTAVAIL, "Cannot assign requested address"},
    {WSAECONNREFUSED, ECONNREFUSED, "Connection refused"},
    {WSAECONNRESET, ECONNRESET, "Connection reset by peer"},
    {WSAECONNABORTED, ECONNRESET, ""},
    {WSAETIMEDOUT, ETIMEDOUT, "Connection timed out"},
    {WSAEHOSTUNREACH, EHOSTUNREACH, "No route to host"},
    {WSAENETUNREACH, ENETUNREACH, "Network is unreachable"},
    {WSAENETDOWN, ENETDOWN, "Network is down"},
    {WSAEMFILE, EMFILE, "Too many open files"},
    {WSAENOBUFS, ENOBUFS, "No buffer space available"},
    {ERROR_NOT_ENOUGH_MEMORY, ENOMEM, "Cannot allocate memory"},
    {ERROR_COMMITMENT_LIMIT, ENOMEM, ""},
    {ERROR_NO_SYSTEM_RESOURCES, ENOMEM, ""},
    {ERROR_CRC, EBADMSG, "Bad message"},
    {ERROR_INVALID_DATA, EPROTO, "Protocol error"},
};

}  // namespace

int translate_error(DWORD code) {
  for (const Row& row : kErrors) {
    if (row.native == code) return row.code;
  }
  return -static_cast<int>(code);
}

// Winsock keeps its errors in the same place.
int last_error() { return translate_error(GetLastError()); }

std::string describe_error(int code) {
  for (const Row& row : kErrors) {
    if (row.code == code) return row.text;
  }
  std::array<wchar_t, 512> words{};
  FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, -code, 0, words.data(), words.size(), nullptr);
  const std::string message = to_utf8(words.data());
  return text(message.substr(0, message.find_last_not_of(". ") + 1), " (Windows error ", -code,
              ')');
}

}  // namespace narrowcast::os
