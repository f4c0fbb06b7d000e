// A rank hears a rendezvous that has the token, and says anything. It is rank 0, which calls no
// peer.

#include "collective/join.h"

#include <thread>

#include "collective/rendezvous.h"
#include "support.h"

namespace narrowcast::fuzz {
namespace {

using namespace collective;

Descriptor await_rank(transport::Gate& gate) {
  while (true) {
    std::vector<pollfd> events = gate.events();
    for_ever().nap(events.data(), events.size());
    std::vector<transport::Guest> guests = gate.admit();
    if (!guests.empty()) return std::move(guests.front().socket);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  transport::Gate gate("key");
  Settings settings;
  settings.size = input.ConsumeIntegralInRange(1, 3);
  settings.transport = static_cast<transport::Transport>(input.ConsumeIntegralInRange(0, 2));
  settings.meeting.socket_name = gate.listen(private_address(), true).to_string().substr(1);
  settings.meeting.token = "key";
  settings.timeout = std::chrono::minutes(1);
  std::thread rank([&] { fails([&] { join(settings, {}); }); });

  const Descriptor socket = await_rank(gate);
  if (input.ConsumeBool()) {
    Message cards{Message::Kind::kCards, input.ConsumeRandomLengthString()};
    cards.body.resize(settings.size * sizeof(transport::Card));
    cards.write(socket, for_ever());
  }
  say_messages(socket, input);
  fall_silent(socket);
  rank.join();
  return 0;
}

}  // namespace narrowcast::fuzz
