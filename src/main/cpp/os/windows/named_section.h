#pragma once

#include <memory>
#include <string>

#include "os/windows/win32.h"

namespace narrowcast::os {

/// A page of shared memory with a name, which only this user can open, and only in this session.
/// It starts out zeroed, and ends with its last holder, however that ends.
class NamedSection {
 public:
  enum class Missing : uint8_t { kCreate, kLeave };

  /// Throws if another user has the name.
  NamedSection(const std::string& name, Missing missing);

  explicit operator bool() const { return view_ != nullptr; }

  /// Whether this object made it.
  bool is_new() const { return is_new_; }

  template <class Content>
  Content& as() const {
    return *static_cast<Content*>(view_.get());
  }

 private:
  Handle section_;
  std::unique_ptr<void, decltype(&UnmapViewOfFile)> view_{nullptr, UnmapViewOfFile};
  bool is_new_ = false;
};

}  // namespace narrowcast::os
