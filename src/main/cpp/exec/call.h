#pragma once

#include "codec/arithmetic.h"
#include "exec/signature.h"

namespace narrowcast::collective {

/// One collective on one rank, checked and planned.
struct Call {
  Request request;
  Arithmetic arithmetic;
  Signature signature;
  int rank;
  int size;
};

}  // namespace narrowcast::collective
