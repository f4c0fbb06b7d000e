#include "base/system.h"

#include <fcntl.h>
#include <io.h>

#include "os/system_sockets.h"

namespace narrowcast::os {
namespace {

/// Our threads may still run when the library's last user lets go of it, so it stays loaded.
[[maybe_unused]] const bool is_pinned = [] {
  HMODULE self = nullptr;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                            reinterpret_cast<LPCWSTR>(&process_id), &self) != 0;
}();

}  // namespace

std::wstring to_utf16(const std::string& text) {
  std::wstring wide(text.size(), 0);
  const int length = static_cast<int>(text.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), length, wide.data(), length));
  return wide;
}

std::string to_utf8(const std::wstring& text) {
  const int length = static_cast<int>(text.size());
  std::string narrow(3 * text.size(), 0);
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), length, narrow.data(), 3 * length,
                                    nullptr, nullptr));
  return narrow;
}

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

std::optional<std::string> read_variable(const char* name) {
  const wchar_t* value = _wgetenv(to_utf16(name).c_str());
  if (value == nullptr) return std::nullopt;
  return to_utf8(value);
}

// MinGW's own is float80.
int long_double_digits() { return 53; }

std::tm utc_of(std::time_t time) {
  std::tm utc{};
  gmtime_s(&utc, &time);
  return utc;
}

int open_to_append(const std::string& path, std::string& reason) {
  // The C runtime would seek and then write, and another process could come in between.
  HANDLE file = CreateFileW(to_utf16(path).c_str(), FILE_APPEND_DATA,
                            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file != INVALID_HANDLE_VALUE)
    return _open_osfhandle(reinterpret_cast<intptr_t>(file), _O_NOINHERIT);
  reason = describe_error(last_error());
  return -1;
}

void write_whole(int file, std::string_view bytes) {
  _write(file, bytes.data(), static_cast<unsigned>(bytes.size()));
}

}  // namespace narrowcast::os
