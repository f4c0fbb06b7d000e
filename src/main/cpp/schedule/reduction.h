#pragma once

#include "schedule/chunk_trees.h"
#include "schedule/request.h"
#include "schedule/schedule.h"

namespace narrowcast::collective {

/// Who quantizes what a lossy wire carries.
enum class Quantizer : uint8_t { kNobody, kRank, kHost };

/// How a reduction is laid over a hierarchy.
struct ReductionShape {
  /// How the top's children come to a result.
  enum class Top : uint8_t {
    kOwners,    ///< Each chunk has one owner.
    kRoot,      ///< The root owns every chunk. For a flat hierarchy.
    kAllPairs,  ///< All send to all, and each folds everything.
    kDoubling,  ///< They swap partial results with one partner after another: 1, 2, 4... away.
  };

  const Hierarchy& hierarchy;
  Top top;
  Quantizer quantizer;
  /// Whether every rank hears from every other at once, and not through the owner of the first
  /// chunk. The hierarchy must be flat.
  bool is_direct;
  /// A share is not cut shorter than this to spread the work.
  int64_t shortest_share;
  /// The most elements in a chunk. It is a multiple of `granule`, at which chunks start.
  int64_t chunk_length;
  int64_t granule;
};

/// An allReduce, a reduce, a reduceScatter or a barrier. Each chunk goes up its tree, and is
/// combined at each group's owner; the result comes down to the ranks whose output it is.
///
/// The first chunk goes up from all and comes down to all, even if empty. So no rank finishes
/// unless every rank has made the same call.
class ReductionSchedule final : public Schedule {
 public:
  ReductionSchedule(const Request& request, int rank, const ReductionShape& shape);

  void append(int64_t chunk, int stage, Steps& steps) override;

  /// Chunks that are this far apart have the same owners.
  int64_t period() const { return trees_.period(); }
  int64_t period_below_top() const { return trees_.period_below_top(); }

  /// The most elements in any of the `period()` chunks of a round.
  int64_t longest_in_round(int64_t round) const;

  /// Whether any result goes to a rank other than the one that folds it.
  bool spreads_results() const;

 private:
  using Group = Hierarchy::Group;

  struct Chunk {
    int64_t number;
    Range range;
    int first_owned_depth;
  };

  /// The elements whose chunks go through one of the trees.
  Range share(int64_t tree) const;
  int64_t longest_share() const;

  bool needs_result(const Group& group, Range range) const;
  bool greets(const Chunk& chunk) const;
  bool is_all_output(const Chunk& chunk) const;
  bool is_doubling() const;
  const Group& partner(int round) const;

  /// The form of what goes up from a group, and of what comes down.
  Form form_of(const Group& group) const;
  Form result_form() const;

  /// Where this rank's value of a chunk, or its result, waits for the next stage.
  End own_value(const Chunk& chunk, Form form) const;
  End result_place(const Chunk& chunk, bool is_new);
  End output_place(const Chunk& chunk) const;

  /// Adds the step that takes the values of a group's children to `target()`, and returns that.
  template <class Target>
  End combine(const Chunk& chunk, int depth, const Target& target, Steps& steps);

  void ascend(const Chunk& chunk, int depth, Steps& steps);
  void fold_at_top(const Chunk& chunk, int round, Steps& steps);
  void send_to_partners(const Chunk& chunk, int round, const End& value, Steps& steps) const;
  void publish(const Chunk& chunk, int depth, Steps& steps);
  void descend(const Chunk& chunk, int depth, Steps& steps);
  void write_output(const Chunk& chunk, Steps& steps);

  const Request& request_;
  ReductionShape shape_;
  /// The elements of the flat input, and those whose results this rank's output holds.
  int64_t total_;
  Range window_;
  ChunkTrees trees_;
  /// Whether each rank owns its own output, as far as granules allow.
  bool owns_outputs_;
  bool is_exchange_;
  int top_rounds_;
};

}  // namespace narrowcast::collective
