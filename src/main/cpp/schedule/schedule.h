#pragma once

#include <cstdint>
#include <vector>

#include "schedule/range.h"

/// Schedules say, as plain data, what one rank does in a collective. They touch no buffer and no
/// socket: an executor does.
namespace narrowcast::collective {

/// What the values of a range have become. The codec knows how each form is laid out.
enum class Form : uint8_t {
  kBytes,         ///< Data that is only moved. Its ranges and offsets count bytes.
  kInput,         ///< One rank's elements.
  kPartial,       ///< Several ranks' elements, combined with no rounding.
  kCodes,         ///< One rank's elements, or one host's partial result, on a lossy wire.
  kCodesPartial,  ///< Several hosts' codes, combined with no rounding.
  kResultCodes,   ///< The result on a lossy wire.
  kOutput,        ///< The result's elements.
};

/// Where a step reads or writes.
struct End {
  enum class Kind : uint8_t { kPeer, kInput, kOutput, kScratch, kNowhere };

  Kind kind;
  Form form;
  /// The peer's rank, or which scratch buffer.
  int32_t index = 0;
  /// Where in its memory the range starts, in elements.
  int64_t offset = 0;

  static End peer(int rank, Form form) { return {Kind::kPeer, form, rank}; }

  /// For an empty frame.
  static End nowhere() { return {Kind::kNowhere, Form::kBytes}; }

  bool is_peer() const { return kind == Kind::kPeer; }
};

/// Takes a range from its sources to its target. With a peer that is one frame, even if the range
/// is empty. With one source of the target's form it is a send, a receive or a copy; otherwise the
/// codec encodes, merges, folds or decodes, taking the sources in order.
struct Step {
  Range range;
  End target;
  uint32_t first_source;
  uint32_t source_count;
};

/// Steps in the order of their execution.
struct Steps {
  std::vector<Step> steps;
  std::vector<End> sources;

  void add(Range range, const End& source, const End& target) {
    start(range, target);
    add_source(source);
  }

  void start(Range range, const End& target) {
    steps.push_back({range, target, static_cast<uint32_t>(sources.size()), 0});
  }

  void add_source(const End& source) {
    sources.push_back(source);
    ++steps.back().source_count;
  }

  const End* sources_of(const Step& step) const { return sources.data() + step.first_source; }

  bool is_copy(const Step& step) const {
    return step.source_count == 1 && sources_of(step)->form == step.target.form;
  }

  void clear() {
    steps.clear();
    sources.clear();
  }
};

/// One rank's part in a collective. The data is cut into chunks, each of which goes through the
/// same stages; the steps are made as they are needed, so memory does not grow with the data.
class Schedule {
 public:
  virtual ~Schedule() = default;

  int64_t chunk_count() const { return chunk_count_; }
  int stage_count() const { return static_cast<int>(lags_.size()); }

  /// Appends a chunk's steps in one stage. Ask for each chunk's stages once, and in order.
  virtual void append(int64_t chunk, int stage, Steps& steps) = 0;

  /// Appends the next steps of a pipeline through all chunks, until `steps` has `enough`. Returns
  /// whether any may be left.
  ///
  /// Chunk k is in stage s at time k + lag(s), and the two ends of a link agree on the time at
  /// which each frame is sent and received. A link carries at most one frame towards the top of a
  /// hierarchy and one from it for as long as a frame is under way. So ranks that take the steps in
  /// this order never wait in a circle, if a link holds four frames.
  bool advance(Steps& steps, size_t enough) {
    const int64_t end = chunk_count_ + lags_.back();
    for (; time_ < end && steps.steps.size() < enough; ++time_) {
      for (int stage = 0; stage < stage_count(); ++stage) {
        const int64_t chunk = time_ - lags_[stage];
        if (chunk >= 0 && chunk < chunk_count_) append(chunk, stage, steps);
      }
    }
    return time_ < end;
  }

 protected:
  /// Returns the number of a scratch buffer that is a chunk's until `release`.
  int acquire(int64_t chunk) {
    const auto spare = std::find(holders_.begin(), holders_.end(), kNobody);
    if (spare != holders_.end()) {
      *spare = chunk;
      return static_cast<int>(spare - holders_.begin());
    }
    holders_.push_back(chunk);
    return static_cast<int>(holders_.size()) - 1;
  }

  /// The buffer that a chunk has, or -1.
  int scratch_of(int64_t chunk) const {
    const auto held = std::find(holders_.begin(), holders_.end(), chunk);
    return held == holders_.end() ? -1 : static_cast<int>(held - holders_.begin());
  }

  void release(int scratch) {
    if (scratch >= 0) holders_[scratch] = kNobody;
  }

  int64_t chunk_count_ = 0;
  /// By stage, and never falling.
  std::vector<int64_t> lags_;

 private:
  static constexpr int64_t kNobody = -1;

  int64_t time_ = 0;
  std::vector<int64_t> holders_;
};

}  // namespace narrowcast::collective
