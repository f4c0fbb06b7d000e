#pragma once

#include <cstdint>
#include <type_traits>

#include "format/portability.h"
#include "narrowcast/arithmetic.h"

namespace narrowcast {

enum class Operator : uint8_t {
  kSum = NCAST_SUM,
  kProd = NCAST_PROD,
  kMin = NCAST_MIN,
  kMax = NCAST_MAX,
  kAvg = NCAST_AVG,
  kBitwiseAnd = NCAST_BITWISE_AND,
  kBitwiseOr = NCAST_BITWISE_OR,
  kBitwiseXor = NCAST_BITWISE_XOR,
  kLogicalAnd = NCAST_LOGICAL_AND,
  kLogicalOr = NCAST_LOGICAL_OR,
  kLogicalXor = NCAST_LOGICAL_XOR,
};

HOST_DEVICE constexpr bool is_additive(Operator op) {
  return op == Operator::kSum || op == Operator::kAvg;
}

HOST_DEVICE constexpr bool is_logical(Operator op) { return op >= Operator::kLogicalAnd; }

/// The lesser float: NaN if either is, and -0 below +0.
template <class Float>
HOST_DEVICE Float ordered_min(Float a, Float b) {
  // Equal values differ only as zeros, and a sum of zeros is -0 only if both are.
  const Float tie = a == 0 ? -(-a - b) : a;
  if (a == b) return tie;
  return b < a || b != b ? b : a;
}

template <class Float>
HOST_DEVICE Float ordered_max(Float a, Float b) {
  const Float tie = a == 0 ? a + b : a;
  if (a == b) return tie;
  return b > a || b != b ? b : a;
}

/// One step of a fold. An average adds here; its caller divides.
template <Operator kOp, class T>
HOST_DEVICE T combine(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    // Unsigned, and at least as wide as int, so that overflow wraps.
    using Wrapping = std::conditional_t<(sizeof(T) > 4), uint64_t, uint32_t>;
    if constexpr (is_additive(kOp)) return static_cast<T>(Wrapping(a) + Wrapping(b));
    if constexpr (kOp == Operator::kProd) return static_cast<T>(Wrapping(a) * Wrapping(b));
    if constexpr (kOp == Operator::kMin) return lesser(a, b);
    if constexpr (kOp == Operator::kMax) return greater(a, b);
    if constexpr (kOp == Operator::kBitwiseAnd) return a & b;
    if constexpr (kOp == Operator::kBitwiseOr) return a | b;
    if constexpr (kOp == Operator::kBitwiseXor) return a ^ b;
    if constexpr (kOp == Operator::kLogicalAnd) return (a != 0) & (b != 0);
    if constexpr (kOp == Operator::kLogicalOr) return (a != 0) | (b != 0);
    if constexpr (kOp == Operator::kLogicalXor) return (a != 0) ^ (b != 0);
  } else {
    if constexpr (is_additive(kOp)) return a + b;
    if constexpr (kOp == Operator::kProd) return a * b;
    if constexpr (kOp == Operator::kMin) return ordered_min(a, b);
    if constexpr (kOp == Operator::kMax) return ordered_max(a, b);
  }
}

template <Operator kOp>
using OperatorConstant = std::integral_constant<Operator, kOp>;

/// Calls `body(OperatorConstant<op>{})`, so that a loop inside it holds no switch. `op` must be one
/// that values of type `T` have.
template <class T, class Body>
HOST_DEVICE void with_operator(Operator op, const Body& body) {
  if (is_additive(op)) return body(OperatorConstant<Operator::kSum>{});
  if (op == Operator::kProd) return body(OperatorConstant<Operator::kProd>{});
  if (op == Operator::kMin) return body(OperatorConstant<Operator::kMin>{});
  if (op == Operator::kMax) return body(OperatorConstant<Operator::kMax>{});
  if constexpr (std::is_integral_v<T>) {
    if (op == Operator::kBitwiseAnd) return body(OperatorConstant<Operator::kBitwiseAnd>{});
    if (op == Operator::kBitwiseOr) return body(OperatorConstant<Operator::kBitwiseOr>{});
    if (op == Operator::kBitwiseXor) return body(OperatorConstant<Operator::kBitwiseXor>{});
    if (op == Operator::kLogicalAnd) return body(OperatorConstant<Operator::kLogicalAnd>{});
    if (op == Operator::kLogicalOr) return body(OperatorConstant<Operator::kLogicalOr>{});
    if (op == Operator::kLogicalXor) return body(OperatorConstant<Operator::kLogicalXor>{});
  }
}

template <class T>
HOST_DEVICE T combine(Operator op, T a, T b) {
  with_operator<T>(op, [&](auto constant) { a = combine<constant.value>(a, b); });
  return a;
}

}  // namespace narrowcast
