#include "cpu/scaled.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "cpu/convert.h"
#include "cpu/threads.h"
#include "format/scale.h"
#include "format/two_level_scale.h"

namespace narrowcast::cpu {
namespace {

constexpr const Format& kFloat32 = kFormats[NCAST_FLOAT32];

/// The most values that pass through the buffers at once.
constexpr int64_t kRun = 1024;

/// For the loops that need no buffer: enough to repay their set-up.
constexpr int64_t kLongRun = 16 * kRun;

bool any_is_huge(const float* scales, int64_t count) {
  return std::any_of(scales, scales + count, [](float scale) { return Scaler::is_huge(scale); });
}

/// Consecutive elements of one row.
struct Run {
  int64_t row;
  int64_t column;
  int64_t count;

  Run cut_to(int64_t multiple) const { return {row, column, count / multiple * multiple}; }
  Run after(const Run& head) const { return {row, column + head.count, count - head.count}; }
};

/// A scheme laid over one matrix.
struct Layout {
  Layout(const Scheme& scheme, Shape shape)
      : scheme(scheme),
        scaler(scheme),
        block(scheme.block_in(shape)),
        grid(scheme.grid_in(shape)) {}

  int64_t first_scale_of(const Run& run) const {
    return run.row / block.rows * grid.columns + run.column / block.columns;
  }

  bool fuses(const Kernels& kernels) const {
    return scheme.is_scaled() && scheme.code.bits == 8 &&
           (block.columns & (kernels.group - 1)) == 0;
  }

  bool has_short_blocks(const Kernels& kernels) const {
    return kernels.take_short_blocks(scheme, block.columns);
  }

  /// `run` starts at `position` in the matrix.
  ShortBlockJob short_block_job(const Encoding& encoding, const ScaledData& data, const Run& run,
                                int64_t position, bool bypass_cache) const {
    return {scheme,
            encoding,
            element_at(scheme.code, data.codes, position),
            static_cast<char*>(data.scales) + first_scale_of(run),
            scheme.has_outer_scale() ? load<float>(data.outer_scale, 0) : 1,
            run.count,
            bypass_cache};
  }

  float load_scale(const ScaledData& data, int64_t index) const {
    if (!scheme.has_outer_scale()) return scaler.load_scale(data.scales, index);
    return TwoLevelScaler(load<float>(data.outer_scale, 0))
        .value_of(load<uint8_t>(data.scales, index));
  }

  /// Stores the scale of a block, and returns what its values are divided by.
  float choose_scale(const ScaledData& data, int64_t index, uint32_t amax) const {
    if (scheme.has_outer_scale()) {
      const TwoLevelScaler two_level(load<float>(data.outer_scale, 0));
      const uint32_t stored = two_level.stored_for(amax);
      store(data.scales, index, static_cast<uint8_t>(stored));
      return two_level.value_of(stored);
    }
    const float scale = scaler.scale_for(amax);
    scaler.store_scale(data.scales, index, scale);
    return scale;
  }

  const Scheme& scheme;
  Scaler scaler;
  Shape block;
  Shape grid;
};

/// Carries runs from the inputs, through float32, to the output. One for each thread.
class Pipeline {
 public:
  Pipeline(const Kernels& kernels, const ScaledPlan& plan, const ScaledData* inputs,
           ScaledData output, Shape shape, const Execution& execution)
      : kernels_(kernels),
        plan_(plan),
        inputs_(inputs),
        output_(output),
        shape_(shape),
        from_(plan.input, shape),
        to_(plan.output, shape),
        first_index_(execution.first_index),
        bypass_cache_(bypasses_cache(execution, shape.count(), plan.output.code.bytes_for(1))) {}

  ~Pipeline() {
    if (bypass_cache_) kernels_.finish_streaming();
  }

  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  /// The run may be any length.
  void write_plain(Run run) {
    const bool only_dequantizes = plan_.input_count == 1 && plan_.output.code.id == NCAST_FLOAT32 &&
                                  plan_.encoding.is_ieee_default();
    const auto values_of = [&](const Run& part) {
      return element_at(plan_.output.code, output_.codes, position_of(part));
    };
    const Run most = run.cut_to(kShortBlockStep);
    if (only_dequantizes &&
        dequantize_short_blocks(inputs_[0], most, values_of(most), bypass_cache_)) {
      run = run.after(most);
    }
    for_each_run(run, 1, [&](const Run& part) {
      if (only_dequantizes && dequantize_fused(inputs_[0], part, values_of(part), bypass_cache_))
        return;
      convert(kernels_, kFloat32, mark_overflows(fold(part), part.count), plan_.encoding,
              values_of(part), part.count, first_index_ + position_of(part));
    });
  }

  /// Quantizes whole blocks: `rows` rows of the columns of `top`. Unless they are a single run,
  /// they are computed twice, first for their scales; the second time they come from the cache.
  /// Short blocks of plain float32 need no buffer, so there the run may be any length.
  void write_blocks(Run top, int64_t rows) {
    if (rows == 1 && to_.has_short_blocks(kernels_)) top = quantize_short_blocks(top);
    if (top.count == 0) return;
    const int64_t block = to_.block.columns;
    if (rows == 1 && top.count % block == 0 && top.count <= kRun && to_.fuses(kernels_)) {
      return quantize_fused(top);
    }
    clear_amax(top);
    if (rows == 1 && top.count <= kRun) {
      const void* values = fold(top);
      kernels_.raise_amax(values, top.count, block, amax_);
      choose_scales(top);
      return encode(top, values, values);
    }
    for_each_run(top, rows, [&](const Run& run) { measure(run); });
    choose_scales(top);
    // The next panel lies to the right, or after a band's last one, a band lower.
    const bool is_last = top.column + top.count == shape_.columns;
    const int64_t lead = top.count + (is_last ? (rows - 1) * shape_.columns : 0);
    for_each_run(top, rows, [&](const Run& run) { encode_with_lead(run, lead); });
  }

  /// Quantizes whole blocks of one row. Plain float32 needs no buffer, so it may be any length.
  void quantize_fused(const Run& run) {
    void* codes = element_at(plan_.output.code, output_.codes, position_of(run));
    char* scales = static_cast<char*>(output_.scales);
    kernels_.quantize(
        {plan_.encoding, fold(run), codes, run.count, to_.block.columns, bypass_cache_}, to_.scaler,
        scales + to_.first_scale_of(run) * plan_.output.scale_bytes());
    if (plan_.output.rule == ScaleRule::kPowerOfTwoUp) rewrite_huge_blocks(run);
  }

  /// The two passes apart, for a part of a row that lies in one block.
  uint32_t amax_of(const Run& part) {
    uint32_t amax = 0;
    for_each_run(part, 1, [&](const Run& run) {
      kernels_.raise_amax(fold(run), run.count, run.count, &amax);
    });
    return amax;
  }

  void write_with_scale(const Run& part, float scale) {
    scales_[0] = scale;
    for_each_run(part, 1, [&](const Run& run) { encode_with_lead(run, kRun); });
  }

 private:
  template <class Body>
  static void for_each_run(const Run& top, int64_t rows, const Body& body) {
    for (int64_t row = top.row; row < top.row + rows; ++row) {
      for (int64_t done = 0; done < top.count; done += kRun) {
        body(Run{row, top.column + done, lesser(kRun, top.count - done)});
      }
    }
  }

  /// Quantizes as much of a run as the vector loop takes, and returns the rest.
  Run quantize_short_blocks(const Run& run) {
    const Run most = run.cut_to(kShortBlockStep);
    if (most.count == 0) return run;
    kernels_.quantize_short_blocks(
        to_.short_block_job(plan_.encoding, output_, most, position_of(most), bypass_cache_),
        fold(most));
    if (plan_.output.rule == ScaleRule::kPowerOfTwoUp) rewrite_huge_blocks(most);
    return run.after(most);
  }

  /// Spares the fused loop `Scaler::below_overflow`, which hardly any block needs.
  void rewrite_huge_blocks(const Run& run) {
    const int64_t block = to_.block.columns;
    const int64_t first = to_.first_scale_of(run);
    const uint8_t* exponents = static_cast<const uint8_t*>(output_.scales) + first;
    const int64_t count = run.count / block;
    uint8_t most = 0;
    for (int64_t i = 0; i < count; ++i) most = greater(most, exponents[i]);
    // NaN has the greatest code, and may hide a huge scale.
    const float greatest = to_.scaler.value_of(most);
    if (!std::isnan(greatest) && !Scaler::is_huge(greatest)) return;
    for (int64_t i = 0; i < count; ++i) {
      const float scale = to_.scaler.value_of(exponents[i]);
      if (Scaler::is_huge(scale)) write_with_scale({run.row, run.column + i * block, block}, scale);
    }
  }

  int64_t position_of(const Run& run) const { return run.row * shape_.columns + run.column; }

  /// Returns the run of one input as float32: where it lies, or decoded into `buffer`.
  const void* dequantize(const ScaledData& input, const Run& run, float* buffer) {
    const Format& code = plan_.input.code;
    const int64_t at = position_of(run);
    const void* codes = element_at(code, input.codes, at);
    if (code.id == NCAST_FLOAT32) return codes;
    if (dequantize_fused(input, run, buffer, false)) return buffer;
    if (code.id == NCAST_INT8) {
      kernels_.decode_int8(codes, buffer, run.count);
    } else if (code.is_packed()) {
      decode_packed(input.codes, at, run.count, buffer);
    } else {
      convert(kernels_, code, codes, Encoding::nearest(kFloat32), buffer, run.count);
    }
    if (plan_.input.is_scaled()) apply_scales(input, run, buffer);
    return buffer;
  }

  /// An output's blocks can start a run in the middle of a byte.
  void decode_packed(const void* codes, int64_t at, int64_t count, float* values) const {
    const Format& code = plan_.input.code;
    int64_t done = 0;
    for (; done < count && !code.packing().fills_bytes(at + done); ++done) {
      values[done] = NarrowCodec(code).decode(code.packing().load_code(codes, at + done));
    }
    kernels_.decode(code, element_at(code, codes, at + done), values + done, count - done);
  }

  // These two return false, having done nothing, unless the run and its blocks suit their loops.

  bool dequantize_short_blocks(const ScaledData& input, const Run& run, void* values,
                               bool bypass_cache) const {
    if (!from_.has_short_blocks(kernels_) || run.column % from_.block.columns != 0 ||
        run.count % kShortBlockStep != 0) {
      return false;
    }
    kernels_.dequantize_short_blocks(
        from_.short_block_job(Encoding::nearest(plan_.input.code), input, run, position_of(run),
                              bypass_cache),
        values);
    return true;
  }

  bool dequantize_fused(const ScaledData& input, const Run& run, void* values, bool bypass_cache) {
    if (dequantize_short_blocks(input, run, values, bypass_cache)) return true;
    if (!from_.fuses(kernels_) || ((run.column | run.count) & (kernels_.group - 1)) != 0)
      return false;
    float scales[kRun];
    const int64_t head = load_scales(input, run, scales);
    const void* codes = element_at(plan_.input.code, input.codes, position_of(run));
    kernels_.dequantize({Encoding::nearest(plan_.input.code), codes, values, run.count,
                         from_.block.columns, bypass_cache},
                        head, scales);
    return true;
  }

  /// Reads the scales of an input's run, and returns how many elements the first one covers.
  int64_t load_scales(const ScaledData& input, const Run& run, float* scales) const {
    const int64_t block = from_.block.columns;
    const int64_t head = lesser(block - run.column % block, run.count);
    const int64_t count = 1 + divide_up(run.count - head, block);
    const int64_t first = from_.first_scale_of(run);
    for (int64_t i = 0; i < count; ++i) scales[i] = from_.load_scale(input, first + i);
    return head;
  }

  void apply_scales(const ScaledData& input, const Run& run, float* values) const {
    float scales[kRun] = {};
    const int64_t block = from_.block.columns;
    const int64_t head = load_scales(input, run, scales);
    if (any_is_huge(scales, 1 + divide_up(run.count - head, block))) {
      return multiply_without_overflow(values, run.count, head, block, scales);
    }
    kernels_.multiply_blocks(values, head, head, scales);
    kernels_.multiply_blocks(values + head, run.count - head, block, scales + 1);
  }

  /// Returns `values`, or a copy with infinity for those beyond the plan's limit.
  const void* mark_overflows(const void* values, int64_t count) {
    if (!plan_.has_overflow_limit()) return values;
    uint32_t amax = 0;
    kernels_.raise_amax(values, count, count, &amax);
    if (amax <= magnitude_key(plan_.overflow_limit)) return values;
    for (int64_t i = 0; i < count; ++i) {
      term_[i] = infinite_above(load<float>(values, i), plan_.overflow_limit);
    }
    return term_;
  }

  const void* fold(const Run& run) {
    const void* result = dequantize(inputs_[0], run, result_);
    for (int k = 1; k < plan_.input_count; ++k) {
      kernels_.combine(kFloat32, plan_.op, result, dequantize(inputs_[k], run, term_), result_,
                       run.count);
      result = result_;
    }
    if (plan_.op == Operator::kAvg && plan_.input_count > 1) {
      const auto divisor = static_cast<float>(plan_.input_count);
      kernels_.divide_blocks(result_, run.count, run.count, &divisor, result_);
    }
    return result;
  }

  void clear_amax(const Run& top) {
    std::fill_n(amax_, divide_up(top.count, to_.block.columns), 0);
  }

  void measure(const Run& run) {
    kernels_.raise_amax(fold(run), run.count, to_.block.columns, amax_);
  }

  void choose_scales(const Run& top) {
    const int64_t count = divide_up(top.count, to_.block.columns);
    const int64_t first = to_.first_scale_of(top);
    for (int64_t i = 0; i < count; ++i) scales_[i] = to_.choose_scale(output_, first + i, amax_[i]);
  }

  /// Meanwhile it asks for the input that lies `lead` elements further on.
  void encode_with_lead(const Run& run, int64_t lead) {
    const void* values = fold(run);
    const int64_t ahead = position_of(run) + lead;
    const bool is_plain = plan_.input.code.id == NCAST_FLOAT32 && ahead < shape_.count();
    encode(run, values, is_plain ? element_at(kFloat32, inputs_[0].codes, ahead) : values);
  }

  void encode(const Run& run, const void* values, const void* upcoming) {
    void* codes = element_at(plan_.output.code, output_.codes, position_of(run));
    if (any_is_huge(scales_, divide_up(run.count, to_.block.columns))) {
      for (int64_t i = 0; i < run.count; ++i) {
        term_[i] = to_.scaler.below_overflow(load<float>(values, i));
      }
      values = term_;
    }
    const bool has_one_scale = run.count <= to_.block.columns && plan_.output.code.bits == 8;
    if ((to_.fuses(kernels_) || has_one_scale) && (run.count & (kernels_.group - 1)) == 0) {
      return kernels_.quantize_with_scales(
          {plan_.encoding, values, codes, run.count, to_.block.columns, bypass_cache_}, scales_,
          upcoming);
    }
    kernels_.divide_blocks(values, run.count, to_.block.columns, scales_, term_);
    if (plan_.output.code.id == NCAST_INT8) return kernels_.encode_int8(term_, codes, run.count);
    convert(kernels_, kFloat32, term_, plan_.encoding, codes, run.count);
  }

  const Kernels& kernels_;
  const ScaledPlan& plan_;
  const ScaledData* inputs_;
  ScaledData output_;
  Shape shape_;
  Layout from_;
  Layout to_;
  int64_t first_index_;
  bool bypass_cache_;
  alignas(64) float result_[kRun];
  alignas(64) float term_[kRun];
  uint32_t amax_[kRun];
  float scales_[kRun];
};

/// One call, and the three ways to share it among threads.
struct ScaledCall {
  const Kernels& kernels;
  const ScaledPlan& plan;
  const ScaledData* inputs;
  ScaledData output;
  Shape shape;
  const Execution& execution;
  Layout to;

  void run() const {
    if (!plan.output.is_scaled()) return by_panels({1, kLongRun});
    if (plan.output.has_outer_scale()) {
      const uint32_t amax = plan.whole_amax != 0 ? plan.whole_amax : measure_all();
      store(output.outer_scale, 0, TwoLevelScaler::outer_for(amax));
    } else if (shape.rows == 1 && to.grid.count() == 1) {
      return with_one_scale();
    }
    const bool plain_floats = plan.input_count == 1 && plan.input.code.id == NCAST_FLOAT32;
    const bool whole_blocks = shape.rows == 1 && shape.columns % to.block.columns == 0;
    if (plain_floats && to.block.rows == 1 && to.has_short_blocks(kernels)) {
      return by_panels({1, kLongRun});
    }
    if (plain_floats && whole_blocks && to.fuses(kernels)) return by_blocks();
    // As many whole blocks, side by side, as fit a run, or else one.
    by_panels({to.block.rows, greater<int64_t>(kRun / to.block.columns, 1) * to.block.columns});
  }

  /// Calls `body(pipeline, begin, end)` over `count` units of `elements` each.
  template <class Body>
  void share(int64_t count, int64_t elements, int64_t alignment, const Body& body) const {
    const int64_t bytes =
        plan.input.code.bytes_for(1) * plan.input_count + plan.output.code.bytes_for(1);
    for_each_range(count, elements * bytes, alignment, execution, [&](int64_t begin, int64_t end) {
      Pipeline pipeline(kernels, plan, inputs, output, shape, execution);
      body(pipeline, begin, end);
    });
  }

  /// The greatest `magnitude_key` of the whole result.
  uint32_t measure_all() const {
    uint32_t amax = 0;
    std::mutex amax_mutex;
    share(shape.count(), 1, kRun, [&](Pipeline& pipeline, int64_t begin, int64_t end) {
      uint32_t most = 0;
      while (begin < end) {
        const int64_t column = begin % shape.columns;
        const Run part{begin / shape.columns, column, lesser(end - begin, shape.columns - column)};
        most = greater(most, pipeline.amax_of(part));
        begin += part.count;
      }
      const std::lock_guard lock(amax_mutex);
      amax = greater(amax, most);
    });
    return amax;
  }

  void with_one_scale() const {
    const uint32_t amax = measure_all();
    share(shape.columns, 1, kRun, [&](Pipeline& pipeline, int64_t begin, int64_t end) {
      const float scale = to.scaler.scale_for(amax);
      if (begin == 0) to.scaler.store_scale(output.scales, 0, scale);
      pipeline.write_with_scale({0, begin, end - begin}, scale);
    });
  }

  void by_blocks() const {
    const int64_t block = to.block.columns;
    share(to.grid.count(), block, 2, [&](Pipeline& pipeline, int64_t begin, int64_t end) {
      pipeline.quantize_fused({0, begin * block, (end - begin) * block});
    });
  }

  void by_panels(Shape panel) const {
    const int64_t across = divide_up(shape.columns, panel.columns);
    const int64_t panels = divide_up(shape.rows, panel.rows) * across;
    const int64_t elements = panel.rows * lesser(panel.columns, shape.columns);
    share(panels, elements, 1, [&](Pipeline& pipeline, int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = i / across * panel.rows;
        const int64_t column = i % across * panel.columns;
        const Run top{row, column, lesser(panel.columns, shape.columns - column)};
        if (plan.output.is_scaled()) {
          pipeline.write_blocks(top, lesser(panel.rows, shape.rows - row));
        } else {
          pipeline.write_plain(top);
        }
      }
    });
  }
};

}  // namespace

void reduce_scaled(const ScaledPlan& given, const ScaledData* inputs, ScaledData output,
                   Shape shape, const Execution& execution) {
  if (shape.count() == 0) return;
  const ScaledPlan plan = flatten_if_possible(given, shape);
  ScaledCall{kernels(), plan, inputs, output, shape, execution, Layout(plan.output, shape)}.run();
}

}  // namespace narrowcast::cpu
