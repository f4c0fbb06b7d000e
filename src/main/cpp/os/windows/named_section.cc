#include "os/windows/named_section.h"

#include <array>

#include "os/system_sockets.h"
#include "os/user.h"

namespace narrowcast::os {
namespace {

constexpr DWORD kPage = 4096;

/// Returns null with Windows' error set, or a handle with that error saying whether it existed.
HANDLE create(const std::wstring& name) {
  const std::string user = user_identity();
  const std::string only_this_user = text("O:", user, "D:P(A;;GA;;;", user, ")");
  SECURITY_ATTRIBUTES rights{sizeof rights, nullptr, FALSE};
  if (!ConvertStringSecurityDescriptorToSecurityDescriptorA(
          only_this_user.c_str(), SDDL_REVISION_1, &rights.lpSecurityDescriptor, nullptr)) {
    return nullptr;
  }
  HANDLE section =
      CreateFileMappingW(INVALID_HANDLE_VALUE, &rights, PAGE_READWRITE, 0, kPage, name.c_str());
  const DWORD outcome = GetLastError();
  LocalFree(rights.lpSecurityDescriptor);
  SetLastError(outcome);
  return section;
}

/// Anybody can make a section that this user may open, but not one that this user owns.
bool is_own(HANDLE section) {
  alignas(SECURITY_DESCRIPTOR) std::array<std::byte, 256> rights{};
  DWORD size = 0;
  PSID owner = nullptr;
  BOOL is_default = FALSE;
  return GetKernelObjectSecurity(section, OWNER_SECURITY_INFORMATION, rights.data(), rights.size(),
                                 &size) &&
         GetSecurityDescriptorOwner(rights.data(), &owner, &is_default) &&
         spell_user(owner) == user_identity();
}

}  // namespace

NamedSection::NamedSection(const std::string& name, Missing missing) {
  const std::wstring full = L"Local\\" + to_utf16(name);
  section_.reset(missing == Missing::kCreate
                     ? create(full)
                     : OpenFileMappingW(FILE_MAP_WRITE | READ_CONTROL, FALSE, full.c_str()));
  const DWORD outcome = GetLastError();
  if (!section_ && outcome == ERROR_FILE_NOT_FOUND) return;
  if (!section_ && outcome != ERROR_ACCESS_DENIED)
    throw SystemError("opening " + name, translate_error(outcome));
  if (!section_ || !is_own(section_.get()))
    fail(NCAST_COLLECTIVE_FAILED, name, " belongs to another user");
  is_new_ = missing == Missing::kCreate && outcome != ERROR_ALREADY_EXISTS;
  view_.reset(MapViewOfFile(section_.get(), FILE_MAP_WRITE, 0, 0, kPage));
  if (!view_) throw SystemError("mapping shared memory", last_error());
}

}  // namespace narrowcast::os
