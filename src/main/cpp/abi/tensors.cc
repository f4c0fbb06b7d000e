#include <initializer_list>
#include <vector>

#include "abi/arguments.h"
#include "abi/guard.h"
#include "abi/scaled_arguments.h"
#include "backend/tensor_backend.h"
#include "cpu/float_environment.h"
#include "cuda/runtime.h"

using namespace narrowcast;
using namespace narrowcast::abi;

namespace {

TensorBackend& tensors_on(int device) { return backend_for(device).tensors(); }

Buffer read_int64(const ncast_buffer* buffer, const char* role) {
  const Buffer read = read_buffer(buffer, role);
  if (read.format->id != NCAST_INT64) {
    fail(NCAST_INVALID_ARGUMENT, role, " must be int64, not ", name_of(*read.format));
  }
  return read;
}

/// Reads an argument that is 0 or 1. `choices` says what they mean.
bool read_choice(int32_t value, const char* choices) {
  if (value != 0 && value != 1) fail(NCAST_INVALID_ARGUMENT, choices, ", not ", value);
  return value == 1;
}

KeyOrder read_order(const Buffer& keys, int32_t order) {
  require_plain_real(*keys.format, "a sort");
  return {*keys.format, read_choice(order, "the order is NCAST_ASCENDING or NCAST_DESCENDING")};
}

void require_apart(const Buffer& input, const Buffer& output) {
  require_same_device(input, output);
  require_disjoint(input, output);
}

bool has_value_for_nothing(const FoldPlan& plan) {
  return plan.op == Operator::kSum || plan.op == Operator::kProd;
}

[[noreturn]] void refuse_nothing(const FoldPlan& plan, const std::string& what) {
  fail(NCAST_INVALID_ARGUMENT, what, " is empty, so it has no ", name_of(plan.op));
}

Segments read_rows(const FoldPlan& plan, const Buffer& input, int64_t rows) {
  if (rows == 0 ? input.count != 0 : input.count % rows != 0) {
    fail(NCAST_INVALID_ARGUMENT, "the input's ", input.count, " elements do not make ", rows,
         " equal rows, one for each element of the output");
  }
  if (rows != 0 && input.count == 0 && !has_value_for_nothing(plan))
    refuse_nothing(plan, "the input");
  return {nullptr, rows, rows == 0 ? 0 : input.count / rows, input.count};
}

Segments read_offsets(const FoldPlan& plan, const Buffer& input, const Buffer& offsets,
                      int64_t count, ncast_stream stream) {
  if (offsets.count != count + 1) {
    fail(NCAST_INVALID_ARGUMENT, "an output of ", count, " elements needs ", count + 1,
         " offsets, but there are ", offsets.count);
  }
  std::vector<int64_t> copy(offsets.device == NCAST_CPU ? 0 : offsets.count);
  if (!copy.empty()) cuda::copy(offsets.device, offsets.data, copy.data(), offsets.bytes(), stream);
  const void* on_host = copy.empty() ? offsets.data : copy.data();
  Segments segments{offsets.data, count, 0, 0};
  for (int64_t i = 0; i <= count; ++i) {
    const auto offset = load<int64_t>(on_host, i);
    if (offset < 0 || offset > input.count) {
      fail(NCAST_INVALID_ARGUMENT, "offset ", i, " is ", offset, ", outside the input's ",
           input.count, " elements");
    }
    if (offset < segments.last_end) {
      fail(NCAST_INVALID_ARGUMENT, "the offsets are out of order: offset ", i - 1, " is ",
           segments.last_end, " and offset ", i, " is ", offset);
    }
    if (i != 0) {
      if (offset == segments.last_end && !has_value_for_nothing(plan)) {
        refuse_nothing(plan, text("segment ", i - 1));
      }
      segments.longest = greater(segments.longest, offset - segments.last_end);
    }
    segments.last_end = offset;
  }
  return segments;
}

void fold(const FoldPlan& plan, const Buffer& input, const Buffer& right,
          const ncast_buffer* offsets, const Buffer& output, int64_t first_index,
          ncast_stream stream) {
  const bool is_fetched = input.device != NCAST_CPU && output.device == NCAST_CPU;
  if (!is_fetched) {
    require_apart(input, output);
    require_apart(right, output);
  }
  Segments segments{};
  if (offsets == nullptr) {
    segments = read_rows(plan, input, output.count);
  } else {
    const Buffer bounds = read_int64(offsets, "the offsets");
    if (is_fetched) {
      require_same_device(input, bounds);
    } else {
      require_apart(bounds, output);
    }
    segments = read_offsets(plan, input, bounds, output.count, stream);
  }
  if (output.count == 0) return;
  const auto write = [&](void* to) {
    tensors_on(input.device)
        .fold({plan, input.data, right.data, to, segments, first_index}, {stream});
  };
  if (!is_fetched) return write(output.data);
  cuda::fetch_result(input.device, write, output.data, output.bytes(), stream);
}

}  // namespace

ncast_status ncast_fold(const ncast_buffer* input, const ncast_buffer* offsets,
                        const ncast_buffer* output, const ncast_reduce_options* options,
                        ncast_stream stream) {
  return guard([&] {
    const Buffer from = read_buffer(input, "the input");
    const Buffer to = read_buffer(output, "the output");
    const ReduceRequest request = read_local_reduction(options);
    fold(plan_fold(*from.format, *to.format, request, from.device), from, from, offsets, to,
         request.cast.first_index, stream);
  });
}

ncast_status ncast_locate(const ncast_buffer* input, const ncast_buffer* offsets,
                          const ncast_buffer* indices, int32_t op, ncast_stream stream) {
  return guard([&] {
    const Buffer from = read_buffer(input, "the input");
    if (op != NCAST_MIN && op != NCAST_MAX) {
      fail(NCAST_INVALID_ARGUMENT, "the operator is NCAST_MIN or NCAST_MAX, not ", op);
    }
    fold(plan_location(*from.format, static_cast<Operator>(op)), from, from, offsets,
         read_int64(indices, "the indices"), 0, stream);
  });
}

ncast_status ncast_dot(const ncast_buffer* left, const ncast_buffer* right,
                       const ncast_buffer* output, ncast_stream stream) {
  return guard([&] {
    const Buffer a = read_buffer(left, "the left input");
    const Buffer b = read_buffer(right, "the right input");
    const Buffer to = read_buffer(output, "the output");
    if (a.count != b.count || a.device != b.device) {
      fail(NCAST_INVALID_ARGUMENT, a.count != b.count ? "the sizes" : "the devices",
           " differ: the left input has ", a.count, " elements on ", device_name(a.device),
           " and the right has ", b.count, " on ", device_name(b.device));
    }
    fold(plan_dot(*a.format, *b.format, *to.format), a, b, nullptr, to, 0, stream);
  });
}

ncast_status ncast_norm(const ncast_buffer* input, const ncast_buffer* output,
                        ncast_stream stream) {
  return guard([&] {
    const Buffer from = read_buffer(input, "the input");
    const Buffer to = read_buffer(output, "the output");
    fold(plan_norm(*from.format, *to.format), from, from, nullptr, to, 0, stream);
  });
}

ncast_status ncast_dot_rows(const ncast_scaled* matrix, const ncast_buffer* query,
                            const ncast_buffer* scores, ncast_stream stream) {
  return guard([&] {
    const Buffer by = read_buffer(query, "the query");
    const Buffer to = read_buffer(scores, "the buffer of scores");
    const Buffer codes = read_buffer(required(matrix, "the matrix").codes, "the matrix");
    if (Int128{to.count} * by.count != codes.count) {
      fail(NCAST_INVALID_ARGUMENT, "the matrix's ", codes.count, " elements do not make ", to.count,
           " rows of ", by.count, ": one for each score, as long as the query");
    }
    const Scaled from = read_scaled(*matrix, by.count, "the matrix");
    // Refuses a scheme that does not exist.
    if (from.scheme.is_scaled()) plan_scaled(from.scheme, from.scheme, 1, {}, to.device);
    if (!codes.format->is_packed()) require_plain_real(*codes.format, "a dot product");
    require_plain_real(*by.format, "a query");
    require_plain_real(*to.format, "a buffer of scores");
    for (const Buffer& read : {codes, from.scales, from.outer_scale, by}) require_apart(read, to);
    if (to.count == 0) return;
    // Rows of nothing may come with no scales.
    const Scheme scheme = by.count == 0 ? Scheme::plain(*codes.format) : from.scheme;
    const Encoding encoding = plan_encoding(*to.format, {}, Rounding::kNearestEven);
    tensors_on(to.device).dot_rows(
        {scheme, {to.count, by.count}, from.data(), *by.format, by.data, encoding, to.data},
        {stream});
  });
}

ncast_status ncast_scan(const ncast_buffer* input, const ncast_buffer* output, int32_t kind,
                        const ncast_reduce_options* options, ncast_stream stream) {
  return guard([&] {
    const Buffer from = read_buffer(input, "the input");
    const Buffer to = read_buffer(output, "the output");
    require_alike(from, to);
    require_same_or_disjoint(from, to);
    const bool exclusive = read_choice(kind, "a scan is NCAST_INCLUSIVE or NCAST_EXCLUSIVE");
    const ReduceRequest request = read_local_reduction(options);
    const FoldPlan plan = plan_scan(*from.format, *to.format, request, to.device);
    if (to.count == 0) return;
    tensors_on(to.device).scan(
        {plan, from.data, to.data, to.count, exclusive, request.cast.first_index}, {stream});
  });
}

ncast_status ncast_sort(const ncast_buffer* keys, const ncast_buffer* values, int32_t order,
                        ncast_stream stream) {
  return guard([&] {
    const Buffer by = read_buffer(keys, "the buffer of keys");
    SortJob job{read_order(by, order), by.data, by.count, nullptr, 0};
    if (values != nullptr) {
      const Buffer moved = read_buffer(values, "the buffer of values");
      if (moved.format->is_packed()) {
        fail(NCAST_UNSUPPORTED, "a sort moves whole bytes, so its values cannot be ",
             name_of(*moved.format), "; cast them first");
      }
      require_same_count(by, moved);
      require_apart(by, moved);
      job.values = moved.data;
      job.value_bytes = moved.format->bits / 8;
    }
    if (by.count != 0) tensors_on(by.device).sort(job, {stream});
  });
}

ncast_status ncast_argsort(const ncast_buffer* keys, const ncast_buffer* sorted,
                           const ncast_buffer* indices, int32_t order, ncast_stream stream) {
  return guard([&] {
    const Buffer by = read_buffer(keys, "the buffer of keys");
    const Buffer to = read_int64(indices, "the indices");
    ArgsortJob job{read_order(by, order), by.data, by.count, nullptr, to.data, to.count};
    require_apart(by, to);
    if (to.count > by.count) {
      fail(NCAST_INVALID_ARGUMENT, "cannot take the first ", to.count, " of ", by.count, " keys");
    }
    if (sorted != nullptr) {
      const Buffer first = read_buffer(sorted, "the buffer of sorted keys");
      if (first.format != by.format || first.count != to.count) {
        fail(NCAST_INVALID_ARGUMENT, "with ", to.count, " indices the sorted keys must be ",
             to.count, " of ", name_of(*by.format), ", not ", first.count, " of ",
             name_of(*first.format));
      }
      require_apart(by, first);
      require_disjoint(first, to);
      job.sorted = first.data;
    }
    if (to.count != 0) tensors_on(by.device).argsort(job, {stream});
  });
}

ncast_status ncast_histogram(const ncast_buffer* samples, const double* edges, int32_t edge_count,
                             const ncast_buffer* counts, ncast_stream stream) {
  return guard([&] {
    const Buffer from = read_buffer(samples, "the buffer of samples");
    const Buffer to = read_int64(counts, "the counts");
    require_apart(from, to);
    const cpu::FloatEnvironment environment;
    std::vector<uint64_t> thresholds;
    const Bins bins = plan_bins(*from.format, edges, edge_count, to.count, thresholds);
    tensors_on(to.device).histogram({bins, from.data, from.count, to.data}, {stream});
  });
}

ncast_status ncast_elementwise(double scale, const ncast_buffer* left, int32_t op,
                               const ncast_buffer* right, const ncast_buffer* output,
                               const ncast_cast_options* options, ncast_stream stream) {
  return guard([&] {
    const Buffer a = read_buffer(left, "the left input");
    const Buffer b = right == nullptr ? a : read_buffer(right, "the right input");
    const Buffer to = read_buffer(output, "the output");
    for (const Buffer& buffer : {a, b, to}) {
      require_plain_real(*buffer.format, "element-wise arithmetic");
      require_alike(buffer, to);
      require_same_or_disjoint(buffer, to);
    }
    const bool multiplies = read_choice(op, "the operator is NCAST_SUM or NCAST_PROD");
    const CastRequest cast = read_cast(options);
    const cpu::FloatEnvironment environment;
    ElementwiseJob job{scale,
                       *a.format,
                       a.data,
                       multiplies && right != nullptr ? Operator::kProd : Operator::kSum,
                       *b.format,
                       right == nullptr ? nullptr : b.data,
                       plan_encoding(*to.format, cast, Rounding::kNearestEven),
                       to.data,
                       to.count,
                       cast.first_index,
                       {}};
    job.arithmetic = choose_arithmetic(job);
    if (to.count != 0) tensors_on(to.device).elementwise(job, {stream});
  });
}
