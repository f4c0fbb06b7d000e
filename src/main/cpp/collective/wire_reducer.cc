#include "collective/wire_reducer.h"

#include <cstring>

#include "backend/backend.h"
#include "cpu/float_environment.h"
#include "cpu/kernels.h"

namespace narrowcast::collective {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// Bounds the float32 scratch, and the time that an array stays pinned.
constexpr int64_t kLongestPiece = int64_t{128} << 10;

int64_t block_bytes(const Scheme& wire, int64_t block) {
  return wire.code.bytes_for(block) + wire.scale_bytes();
}

}  // namespace

void check_wire_fits(const Request& request, const transport::Layout& layout) {
  if (!request.wire || !request.wire->is_scaled()) return;
  // Half a frame leaves room for the scale, and makes the limit a round number.
  const int64_t longest = static_cast<int64_t>(layout.frame_bytes) / 2;
  if (request.wire->block.columns > longest) {
    fail(NCAST_UNSUPPORTED, "the wire's blocks have ", request.wire->block.columns,
         " elements, and the limit with ", layout.size, " ranks is ", longest);
  }
}

WireReducer::WireReducer(Call& call)
    : call_(call),
      plan_(call.arithmetic.wire.value()),
      feedback_(plan_.fold.input),
      window_(output_window(call)) {
  const int64_t block = plan_.block();
  const int64_t blocks =
      std::min(piece_bytes(call.mesh.layout()) / block_bytes(plan_.fold.input, block),
               kLongestPiece / block);
  piece_length_ = std::max<int64_t>(blocks, 1) * block;

  constexpr int64_t kLine = 64;
  const int64_t frame = divide_up(frame_bytes({0, piece_length_}), kLine) * kLine;
  std::byte* start = call.workspace.reserve(3 * frame + (2 * piece_length_ + block) * kFloatBytes);
  own_frames_ = {start, start + frame};
  result_ = start + 2 * frame;
  exact_ = reinterpret_cast<float*>(start + 3 * frame);
  rounded_ = exact_ + piece_length_;
  head_ = rounded_ + piece_length_;
}

void WireReducer::offer(Range piece, int peer) {
  call_.channel.send_filled(peer, frame_bytes(piece),
                            [&](std::byte* frame) { quantize_input(piece, frame); });
}

void WireReducer::offer_to_all(Range piece) {
  has_offered_to_all_ = true;
  quantize_input(piece, own_frame(piece));
  call_.for_each_peer(
      [&](int peer) { call_.channel.send(peer, {own_frame(piece)}, frame_bytes(piece)); });
}

void WireReducer::fold(Range piece) {
  if (!has_offered_to_all_) quantize_input(piece, own_frame(piece));
  std::vector<ScaledData>& sources = call_.workspace.scaled_sources;
  sources.resize(call_.size());
  sources[call_.rank()] = in_frame(own_frame(piece), piece);
  const int64_t bytes = frame_bytes(piece);
  call_.for_each_peer(
      [&](int peer) { sources[peer] = in_frame(call_.channel.borrow(peer, bytes), piece); });
  run(plan_.fold, sources.data(), in_frame(result_, piece), piece, 0);
  if (call_.request.residual != nullptr) feed_back_result(piece);
  call_.for_each_peer([&](int peer) { call_.channel.release(peer, bytes); });
  write_result(piece);
}

void WireReducer::publish(Range piece, int peer) {
  call_.channel.send(peer, {result_}, frame_bytes(piece));
}

void WireReducer::collect(Range piece, int peer) {
  const std::byte* frame = call_.channel.borrow(peer, frame_bytes(piece));
  write_output(frame, piece);
  call_.channel.release(peer, frame_bytes(piece));
}

void WireReducer::finish() {
  if (head_length_ == 0) return;
  std::memcpy(Pinned(call_.output_at(0)).get(), head_, head_length_ * kFloatBytes);
}

int64_t WireReducer::frame_bytes(Range piece) const {
  const Scheme& wire = plan_.fold.input;
  return divide_up(piece.count(), plan_.block()) * wire.scale_bytes() +
         wire.code.bytes_for(piece.count());
}

ScaledData WireReducer::in_frame(const std::byte* frame, Range piece) const {
  auto* scales = const_cast<std::byte*>(frame);
  return {scales + frame_bytes(piece) - plan_.fold.input.code.bytes_for(piece.count()), scales};
}

std::byte* WireReducer::own_frame(Range piece) const {
  return own_frames_[has_offered_to_all_ ? piece.begin / piece_length_ % 2 : 0];
}

std::byte* WireReducer::residual_at(int64_t element) const {
  return static_cast<std::byte*>(call_.request.residual) + element * kFloatBytes;
}

void WireReducer::run(const ScaledPlan& plan, const ScaledData* inputs, ScaledData output,
                      Range piece, int step) const {
  if (piece.count() == 0) return;
  const int64_t index = call_.request.reduction.cast.first_index + piece.begin;
  backend_for(NCAST_CPU).reduce_scaled(plan, inputs, output, {1, piece.count()},
                                       {nullptr, Noise::index_at_step(index, step), false});
}

void WireReducer::quantize_input(Range piece, std::byte* frame) {
  // Each rank rounds with noise of its own, so that stochastic errors cancel in the sum.
  const int step = call_.rank() + 1;
  const Pinned input(call_.input_at(piece.begin));
  const std::byte* values = input.get();
  if (call_.request.residual == nullptr) {
    const ScaledData source{input.get(), nullptr};
    return run(plan_.quantize, &source, in_frame(frame, piece), piece, step);
  }
  const cpu::FloatEnvironment environment;
  std::byte* residual = residual_at(piece.begin);
  const Feedback feedback = feedback_;
  float* const sent = exact_;
  float* const rounded = rounded_;
  const int64_t count = piece.count();
  int rare = 0;
  for (int64_t i = 0; i < count; ++i) {
    sent[i] = load<float>(values, i) + load<float>(residual, i);
    rare |= feedback.is_ordinary(load<float>(values, i), load<float>(residual, i)) ? 0 : -1;
  }
  for (int64_t i = 0; rare != 0 && i < count; ++i) {
    sent[i] = feedback.to_send(load<float>(values, i), load<float>(residual, i));
  }
  const ScaledData source{sent, nullptr};
  run(plan_.quantize, &source, in_frame(frame, piece), piece, step);
  dequantize(frame, piece, rounded);
  if (rare == 0) {
    for (int64_t i = 0; i < count; ++i) store(residual, i, sent[i] - rounded[i]);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    store(residual, i,
          feedback.after_input(load<float>(values, i), load<float>(residual, i), rounded[i]));
  }
}

void WireReducer::dequantize(const std::byte* frame, Range piece, void* values) const {
  const ScaledData source = in_frame(frame, piece);
  run(plan_.dequantize, &source, {values, nullptr}, piece, 0);
}

void WireReducer::feed_back_result(Range piece) {
  const Range mine =
      even_share(call_.request.count, granule(), call_.rank(), call_.size()).overlap(piece);
  if (mine.count() <= 0) return;
  ScaledPlan unrounded = plan_.dequantize;
  unrounded.op = plan_.fold.op;
  unrounded.input_count = plan_.fold.input_count;
  run(unrounded, call_.workspace.scaled_sources.data(), {exact_, nullptr}, piece, 0);
  dequantize(result_, piece, rounded_);

  const cpu::FloatEnvironment environment;
  // An average will divide this rank's input by the number of ranks.
  const float weight = unrounded.op == Operator::kAvg ? static_cast<float>(call_.size()) : 1.0F;
  std::byte* residual = residual_at(mine.begin);
  const float* exact = exact_ + (mine.begin - piece.begin);
  const float* rounded = rounded_ + (mine.begin - piece.begin);
  const Feedback feedback = feedback_;
  for (int64_t i = 0; i < mine.count(); ++i) {
    store(residual, i,
          feedback.after_result(load<float>(residual, i), exact[i], rounded[i], weight));
  }
}

void WireReducer::write_output(const std::byte* frame, Range piece) {
  const Pinned output(call_.output_at(piece.begin - window_.begin));
  std::byte* const values = output.get();
  dequantize(frame, piece, values);
  if (call_.request.residual == nullptr) return;
  uint32_t amax = 0;
  cpu::kernels().raise_amax(values, piece.count(), piece.count(), &amax);
  if (amax < kInfinityBits) return;
  const cpu::FloatEnvironment environment;
  std::byte* residual = residual_at(piece.begin);
  for (int64_t i = 0; i < piece.count(); ++i) {
    store(residual, i, Feedback::after_output(load<float>(residual, i), load<float>(values, i)));
  }
}

void WireReducer::write_result(Range piece) {
  Range kept = window_.overlap(piece);
  if (kept.count() <= 0) return;
  if (kept.count() == piece.count()) return write_output(result_, piece);
  dequantize(result_, piece, rounded_);
  if (kept.begin > piece.begin) {
    head_length_ = std::min(kept.end, piece.begin + granule()) - kept.begin;
    std::copy_n(rounded_ + (kept.begin - piece.begin), head_length_, head_);
    kept.begin += head_length_;
  }
  std::memcpy(Pinned(call_.output_at(kept.begin - window_.begin)).get(),
              rounded_ + (kept.begin - piece.begin), kept.count() * kFloatBytes);
}

}  // namespace narrowcast::collective
