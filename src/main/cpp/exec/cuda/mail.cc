#include "exec/cuda/mail.h"

namespace narrowcast::cuda {

void Mail::post(int peer, Kind kind, Letter letter) {
  has_moved_ = true;
  if (peer == mesh_.rank()) return boxes_[peer].incoming[kind].push_back(std::move(letter));
  letter.bytes.push_back(std::byte{kind});
  boxes_[peer].outgoing.push_back(std::move(letter));
}

const Mail::Letter* Mail::peek(int peer, Kind kind) {
  Box& box = boxes_[peer];
  if (box.incoming[kind].empty() && peer != mesh_.rank()) fetch(peer, box);
  if (!box.incoming[kind].empty()) return &box.incoming[kind].front();
  box.is_awaited = peer != mesh_.rank();
  return nullptr;
}

void Mail::pop(int peer, Kind kind) {
  boxes_[peer].incoming[kind].pop_front();
  has_moved_ = true;
}

net::Link* Mail::link_of(int peer, Box& box) {
  if (box.link != nullptr) return box.link;
  box.link = mesh_.link(peer);
  has_moved_ |= box.link != nullptr;
  return box.link;
}

void Mail::fetch(int peer, Box& box) {
  net::Link* const link = link_of(peer, box);
  while (const net::Header* header = link != nullptr ? link->peek() : nullptr) {
    const size_t bytes = header->bytes - size_t{1};
    const std::byte* const payload = bytes <= kLongestLetter ? link->payload() : nullptr;
    if (bytes > kLongestLetter || (payload != nullptr && payload[bytes] >= std::byte{kKindCount})) {
      fail(NCAST_COLLECTIVE_FAILED, "rank ", peer, " sent a malformed message");
    }
    if (payload == nullptr) return;
    box.incoming[static_cast<int>(payload[bytes])].push_back(
        {header->tag, {payload, payload + bytes}});
    link->release();
    has_moved_ = true;
  }
}

bool Mail::push() {
  bool is_done = true;
  for (auto& [peer, box] : boxes_) {
    net::Link* const link = box.outgoing.empty() ? box.link : link_of(peer, box);
    for (; link != nullptr && !box.outgoing.empty() && link->can_send(); box.outgoing.pop_front()) {
      const Letter& letter = box.outgoing.front();
      link->send({letter.tag, static_cast<uint32_t>(letter.bytes.size())}, letter.bytes.data());
      has_moved_ = true;
    }
    box.is_flushed = (link == nullptr || link->flush()) && box.outgoing.empty();
    is_done &= box.is_flushed || box.has_left;
  }
  return is_done;
}

std::vector<pollfd> Mail::prepare_to_sleep() {
  has_moved_ = false;
  std::vector<pollfd> events;
  for (auto& [peer, box] : boxes_) {
    if (!std::exchange(box.is_awaited, false) && box.is_flushed) continue;
    const pollfd event = box.link != nullptr ? box.link->prepare_to_sleep() : pollfd{-1, 0, 0};
    box.has_left = box.link != nullptr ? box.link->peer() != net::Link::Peer::kPresent
                                       : mesh_.control().has_failed_to_link(peer);
    if (!box.has_left) events.push_back(event);
  }
  return events;
}

std::optional<int> Mail::lost_peer() const {
  for (const auto& [peer, box] : boxes_) {
    if (box.has_left && box.is_awaited) return peer;
  }
  return std::nullopt;
}

bool Mail::has_closed(int peer) const {
  const net::Link* link = boxes_.at(peer).link;
  return (link != nullptr && link->peer() == net::Link::Peer::kClosed) ||
         mesh_.control().presence(peer) == net::Control::Presence::kClosed;
}

}  // namespace narrowcast::cuda
