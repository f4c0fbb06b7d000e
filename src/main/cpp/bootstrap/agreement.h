#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/directory.h"

/// How the survivors of a communicator agree on who is left. It knows no socket and no clock.
///
/// The leader is the lowest rank that is present, so it changes when that one is lost.
///
/// 1. Each rank reports to the leader, and to the next one if that is lost.
/// 2. Once all who are present have reported, and are enough, the leader proposes them.
/// 3. Each accepts, and with that gives up for good on the ranks that the proposal leaves out.
/// 4. Once all have accepted, the leader concludes. If one is lost first, it proposes again.
///
/// A rank concludes on its own leader's word alone, and tells its conclusion to anyone who calls.
/// A new leader waits for every present rank's report or conclusion. So if a lost leader's word
/// has reached any survivor, the new leader takes it up, and all survivors end with one verdict.
///
/// Two parts of a network cannot both be enough, since each counts the other among the ranks that
/// may be alive.
namespace narrowcast::bootstrap {

/// What a rank brings to a shrink. Plain data, which travels as it is.
struct Survivor {
  int64_t finished_calls;
  int64_t former_rank;
  net::Contact contact;
};

/// Names a proposal. No two of one shrink have the same.
using Ballot = uint64_t;

/// The conclusion of a rank that has given up, and will never carry on.
inline constexpr Ballot kNoBallot = 0;

struct Verdict {
  Ballot ballot;
  /// In their former order.
  std::vector<Survivor> survivors;
  /// The ranks that are left out although they may be alive.
  std::vector<int32_t> absent;
};

/// What one rank knows of another.
enum class Standing : uint8_t {
  kPresent,
  kExited,
  /// Another host refuses calls to it. It has exited, unless a firewall answers in its place.
  kRefusing,
  kCutOff,
};

/// One rank's part.
class Agreement {
 public:
  /// Letters between two ranks arrive unless one is lost, but a later one may replace an earlier.
  class Post {
   public:
    virtual Standing standing_of(int rank) = 0;

    /// It is known no later than that the rank has closed or exited.
    virtual std::optional<Ballot> conclusion_of(int rank) = 0;

    virtual void send(int rank, std::string letter) = 0;

   protected:
    ~Post() = default;
  };

  Agreement(const Survivor& self, int size, Post& post);

  /// Ignores a letter that is malformed, or out of date.
  void receive(int sender, std::string_view letter);

  /// Returns the verdict once there is one, which the caller must then make known as this rank's
  /// conclusion. Throws NCAST_COLLECTIVE_FAILED if this rank may not carry on.
  std::optional<Verdict> advance();

  /// The ranks for whose letters the latest `advance` waited in vain.
  const std::vector<int>& awaited() const { return awaited_; }

 private:
  Standing standing_of(int rank);
  std::optional<Verdict> follow(int leader);
  std::optional<Verdict> lead();
  void propose(const std::vector<int>& members);
  void require_enough(const std::vector<int>& members, const std::vector<int32_t>& absent);
  void accept(Verdict proposal);
  Verdict take_up(int rank, Ballot conclusion) const;

  Survivor self_;
  int rank_;
  Post& post_;
  /// By rank. Only `kPresent` ever changes.
  std::vector<Standing> standings_;
  std::map<Ballot, Verdict> accepted_;
  std::vector<int> awaited_;

  // As a follower.
  int leader_ = -1;
  std::string objection_;

  // As the leader.
  std::map<int, Survivor> reports_;
  std::vector<int> proposed_;
  Ballot ballot_ = kNoBallot;
  std::map<int, Ballot> acceptances_;
};

}  // namespace narrowcast::bootstrap
