// A rendezvous hears ranks that have the token, and say anything.

#include "bootstrap/rendezvous.h"

#include <vector>

#include "support.h"

namespace narrowcast::fuzz {

using namespace bootstrap;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const Rendezvous rendezvous(private_address(), {"key"}, Rendezvous::Lifetime::kUntilClosed);
  std::vector<net::Stream> ranks(input.ConsumeIntegralInRange(1, 4));
  for (net::Stream& stream : ranks) {
    const Applicant applicant{
        small_or_any(input), small_or_any(input), input.ConsumeIntegral<int64_t>(), {}};
    stream = net::dial({rendezvous.address()}, {"key"}, for_ever(),
                       [&](const Descriptor&) { return net::Introduction::of(applicant); });
  }
  for (net::Stream& stream : ranks) {
    say_messages(stream, input);
    fall_silent(stream.socket());
  }
  for (net::Stream& stream : ranks) {
    bool has_contacts = false;
    fails([&] {
      while (true) {
        const Message::Kind kind = Message::read(stream, for_ever()).kind;
        require(kind != Message::Kind::kConnected || has_contacts, "contacts come before success");
        has_contacts = kind == Message::Kind::kContacts;
      }
    });
  }
  return 0;
}

}  // namespace narrowcast::fuzz
