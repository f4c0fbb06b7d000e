// Each side of the handshake hears a stranger, who lacks the key.

#include "support.h"

namespace narrowcast::fuzz {
namespace {

using namespace net;

void call_a_listener(FuzzedDataProvider& input) {
  Listener listener("key");
  const Address address = listener.listen(private_address(), true);
  const Descriptor stranger = os::connect_to_any({address}, for_ever());
  const auto admit = [&] { require(listener.admit().empty(), "a stranger stays out"); };
  admit();
  while (input.remaining_bytes() != 0) {
    say(stranger, input.ConsumeRandomLengthString());
    admit();
  }
  fall_silent(stranger);
  admit();
  require(listener.events().size() == 1, "the listener forgets one who hung up");
}

void answer_a_caller(FuzzedDataProvider& input) {
  const Address address = private_address();
  const Descriptor listener = listen_at(address);
  Descriptor stranger;
  const auto answer = [&](const Descriptor&) {
    stranger = accept_from(listener);
    say(stranger, input.ConsumeRemainingBytesAsString());
    fall_silent(stranger);
    return Introduction();
  };
  // With a deadline that has passed it calls only once.
  require(fails([&] { dial({address}, "key", {}, answer); }), "a caller leaves a stranger");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const auto play : {call_a_listener, answer_a_caller}) {
    FuzzedDataProvider input(data, size);
    play(input);
  }
  return 0;
}

}  // namespace narrowcast::fuzz
