// A stream of records is changed in any way on its journey. The reader may get less than was sent,
// but never anything else.

#include "net/checksums.h"
#include "net/tls.h"
#include "support.h"

namespace narrowcast::fuzz {
namespace {

using namespace net;

using Ends = std::pair<std::unique_ptr<Records>, std::unique_ptr<Records>>;

Ends established_tls() {
  auto caller = std::make_unique<Tls>(Tls::Role::kCaller, Digest{}, 200);
  auto listener = std::make_unique<Tls>(Tls::Role::kListener, Digest{});
  WireBytes wire;
  for (Tls* end : {caller.get(), listener.get(), caller.get(), listener.get()}) {
    char unused = 0;
    end->open(wire, {&unused, 1});
    std::swap(wire.incoming, wire.outgoing);
  }
  require(listener->is_established(), "the handshake ends");
  return {std::move(caller), std::move(listener)};
}

void spoil(std::string& bytes, FuzzedDataProvider& input) {
  const auto place = [&] { return input.ConsumeIntegralInRange<size_t>(0, bytes.size()); };
  const size_t at = place();
  const std::string other =
      input.ConsumeBool() ? bytes.substr(place(), place()) : input.ConsumeRandomLengthString(32);
  bytes.replace(at, place(), other);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const bool is_tls = input.ConsumeBool();
  auto [sealer, opener] =
      is_tls ? established_tls() : Ends{checksummed_records(1, 2), checksummed_records(2, 1)};
  std::string sent;
  WireBytes wire;
  for (int count = input.ConsumeIntegralInRange(1, 5); count > 0; --count) {
    std::string plain = input.ConsumeRandomLengthString(100);
    if (input.ConsumeIntegralInRange(0, 15) == 15) plain.resize(40'000, 'x');
    sealer->seal({plain.data(), plain.size()}, wire);
    sent += plain;
  }
  std::string travelling(wire.outgoing.size(), '\0');
  wire.outgoing.pop_into({travelling.data(), travelling.size()});
  const std::string unspoiled = travelling;
  for (int harms = input.ConsumeIntegralInRange(0, 3); harms > 0; --harms) spoil(travelling, input);

  auto [near, far] = socket_pair();
  Stream stream(std::move(near));
  stream.use_records(std::move(opener));
  std::string received;
  for (size_t said = 0; said < travelling.size() && !stream.is_damaged();) {
    const std::string piece = travelling.substr(said, 9000 - input.ConsumeIntegralInRange(0, 8999));
    say(far, piece);
    said += piece.size();
    for (size_t got = 1; got != 0;) {
      std::string first(5000 - input.ConsumeIntegralInRange(0, 4999), '\0');
      std::string second(input.ConsumeIntegralInRange(0, 40), '\0');
      got = stream.read_some({first.data(), first.size()}, {second.data(), second.size()})
                .value_or(0);
      received += (first + second).substr(0, got);
    }
  }
  require(received == sent.substr(0, received.size()), "only what was sent arrives");
  require(travelling != unspoiled || received == sent, "all arrives if nothing is spoiled");
  return 0;
}

}  // namespace narrowcast::fuzz
