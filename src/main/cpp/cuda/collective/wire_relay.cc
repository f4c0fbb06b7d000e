#include "collective/reducer.h"
#include "collective/routes.h"
#include "cuda/collective/feedback.h"
#include "cuda/collective/relay.h"
#include "cuda/collective/shares.h"

namespace narrowcast::cuda {
namespace {

using collective::Call;
using collective::Range;
using collective::Request;

constexpr int64_t kFloatBytes = sizeof(float);

constexpr int64_t aligned(int64_t bytes) { return divide_up(bytes, kAlignment) * kAlignment; }

Range overlap(Range a, Range b) {
  const int64_t begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

/// The most elements in a piece on a wire: there are two frames for each rank, one for the result
/// and three arrays of float32.
int64_t longest_wire_piece(const Scheme& wire, int ranks) {
  const int64_t frames = 2 * int64_t{ranks} + 1;
  const int64_t block = wire.is_scaled() ? wire.block.columns : 1;
  const int64_t block_bytes = wire.code.bytes_for(block) + wire.scale_bytes();
  return (kStagingBytes - (2 * frames + 3) * kAlignment) /
         (frames * block_bytes + 3 * block * kFloatBytes) * block;
}

/// The host's `WireReducer`, step for step, on a stream.
class WireRelay {
 public:
  explicit WireRelay(const Relay& relay)
      : relay_(relay),
        call_(relay.call),
        request_(call_.request),
        plan_(call_.arithmetic.wire.value()),
        shares_{call_, plan_.block(), longest_wire_piece(plan_.fold.input, call_.size())},
        window_(collective::output_window(call_)),
        slot_(aligned(frame_bytes({0, shares_.piece_length}))),
        exact_(floats(0)),
        rounded_(floats(1)),
        head_(floats(2)) {}

  void run() {
    const Range longest = shares_.longest();
    for (int64_t round = 0; round < longest.piece_count(shares_.piece_length); ++round) {
      const int64_t most_bytes = frame_bytes(longest.piece(round, shares_.piece_length));
      offer(round, most_bytes);
      fold(shares_.piece(call_.rank(), round));
      if (!shares_.scatters()) gather(round, most_bytes);
    }
    queue_copy(head_, request_.output, head_length_ * kFloatBytes, relay_.stream);
  }

 private:
  // A frame holds a piece's scales, and then its codes.
  int64_t scale_bytes(Range piece) const {
    return aligned(divide_up(piece.count(), plan_.block()) * plan_.fold.input.scale_bytes());
  }

  int64_t frame_bytes(Range piece) const {
    return scale_bytes(piece) + plan_.fold.input.code.bytes_for(piece.count());
  }

  ScaledData in_frame(std::byte* frame, Range piece) const {
    return {frame + scale_bytes(piece), frame};
  }

  std::byte* outgoing(int rank) const { return relay_.staging + rank * slot_; }
  std::byte* incoming(int rank) const { return outgoing(call_.size() + rank); }
  std::byte* result() const { return outgoing(2 * call_.size()); }

  float* floats(int index) const {
    return reinterpret_cast<float*>(result() + slot_ +
                                    index * aligned(shares_.piece_length * kFloatBytes));
  }

  float* output_at(int64_t element) const {
    return static_cast<float*>(request_.output) + (element - window_.begin);
  }

  FeedbackSteps feedback(Range piece) const {
    return {collective::Feedback(plan_.fold.input),
            static_cast<float*>(request_.residual) + piece.begin, piece.count(), relay_.stream};
  }

  void apply(const ScaledPlan& plan, const ScaledData* inputs, ScaledData output, Range piece,
             int step) const {
    const int64_t index = request_.reduction.cast.first_index + piece.begin;
    backend_for(request_.device)
        .reduce_scaled(plan, inputs, output, {1, piece.count()},
                       {relay_.stream, Noise::index_at_step(index, step)});
  }

  void dequantize(std::byte* frame, Range piece, float* values) const {
    const ScaledData source = in_frame(frame, piece);
    apply(plan_.dequantize, &source, {values, nullptr}, piece, 0);
  }

  void quantize_input(Range piece, std::byte* frame) const {
    if (piece.count() == 0) return;
    float* input = static_cast<float*>(const_cast<void*>(request_.input)) + piece.begin;
    const bool feeds_back = request_.residual != nullptr;
    if (feeds_back) feedback(piece).to_send(input, exact_);
    const ScaledData source{feeds_back ? exact_ : input, nullptr};
    apply(plan_.quantize, &source, in_frame(frame, piece), piece, call_.rank() + 1);
    if (!feeds_back) return;
    dequantize(frame, piece, rounded_);
    feedback(piece).after_input(input, rounded_);
  }

  void offer(int64_t round, int64_t most_bytes) const {
    const Range mine = shares_.piece(call_.rank(), round);
    Moves moves(call_.size(), most_bytes);
    quantize_input(mine, incoming(call_.rank()));
    call_.for_each_peer([&](int peer) {
      const Range piece = shares_.piece(peer, round);
      quantize_input(piece, outgoing(peer));
      moves.to[peer] = {outgoing(peer), frame_bytes(piece)};
      moves.from[peer] = {incoming(peer), frame_bytes(mine)};
    });
    relay_.move(moves);
  }

  void fold(Range mine) {
    if (mine.count() == 0) return;
    std::vector<ScaledData> sources(call_.size());
    for (int rank = 0; rank < call_.size(); ++rank) sources[rank] = in_frame(incoming(rank), mine);
    apply(plan_.fold, sources.data(), in_frame(result(), mine), mine, 0);
    write_result(mine);
    if (request_.residual == nullptr) return;
    ScaledPlan unrounded = plan_.dequantize;
    unrounded.op = plan_.fold.op;
    unrounded.input_count = plan_.fold.input_count;
    apply(unrounded, sources.data(), {exact_, nullptr}, mine, 0);
    // An average will divide this rank's input by the number of ranks.
    const float weight = unrounded.op == Operator::kAvg ? static_cast<float>(call_.size()) : 1.0F;
    feedback(mine).after_result(exact_, output_at(mine.begin), weight);
  }

  void write_result(Range piece) {
    Range kept = overlap(window_, piece);
    if (kept.count() == 0) return;
    if (kept.count() == piece.count()) return dequantize(result(), piece, output_at(piece.begin));
    dequantize(result(), piece, rounded_);
    const auto copy_out = [&](float* target, int64_t count) {
      queue_copy(rounded_ + (kept.begin - piece.begin), target, count * kFloatBytes, relay_.stream);
      kept.begin += count;
    };
    if (kept.begin > piece.begin) {
      // In place, these elements are input that the rank before has yet to be offered.
      head_length_ = std::min(kept.end, piece.begin + plan_.block()) - kept.begin;
      copy_out(head_, head_length_);
    }
    copy_out(output_at(kept.begin), kept.count());
  }

  void gather(int64_t round, int64_t most_bytes) const {
    const bool gathers_here = shares_.gathers_at(call_.rank());
    Moves moves(call_.size(), most_bytes);
    call_.for_each_peer([&](int peer) {
      if (shares_.gathers_at(peer)) {
        moves.to[peer] = {result(), frame_bytes(shares_.piece(call_.rank(), round))};
      }
      if (gathers_here)
        moves.from[peer] = {incoming(peer), frame_bytes(shares_.piece(peer, round))};
    });
    relay_.move(moves);
    if (!gathers_here) return;
    call_.for_each_peer([&](int peer) {
      const Range piece = shares_.piece(peer, round);
      dequantize(incoming(peer), piece, output_at(piece.begin));
      // `after_result` has seen to this rank's own share.
      if (request_.residual != nullptr) feedback(piece).after_output(output_at(piece.begin));
    });
  }

  const Relay& relay_;
  const Call& call_;
  const Request& request_;
  const collective::WirePlan& plan_;
  Shares shares_;
  Range window_;
  int64_t slot_;
  float* exact_;
  float* rounded_;
  float* head_;
  int64_t head_length_ = 0;
};

}  // namespace

void check_wire_fits_staging(const Request& request, int ranks) {
  if (!request.wire || !request.wire->is_scaled()) return;
  const int64_t block = request.wire->block.columns;
  if (block > kStagingBytes || longest_wire_piece(*request.wire, ranks) == 0) {
    fail(NCAST_UNSUPPORTED, "the wire's blocks have ", block, " elements, and those of ", ranks,
         " ranks do not fit in ", kStagingBytes >> 20, " MiB of scratch; use smaller blocks");
  }
}

void relay_wire(const Relay& relay) { WireRelay(relay).run(); }

}  // namespace narrowcast::cuda
