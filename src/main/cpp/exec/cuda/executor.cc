#include "exec/cuda/executor.h"

#include "base/error.h"
#include "codec/codec.h"
#include "exec/cuda/feedback.h"
#include "schedule/routes.h"

namespace narrowcast::cuda {
namespace {

using namespace collective;

/// Of each slot in the staging.
constexpr int64_t kAlignment = 256;

constexpr int64_t aligned(int64_t bytes) { return divide_up(bytes, kAlignment) * kAlignment; }

/// How a reduction divides the staging: a frame from each rank, with a wire a frame to each too,
/// the schedule's scratch, and the wire's own.
struct Staging {
  explicit Staging(const Call& call) : frames(call.size), scratches(1) {
    const Request& request = call.request;
    const std::optional<WirePlan>& wire = call.arithmetic.wire;
    // Shares of whole packs keep the kernels on their fast path.
    granule = wire ? wire->block() : request.collective == Collective::kReduceScatter ? 1 : 16;
    if (wire) {
      frames *= 2;
      // A range's codes, its result's, and that decoded.
      scratches = 3;
    }
    const auto frame_of = [&](int64_t count, int64_t alignment) {
      return wire ? Wire::frame_bytes(*wire, count, alignment)
                  : request.input_format->bytes_for(count);
    };
    const auto scratch_of = [&](int64_t count, int64_t alignment) {
      return std::max(frame_of(count, alignment), request.output_format->bytes_for(count));
    };
    const int64_t granule_bytes = frames * frame_of(granule, 1) +
                                  scratches * scratch_of(granule, 1) +
                                  (wire ? 3 * granule * int64_t{sizeof(float)} : 0);
    chunk_length =
        (kStagingBytes - (2 * (frames + scratches) + 3) * kAlignment) / granule_bytes * granule;
    frame_bytes = aligned(frame_of(chunk_length, kAlignment));
    scratch_bytes = aligned(scratch_of(chunk_length, kAlignment));
  }

  int64_t frame_at(int index) const { return index * frame_bytes; }
  int64_t scratch_at(int index) const { return frames * frame_bytes + index * scratch_bytes; }

  int frames;
  int scratches;
  int64_t granule;
  int64_t chunk_length;
  int64_t frame_bytes;
  int64_t scratch_bytes;
};

/// Takes a round of chunks through one stage after another. All ranks move frames together between
/// stages: what one stage has sent, the next receives.
class Reduction {
 public:
  Reduction(const Executor& executor, const Hierarchy& flat)
      : executor_(executor),
        call_(executor.call),
        staging_(call_),
        schedule_(call_.request, call_.rank,
                  {flat, ReductionShape::Top::kOwners,
                   call_.arithmetic.wire ? Quantizer::kRank : Quantizer::kNobody, true,
                   staging_.granule, staging_.chunk_length, staging_.granule}),
        feedback_(executor.stream),
        processor_{backend_for(call_.request.device), {executor.stream}, feedback_, kAlignment},
        codec_(call_.request, call_.arithmetic, {call_.rank, call_.size, std::nullopt}, processor_,
               workspace_, staging_.chunk_length,
               executor.staging + staging_.scratch_at(staging_.scratches)),
        moves_(call_.size, 0) {}

  void run() {
    const bool has_wire = call_.arithmetic.wire.has_value();
    for (int64_t round = 0; round * call_.size < schedule_.chunk_count(); ++round) {
      run_stage(round, 0, std::nullopt);
      run_stage(round, 1, has_wire ? Form::kCodes : Form::kInput);
      const Form result = has_wire ? Form::kResultCodes : Form::kOutput;
      run_stage(round, 2, schedule_.spreads_results() ? std::optional(result) : std::nullopt);
    }
  }

 private:
  void run_stage(int64_t round, int stage, std::optional<Form> arriving) {
    steps_.clear();
    for (int owner = 0; owner < call_.size; ++owner)
      schedule_.append(round * call_.size + owner, stage, steps_);
    if (arriving) {
      for (const Step& step : steps_.steps) {
        const End* sources = steps_.sources_of(step);
        for (const End* source = sources; source != sources + step.source_count; ++source) {
          if (source->is_peer()) moves_.from[source->index] = span_at(*source, step);
        }
      }
      moves_.longest = codec_.bytes_of(*arriving, schedule_.longest_in_round(round));
      executor_.move(std::exchange(moves_, Moves(call_.size, 0)));
    }
    for (const Step& step : steps_.steps) {
      if (!step.range.is_empty()) take(step);
    }
  }

  void take(const Step& step) {
    const End* sources = steps_.sources_of(step);
    const End& target = step.target;
    if (steps_.is_copy(step)) {
      const DeviceSpan source = span_at(*sources, step);
      if (target.is_peer()) {
        moves_.to[target.index] = source;
      } else {
        queue_copy(source.data, span_at(target, step).data, source.bytes, executor_.stream);
      }
      return;
    }
    std::vector<Frame> frames;
    for (const End* source = sources; source != sources + step.source_count; ++source) {
      const DeviceSpan span = span_at(*source, step);
      frames.push_back({span.data, span.bytes, source->form});
    }
    const DeviceSpan result = span_at(target, step);
    codec_.convert({frames.data(), static_cast<int>(frames.size())}, step.range, target.form,
                   result.data);
    if (target.is_peer()) moves_.to[target.index] = result;
  }

  DeviceSpan span_at(const End& end, const Step& step) const {
    const int64_t bytes = codec_.bytes_of(end.form, step.range.count());
    const int64_t offset = codec_.bytes_of(end.form, end.offset);
    if (end.kind == End::Kind::kInput) return {bytes_at(call_.request.input, offset), bytes};
    if (end.kind == End::Kind::kOutput) return {bytes_at(call_.request.output, offset), bytes};
    if (!end.is_peer()) return {executor_.staging + staging_.scratch_at(end.index) + offset, bytes};
    if (&end == &step.target)
      return {executor_.staging + staging_.frame_at(call_.size + end.index), bytes};
    if (steps_.is_copy(step) && step.target.kind == End::Kind::kOutput)
      return span_at(step.target, step);
    return {executor_.staging + staging_.frame_at(end.index), bytes};
  }

  const Executor& executor_;
  const Call& call_;
  Staging staging_;
  ReductionSchedule schedule_;
  GpuFeedback feedback_;
  Processor processor_;
  CodecWorkspace workspace_;
  Codec codec_;
  Steps steps_;
  Moves moves_;
};

}  // namespace

Moves plan_moves(const Call& call) {
  const Routes routes(call.request, call.rank, call.size);
  Moves moves(call.size, routes.longest().count());
  for (int peer = 0; peer < call.size; ++peer) {
    const Range to = routes.to(peer);
    const Range from = routes.from(peer);
    moves.to[peer] = {bytes_at(call.request.input, to.begin), to.count()};
    moves.from[peer] = {bytes_at(call.request.output, from.begin), from.count()};
  }
  return moves;
}

void Executor::run_movement() const {
  const Moves whole = plan_moves(call);
  const DeviceSpan own = whole.to[call.rank];
  queue_copy(own.data, whole.from[call.rank].data, own.bytes, stream);
  if (call.request.collective != Collective::kAllToAll) return move(whole);
  // All ranks cut alike, whether or not they work in place.
  const int64_t slot = kStagingBytes / call.size / kAlignment * kAlignment;
  const bool is_in_place = call.request.input == call.request.output;
  for (int64_t done = 0; done < whole.longest; done += slot) {
    Moves moves(call.size, std::min(slot, whole.longest - done));
    for (int peer = 0; peer < call.size; ++peer) {
      if (peer == call.rank) continue;
      std::byte* const source = whole.to[peer].data + done;
      moves.to[peer] = {is_in_place ? staging + peer * slot : source, moves.longest};
      moves.from[peer] = {whole.from[peer].data + done, moves.longest};
      queue_copy(source, moves.to[peer].data, moves.longest, stream);
    }
    move(moves);
  }
}

void Executor::run_reduction(const Hierarchy& flat) const { Reduction(*this, flat).run(); }

void check_wire_fits_staging(const Call& call) {
  if (!call.arithmetic.wire) return;
  const int64_t block = call.arithmetic.wire->block();
  if (block > kStagingBytes || Staging(call).chunk_length == 0) {
    fail(NCAST_UNSUPPORTED, "the wire's blocks have ", block, " elements, and those of ", call.size,
         " ranks do not fit in ", kStagingBytes >> 20, " MiB of scratch; use smaller blocks");
  }
}

}  // namespace narrowcast::cuda
