#include "bootstrap/shrink.h"

#include <algorithm>

#include "base/log.h"
#include "bootstrap/agreement.h"

namespace narrowcast::bootstrap {
namespace {

using net::Control;
using os::Clock;

/// How long the leader lets ranks report before it calls the others to see if they are alive. It
/// spares most of them a second connection.
constexpr std::chrono::milliseconds kTimeToReport{30};

class ControlPost final : public Agreement::Post {
 public:
  ControlPost(net::Mesh& mesh, int32_t number, const std::vector<int>& excluded)
      : directory_(mesh.directory()),
        control_(mesh.control()),
        number_(number),
        excluded_(excluded) {}

  Standing standing_of(int rank) override {
    if (std::binary_search(excluded_.begin(), excluded_.end(), rank)) return Standing::kExited;
    const Control::Reach reach = control_.reach(rank);
    const Control::Presence presence = control_.presence(rank);
    if (presence == Control::Presence::kCutOff) return Standing::kCutOff;
    if (presence != Control::Presence::kPresent) return Standing::kExited;
    if (reach != Control::Reach::kRefused) return Standing::kPresent;
    return directory_.is_remote(rank) ? Standing::kRefusing : Standing::kExited;
  }

  std::optional<Ballot> conclusion_of(int rank) override {
    const std::optional<std::string> body = control_.conclusion_of(rank, number_);
    Ballot ballot = kNoBallot;
    if (!body || body->size() != sizeof ballot) return std::nullopt;
    std::memcpy(&ballot, body->data(), sizeof ballot);
    return ballot;
  }

  void send(int rank, std::string letter) override {
    control_.post(rank, number_, std::move(letter));
  }

 private:
  const net::Directory& directory_;
  Control& control_;
  int32_t number_;
  const std::vector<int>& excluded_;
};

int32_t number_of_shrink(const std::vector<int>& excluded, int use) {
  std::string name = os::bytes_of(use);
  for (const int rank : excluded) name += os::bytes_of(rank);
  int32_t number = 0;
  std::memcpy(&number, net::sha256(name).data(), sizeof number);
  return number;
}

Verdict await_verdict(net::Mesh& mesh, int32_t number, Agreement& agreement,
                      net::Interruption interruption) {
  Control& control = mesh.control();
  const Clock::time_point start = Clock::now();
  os::Timeout timeout(start, mesh.timeout());
  while (true) {
    control.news().reset();
    for (const Control::Letter& letter : control.take_letters(number)) {
      agreement.receive(letter.sender, letter.body);
    }
    if (std::optional<Verdict> verdict = agreement.advance()) return std::move(*verdict);
    const Clock::time_point now = Clock::now();
    timeout.skip_absence(now);
    if (interruption()) fail(NCAST_COLLECTIVE_FAILED, "the calling thread was interrupted");
    if (now >= timeout.deadline.time) {
      fail(NCAST_COLLECTIVE_FAILED, "timed out after ", os::in_seconds(mesh.timeout()),
           " waiting for ", net::list_ranks(agreement.awaited()),
           ". Check that every live rank calls shrink, or end the ones that hang");
    }
    if (now - start >= kTimeToReport) {
      for (const int rank : agreement.awaited()) control.keep(rank);
    }
    os::Event event = control.news().event();
    timeout.deadline.nap(&event, 1, kTimeToReport);
  }
}

Shrinker::Result enter(const Verdict& verdict, net::Mesh& former, net::Listener listener) {
  Ancestry ancestry;
  std::vector<net::Contact> contacts;
  int rank = 0;
  for (const Survivor& survivor : verdict.survivors) {
    if (survivor.former_rank < former.rank()) ++rank;
    ancestry.former_ranks.push_back(static_cast<int32_t>(survivor.former_rank));
    ancestry.finished_calls.push_back(survivor.finished_calls);
    contacts.push_back(survivor.contact);
  }
  net::Network network = former.directory().network();
  network.epoch = verdict.ballot;
  Membership membership(rank, std::move(contacts), network, std::move(listener), former.timeout());
  membership.mesh->connect_unconfirmed();
  return {std::move(membership), std::move(ancestry)};
}

}  // namespace

Shrinker::Result Shrinker::shrink(std::vector<int> excluded, int64_t finished_calls,
                                  const Ancestry& ancestry, net::Interruption interruption) {
  if (has_given_up_) {
    fail(NCAST_COLLECTIVE_FAILED, "an earlier shrink failed, so the others count this rank out");
  }
  std::sort(excluded.begin(), excluded.end());
  excluded.erase(std::unique(excluded.begin(), excluded.end()), excluded.end());
  const int32_t number = number_of_shrink(excluded, uses_[excluded]++);
  Control& control = mesh_.control();
  try {
    net::Port port(mesh_.directory().network());
    std::shared_ptr<net::Signpost> signpost = control.signpost();
    ControlPost post(mesh_, number, excluded);
    Agreement agreement({finished_calls, mesh_.rank(), port.contact}, mesh_.size(), post);
    const Verdict verdict = await_verdict(mesh_, number, agreement, interruption);
    control.conclude(number, os::bytes_of(verdict.ballot));

    Result result = enter(verdict, mesh_, std::move(port.listener));
    result.ancestry.lasting_signposts = ancestry.lasting_signposts;
    if (!verdict.absent.empty()) result.ancestry.lasting_signposts.push_back(signpost);
    result.ancestry.signpost = std::move(signpost);
    NARROWCAST_LOG(kInfo, kJoin, mesh_.rank())
        << "carries on as rank " << result.membership.mesh->rank() << " of "
        << verdict.survivors.size();
    return result;
  } catch (...) {
    has_given_up_ = true;
    // Peers heed the first conclusion, if there has been one.
    control.conclude(number, os::bytes_of(kNoBallot));
    throw;
  }
}

}  // namespace narrowcast::bootstrap
