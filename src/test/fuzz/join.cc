// A rank hears a rendezvous that has the token, and says anything. It is rank 0, which calls no
// peer.

#include "bootstrap/join.h"

#include <thread>

#include "bootstrap/rendezvous.h"
#include "support.h"

namespace narrowcast::fuzz {
namespace {

using namespace bootstrap;

net::Stream await_rank(net::Listener& listener) {
  while (true) {
    std::vector<pollfd> events = listener.events();
    for_ever().nap(events.data(), events.size());
    std::vector<net::Accepted> callers = listener.admit();
    if (!callers.empty()) return std::move(callers.front().stream);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  net::Listener listener({"key"});
  Settings settings;
  settings.size = input.ConsumeIntegralInRange(1, 3);
  settings.transport = static_cast<net::Transport>(input.ConsumeIntegralInRange(0, 2));
  settings.meeting.socket_name = listener.listen(private_address(), true).to_string().substr(1);
  settings.meeting.token = "key";
  settings.timeout = std::chrono::minutes(1);
  std::thread rank([&] { fails([&] { join(settings, {}); }); });

  net::Stream stream = await_rank(listener);
  if (input.ConsumeBool()) {
    Message contacts{Message::Kind::kContacts, input.ConsumeRandomLengthString()};
    contacts.body.resize(settings.size * sizeof(net::Contact));
    contacts.write(stream, for_ever());
  }
  say_messages(stream, input);
  fall_silent(stream.socket());
  rank.join();
  return 0;
}

}  // namespace narrowcast::fuzz
