#pragma once

#include <cstddef>
#include <cstdint>

#include "schedule/schedule.h"

namespace narrowcast::collective {

/// The values of a range, in one form, where they lie.
struct Frame {
  const std::byte* data;
  int64_t bytes;
  Form form;
  /// The rank that made it.
  int sender = 0;
};

/// A partial result's size depends on its values. Every other form's follows from its count.
constexpr bool is_partial(Form form) {
  return form == Form::kPartial || form == Form::kCodesPartial;
}

/// A step's sources.
struct Frames {
  const Frame* first;
  int count;

  const Frame* begin() const { return first; }
  const Frame* end() const { return first + count; }
};

}  // namespace narrowcast::collective
