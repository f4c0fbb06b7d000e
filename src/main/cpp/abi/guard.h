#pragma once

#include "narrowcast/runtime.h"

namespace narrowcast::abi {

/// Keeps the text of the exception in flight for `ncast_last_error`, and returns its status.
ncast_status report_current_exception() noexcept;

/// Runs the body of an ABI function, so that no exception crosses into C.
template <class Body>
ncast_status guard(const Body& body) noexcept {
  try {
    body();
    return NCAST_OK;
  } catch (...) {
    return report_current_exception();
  }
}

}  // namespace narrowcast::abi
