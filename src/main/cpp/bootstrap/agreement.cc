#include "bootstrap/agreement.h"

#include <algorithm>
#include <cstring>

namespace narrowcast::bootstrap {
namespace {

using os::bytes_of;

/// A letter's first byte, and what follows it.
enum Kind : char {
  kReport,      ///< A `Survivor`.
  kProposal,    ///< A `ProposalHead`, the survivors, and the absent ranks.
  kAcceptance,  ///< A `Ballot`.
  kObjection,   ///< Why the leader and its followers are too few.
};

struct ProposalHead {
  Ballot ballot;
  uint32_t survivor_count;
  uint32_t absent_count;
};

template <class Plain>
bool read(std::string_view& bytes, Plain& value) {
  if (bytes.size() < sizeof value) return false;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return true;
}

std::string write_proposal(const Verdict& proposal) {
  std::string letter =
      char{kProposal} +
      bytes_of(ProposalHead{proposal.ballot, static_cast<uint32_t>(proposal.survivors.size()),
                            static_cast<uint32_t>(proposal.absent.size())});
  for (const Survivor& survivor : proposal.survivors) letter += bytes_of(survivor);
  for (const int32_t rank : proposal.absent) letter += bytes_of(rank);
  return letter;
}

/// Returns nothing unless the ranks exist, are in order, and have `reader` among the survivors.
std::optional<Verdict> read_proposal(std::string_view bytes, int reader, int size) {
  ProposalHead head{};
  if (!read(bytes, head) || head.ballot == kNoBallot) return std::nullopt;
  Verdict proposal{head.ballot, {}, {}};
  int64_t previous = -1;
  bool has_reader = false;
  for (Survivor survivor{}; proposal.survivors.size() < head.survivor_count;) {
    if (!read(bytes, survivor) || survivor.former_rank <= previous) return std::nullopt;
    previous = survivor.former_rank;
    has_reader = has_reader || previous == reader;
    proposal.survivors.push_back(survivor);
  }
  for (int32_t rank = 0; proposal.absent.size() < head.absent_count;) {
    if (!read(bytes, rank) || rank < 0 || rank >= size) return std::nullopt;
    proposal.absent.push_back(rank);
  }
  if (!has_reader || previous >= size) return std::nullopt;
  return proposal;
}

}  // namespace

Agreement::Agreement(const Survivor& self, int size, Post& post)
    : self_(self),
      rank_(static_cast<int>(self.former_rank)),
      post_(post),
      standings_(size, Standing::kPresent),
      reports_{{rank_, self}} {}

void Agreement::receive(int sender, std::string_view letter) {
  char kind = 0;
  if (!read(letter, kind)) return;
  if (Survivor report{}; kind == kReport && read(letter, report) && report.former_rank == sender) {
    reports_.emplace(sender, report);
  }
  if (Ballot ballot = kNoBallot; kind == kAcceptance && read(letter, ballot)) {
    acceptances_[sender] = std::max(acceptances_[sender], ballot);
  }
  if (sender != leader_) return;
  if (kind == kObjection) objection_ = letter;
  if (kind != kProposal) return;
  std::optional<Verdict> proposal =
      read_proposal(letter, rank_, static_cast<int>(standings_.size()));
  if (!proposal || (!accepted_.empty() && proposal->ballot <= accepted_.rbegin()->first)) return;
  post_.send(leader_, char{kAcceptance} + bytes_of(proposal->ballot));
  accept(std::move(*proposal));
}

std::optional<Verdict> Agreement::advance() {
  if (!objection_.empty()) fail(NCAST_COLLECTIVE_FAILED, objection_);
  awaited_.clear();
  for (int rank = 0; rank < rank_; ++rank) {
    if (standing_of(rank) == Standing::kPresent) return follow(rank);
  }
  leader_ = rank_;
  return lead();
}

Standing Agreement::standing_of(int rank) {
  Standing& standing = standings_[rank];
  if (standing != Standing::kPresent || rank == rank_) return standing;
  standing = post_.standing_of(rank);
  const std::optional<Ballot> conclusion = post_.conclusion_of(rank);
  // A rank that has concluded with a verdict is alive, though it has closed this communicator.
  if (conclusion && standing != Standing::kCutOff) {
    standing = *conclusion == kNoBallot ? Standing::kExited : Standing::kPresent;
  }
  return standing;
}

std::optional<Verdict> Agreement::follow(int leader) {
  if (const Ballot conclusion = post_.conclusion_of(leader).value_or(kNoBallot)) {
    return take_up(leader, conclusion);
  }
  if (std::exchange(leader_, leader) != leader) post_.send(leader, char{kReport} + bytes_of(self_));
  awaited_.push_back(leader);
  return std::nullopt;
}

std::optional<Verdict> Agreement::lead() {
  std::vector<int> members;
  for (int rank = rank_; rank < static_cast<int>(standings_.size()); ++rank) {
    if (standing_of(rank) != Standing::kPresent) continue;
    if (const Ballot conclusion = post_.conclusion_of(rank).value_or(kNoBallot)) {
      return take_up(rank, conclusion);
    }
    members.push_back(rank);
    if (reports_.count(rank) == 0) awaited_.push_back(rank);
  }
  if (!awaited_.empty()) return std::nullopt;
  if (members != proposed_) propose(members);
  for (const int rank : members) {
    if (rank != rank_ && acceptances_[rank] != ballot_) awaited_.push_back(rank);
  }
  if (!awaited_.empty()) return std::nullopt;
  return accepted_.at(ballot_);
}

void Agreement::propose(const std::vector<int>& members) {
  // Later leaders are higher ranks, so ballots only grow.
  ballot_ = std::max(ballot_, static_cast<Ballot>(rank_) << 32) + 1;
  Verdict proposal{ballot_, {}, {}};
  // Where a host is silent the network is suspect, and so are its refusals.
  const bool has_cut = std::count(standings_.begin(), standings_.end(), Standing::kCutOff) != 0;
  for (int rank = 0; rank < static_cast<int>(standings_.size()); ++rank) {
    const Standing standing = standings_[rank];
    if (standing == Standing::kPresent) proposal.survivors.push_back(reports_.at(rank));
    if (standing == Standing::kCutOff || (standing == Standing::kRefusing && has_cut)) {
      proposal.absent.push_back(rank);
    }
  }
  require_enough(members, proposal.absent);
  const std::string letter = write_proposal(proposal);
  for (const int rank : members) {
    if (rank != rank_) post_.send(rank, letter);
  }
  proposed_ = members;
  accept(std::move(proposal));
}

void Agreement::require_enough(const std::vector<int>& members,
                               const std::vector<int32_t>& absent) {
  if (members.size() > absent.size()) return;
  if (members.size() == absent.size() && members.front() < absent.front()) return;
  const std::string objection =
      text("only ", net::list_ranks(members), " can carry on here, and ", net::list_ranks(absent),
           " cannot be reached but may be alive and do the same. So that there is only one job, ",
           "it takes a majority, or half with the lowest rank");
  for (const int rank : members) {
    if (rank != rank_) post_.send(rank, char{kObjection} + objection);
  }
  fail(NCAST_COLLECTIVE_FAILED, objection);
}

void Agreement::accept(Verdict proposal) {
  std::vector<Standing> proposed(standings_.size(), Standing::kExited);
  for (const int32_t rank : proposal.absent) proposed[rank] = Standing::kCutOff;
  for (const Survivor& survivor : proposal.survivors) {
    proposed[survivor.former_rank] = Standing::kPresent;
  }
  for (size_t rank = 0; rank < standings_.size(); ++rank) {
    if (standings_[rank] == Standing::kPresent) standings_[rank] = proposed[rank];
  }
  const Ballot ballot = proposal.ballot;
  accepted_.emplace(ballot, std::move(proposal));
}

Verdict Agreement::take_up(int rank, Ballot conclusion) const {
  // All of a verdict's survivors have accepted it.
  const auto verdict = accepted_.find(conclusion);
  if (verdict == accepted_.end()) {
    fail(NCAST_COLLECTIVE_FAILED, "rank ", rank, " and the others took rank ", rank_,
         " for lost, and have gone on without it");
  }
  return verdict->second;
}

}  // namespace narrowcast::bootstrap
