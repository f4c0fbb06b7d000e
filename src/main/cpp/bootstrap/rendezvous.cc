#include "bootstrap/rendezvous.h"

#include <algorithm>
#include <cerrno>

#include "base/log.h"

namespace narrowcast::bootstrap {

using os::Clock;
using os::Deadline;
using os::Descriptor;

namespace {

struct Prefix {
  Message::Kind kind;
  uint32_t bytes;
};

/// For a message that a member has begun, or that fills its socket.
Deadline briefly() { return {Clock::now() + std::chrono::seconds(5)}; }

void tell(const Descriptor& socket, const Message& message) {
  try {
    message.write(socket, briefly());
  } catch (const os::SystemError& error) {
    // If that rank is gone, the next read of its socket says so.
    NARROWCAST_LOG(kDebug, kJoin, -1) << "the rendezvous cannot answer a rank: " << error.what();
  }
}

}  // namespace

Message Message::read(const Descriptor& socket, const Deadline& deadline) {
  Prefix prefix{};
  read_all(socket, &prefix, sizeof prefix, deadline);
  if (prefix.bytes > net::kMostRanks * sizeof(net::Contact)) {
    throw os::SystemError("", EPROTO);
  }
  Message message{prefix.kind, std::string(prefix.bytes, '\0')};
  read_all(socket, message.body.data(), message.body.size(), deadline);
  return message;
}

void Message::write(const Descriptor& socket, const Deadline& deadline) const {
  const std::string bytes = os::bytes_of(Prefix{kind, static_cast<uint32_t>(body.size())}) + body;
  write_all(socket, bytes.data(), bytes.size(), deadline);
}

Rendezvous::Rendezvous(const os::Address& address, const std::string& token, Lifetime lifetime)
    : lifetime_(lifetime),
      listener_(token),
      address_(listener_.listen(address, !token.empty())),
      thread_([this] { serve(); }) {
  NARROWCAST_LOG(kInfo, kJoin, -1) << "a rendezvous listens at " << address_.to_string();
}

Rendezvous::~Rendezvous() {
  is_closing_ = true;
  waker_.wake();
  thread_.join();
}

void Rendezvous::serve() {
  try {
    while (!is_closing_) step();
    fail_all("the rendezvous was closed");
  } catch (const os::SystemError& error) {
    const int size = members_.empty() ? 1 : world_size();
    const std::string cause =
        error.with_need(text("The rendezvous needs ", size, " descriptors, one for each rank. ",
                             net::descriptors_needed(size)));
    fail_all("the rendezvous failed: " + cause);
    // That has freed descriptors, with which the ranks that come later can be told too.
    if (size > 1) return serve();
    listener_.close();
  } catch (const std::exception& error) {
    listener_.close();
    fail_all(text("the rendezvous failed: ", error.what()));
  }
}

void Rendezvous::step() {
  std::vector<pollfd> events;
  std::vector<int> ranks;
  for (const auto& [rank, member] : members_) {
    events.push_back({member.socket.get(), POLLIN, 0});
    ranks.push_back(rank);
  }
  events.push_back(waker_.event());
  for (const pollfd& event : listener_.events()) events.push_back(event);
  const Deadline deadline{members_.empty() ? Clock::time_point::max() : deadline_};
  deadline.nap(events.data(), events.size(), std::chrono::seconds(1));

  for (size_t i = 0; i < ranks.size() && !members_.empty(); ++i) {
    if (events[i].revents != 0) hear(ranks[i]);
  }
  for (net::Accepted& caller : listener_.admit()) welcome(std::move(caller));
  if (!members_.empty() && Clock::now() >= deadline_) fail_all(cause_of_timeout());
}

void Rendezvous::welcome(net::Accepted caller) {
  const auto applicant = caller.introduction.as<Applicant>();
  if (applicant.rank < 0 || applicant.rank >= applicant.size || applicant.size > net::kMostRanks) {
    return;
  }
  if (const std::string conflict = conflict_with(applicant); !conflict.empty()) {
    latecomers_ = world_size() - static_cast<int>(members_.size());
    fail_all(conflict);
  }
  if (!failure_.empty()) {
    tell(caller.socket, {Message::Kind::kFailed, failure_});
    --latecomers_;
    return;
  }

  using std::chrono::milliseconds;
  const auto deadline =
      Clock::now() + std::clamp<milliseconds>(milliseconds(applicant.milliseconds_left),
                                              milliseconds::zero(), os::kLongestTimeout);
  deadline_ = members_.empty() ? deadline : std::min(deadline_, deadline);
  members_.emplace(applicant.rank, Member{std::move(caller.socket), applicant});
  if (!is_complete()) return;
  Message contacts{Message::Kind::kContacts, ""};
  for (const auto& [rank, member] : members_)
    contacts.body += os::bytes_of(member.applicant.contact);
  tell_all(contacts);
}

std::string Rendezvous::conflict_with(const Applicant& applicant) const {
  if (members_.empty()) return "";
  if (applicant.size != world_size()) {
    return text("the ranks disagree on the world size: rank ", members_.begin()->first, " says ",
                world_size(), " and rank ", applicant.rank, " says ", applicant.size);
  }
  const auto twin = members_.find(applicant.rank);
  if (twin == members_.end()) return "";
  return text("rank ", applicant.rank, " joined twice (pid ",
              twin->second.applicant.contact.process, " and pid ", applicant.contact.process,
              "); give each rank its own number");
}

void Rendezvous::hear(int rank) {
  Member& member = members_.at(rank);
  try {
    const Message message = Message::read(member.socket, briefly());
    if (message.kind == Message::Kind::kFailed) return fail_all(message.body);
    if (message.kind != Message::Kind::kConnected || !is_complete()) {
      return fail_all(text("rank ", rank, " spoke out of turn during the join"));
    }
  } catch (const os::SystemError&) {
    return fail_all(
        text("rank ", rank, " (pid ", member.applicant.contact.process, ") died during the join"));
  }
  member.is_connected = true;
  const auto is_connected = [](const auto& entry) { return entry.second.is_connected; };
  if (!std::all_of(members_.begin(), members_.end(), is_connected)) return;
  // Closed first, so that a rank that joins again at once waits for the next rendezvous.
  if (lifetime_ == Lifetime::kOneWorld) listener_.close();
  tell_all({Message::Kind::kConnected, ""});
  members_.clear();
}

void Rendezvous::tell_all(const Message& message) {
  for (const auto& [rank, member] : members_) tell(member.socket, message);
}

void Rendezvous::fail_all(const std::string& cause) {
  failure_ = cause;
  tell_all({Message::Kind::kFailed, cause});
  members_.clear();
}

std::string Rendezvous::cause_of_timeout() const {
  std::vector<int> absent;
  std::vector<int> unconnected;
  for (int rank = 0; rank < world_size(); ++rank) {
    const auto member = members_.find(rank);
    if (member == members_.end()) {
      absent.push_back(rank);
    } else if (!member->second.is_connected) {
      unconnected.push_back(rank);
    }
  }
  if (absent.empty()) {
    return text("timed out while ", net::list_ranks(unconnected), " connected to the others. ",
                "Check that every rank is running and can reach the others' addresses");
  }
  return text("timed out because ", net::list_ranks(absent), " never joined. ",
              "Check that every rank was started with this rendezvous, or raise the timeout");
}

}  // namespace narrowcast::bootstrap
