#include "exec/cuda/round.h"

namespace narrowcast::cuda {

using namespace collective;

RoundPlanner::RoundPlanner(const Call& call, const Staging& staging, std::byte* memory,
                           const Codec& codec)
    : call_(call),
      staging_(staging),
      memory_(memory),
      codec_(codec),
      schedule_(call.request, call.rank, staging.shape()) {}

int RoundPlanner::column_count() const {
  return staging_.follows_hosts()
             ? static_cast<int>(schedule_.period() / schedule_.period_below_top())
             : 1;
}

Round RoundPlanner::plan(int64_t number) {
  Round round;
  round.longest = schedule_.longest_in_round(number);
  next_kept_ = staging_.kept_at(number);
  kept_end_ = next_kept_ + staging_.kept_bytes();
  next_transient_.fill(staging_.transient_at());
  const int64_t period = schedule_.period();
  const int first_stage = (Round::kStageCount - schedule_.stage_count()) / 2;
  for (int64_t tree = 0; tree < period; ++tree) {
    const auto column = static_cast<int>(tree * column_count() / period);
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      steps_.clear();
      schedule_.append(number * period + tree, stage, steps_);
      for (const Step& step : steps_.steps) {
        // The ranks compare their calls by other means than empty frames.
        if (!step.range.is_empty()) add_step(step, first_stage + stage, column, round);
      }
    }
  }
  return round;
}

void RoundPlanner::add_step(const Step& step, int stage, int column, Round& round) {
  const End* const sources = steps_.sources_of(step);
  const End& target = step.target;
  const int64_t count = step.range.count();
  const auto send = [&](DeviceSpan span) {
    round.stages[stage + 1].posts.push_back({{true, target.index, span}, column});
  };
  const auto receive = [&](const End& source, DeviceSpan span) {
    round.stages[stage].posts.push_back({{false, source.index, span}, column});
    return span;
  };
  if (steps_.is_copy(step) && target.is_peer()) return send(find(*sources, count));
  if (steps_.is_copy(step) && sources->is_peer()) {
    receive(*sources, find_target(target, count, stage));
    return;
  }
  std::vector<Frame> frames;
  for (const End* source = sources; source != sources + step.source_count; ++source) {
    DeviceSpan span;
    if (!source->is_peer()) {
      span = find(*source, count);
    } else if (stage != Round::kCombineHost || !staging_.fuses_host_sums()) {
      span = receive(*source, take(source->form, count, stage, !Round::is_within_host(stage)));
    }
    frames.push_back(
        {span.data, span.bytes, source->form, source->is_peer() ? source->index : call_.rank});
  }
  const DeviceSpan result =
      target.is_peer() ? take(target.form, count, stage, true) : find_target(target, count, stage);
  round.stages[stage].conversions.push_back({step.range, std::move(frames), target.form, result,
                                             target.is_peer() ? target.index : call_.rank, column});
  if (target.is_peer()) send(result);
}

DeviceSpan RoundPlanner::find(const End& end, int64_t count) const {
  const void* const start = end.kind == End::Kind::kInput    ? call_.request.input
                            : end.kind == End::Kind::kOutput ? call_.request.output
                                                             : scratch_.at(end.index);
  return {bytes_at(start, codec_.bytes_of(end.form, end.offset)), codec_.bytes_of(end.form, count)};
}

DeviceSpan RoundPlanner::find_target(const End& end, int64_t count, int stage) {
  if (end.kind != End::Kind::kScratch) return find(end, count);
  const DeviceSpan span = take(end.form, count, stage, stage != Round::kWriteOutput);
  scratch_.resize(std::max<size_t>(scratch_.size(), end.index + 1));
  scratch_[end.index] = span.data;
  return span;
}

DeviceSpan RoundPlanner::take(Form form, int64_t count, int stage, bool is_kept) {
  const int64_t bytes = codec_.bytes_of(form, count);
  int64_t& next = is_kept ? next_kept_ : next_transient_[stage > Round::kCombineTop ? 1 : 0];
  std::byte* const data = memory_ + std::exchange(next, next + aligned_in_staging(bytes));
  if (next > (is_kept ? kept_end_ : staging_.room_at())) {
    fail(NCAST_DEVICE_FAILED, "a round of the schedule has outgrown its staging");
  }
  return {data, bytes};
}

}  // namespace narrowcast::cuda
