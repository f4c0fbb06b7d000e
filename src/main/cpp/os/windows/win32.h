#pragma once

// In this order: windows.h would bring in the first version of Winsock.
// clang-format off
#include <winsock2.h>
#include <windows.h>
#include <sddl.h>
// clang-format on

#include <memory>
#include <string>

namespace narrowcast::os {

struct CloseWin32Handle {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};

using Handle = std::unique_ptr<void, CloseWin32Handle>;

// A `Descriptor` holds a socket or a handle as an int. Windows keeps both within 32 bits, so that
// 32-bit programs can share them.
inline int number_of(HANDLE handle) { return handle != nullptr ? HandleToLong(handle) : -1; }
inline HANDLE handle_of(int number) { return LongToHandle(number); }

/// The `errno` value for an error of Windows or Winsock, or else its negative.
int translate_error(DWORD code);

/// "S-1-5-21-...", or nothing if that is no SID.
std::string spell_user(PSID user);

std::wstring to_utf16(const std::string& text);
std::string to_utf8(const std::wstring& text);

}  // namespace narrowcast::os
