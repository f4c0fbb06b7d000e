// How `Control` carries the letters of a shrink, which it never reads.

#include "net/control.h"

namespace narrowcast::net {

void Control::post(int peer, int32_t shrink, std::string body) {
  const std::lock_guard lock(mutex_);
  Peer& addressee = peers_[peer];
  addressee.letter = Notice{Notice::Kind::kLetter, shrink, std::move(body)};
  addressee.carrier = nullptr;
  start_keeping(peer);
  for (Session& session : sessions_) {
    if (session.peer == peer) hand_letter_to(session);
  }
  work_.wake();
}

void Control::hand_letter_to(Session& session) {
  Peer& peer = peers_[session.peer];
  if (!peer.letter || peer.carrier != nullptr || session.is_over) return;
  peer.carrier = &session;
  session.stream.tell(*peer.letter);
}

std::vector<Control::Letter> Control::take_letters(int32_t shrink) {
  const std::lock_guard lock(mutex_);
  return std::exchange(letters_[shrink], {});
}

void Control::conclude(int32_t shrink, std::string body) {
  const std::lock_guard lock(mutex_);
  spread({Notice::Kind::kConcluded, shrink, std::move(body)});
}

std::optional<std::string> Control::conclusion_of(int peer, int32_t shrink) const {
  const std::lock_guard lock(mutex_);
  const std::map<int32_t, std::string>& conclusions = known(peer).conclusions;
  const auto found = conclusions.find(shrink);
  if (found == conclusions.end()) return std::nullopt;
  return found->second;
}

std::shared_ptr<Signpost> Control::signpost() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Signpost> signpost = signpost_.lock();
  if (!signpost) signpost_ = signpost = std::make_shared<Signpost>(directory_.network().epoch);
  return signpost;
}

}  // namespace narrowcast::net
