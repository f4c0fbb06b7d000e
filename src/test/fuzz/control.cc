// A rank that waits in vain hears any notices from its peers, and must find whom to blame.

#include <vector>

#include "support.h"
#include "transport/mesh.h"
#include "transport/tcp_link.h"

namespace narrowcast::fuzz {

using namespace transport;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int kRanks = 4;
  constexpr size_t kFrameBytes = 64;
  FuzzedDataProvider input(data, size);
  std::vector<Mesh::Peer> peers(kRanks);
  std::vector<Descriptor> near(kRanks);
  std::vector<Descriptor> far(kRanks);
  std::vector<Descriptor> silent(kRanks);
  for (int peer = 1; peer < kRanks; ++peer) {
    Descriptor link;
    std::tie(link, silent[peer]) = socket_pair();
    std::tie(near[peer], far[peer]) = socket_pair();
    peers[peer] = {open_tcp_link(std::move(link), kFrameBytes), "", input.ConsumeBool()};
  }
  Mesh mesh(0, {kRanks, kFrameBytes, true}, std::move(peers), std::move(near), {});

  while (input.remaining_bytes() != 0) {
    const int peer = input.ConsumeIntegralInRange(1, kRanks - 1);
    say(far[peer], input.ConsumeRandomLengthString());
    if (input.ConsumeBool()) fall_silent(far[peer]);
    if (input.ConsumeBool()) mesh.control().listen();
  }
  require(fails([&] { mesh.wait_until([&] { return mesh.link(1).peek() != nullptr; }); }),
          "a wait in vain fails");
  require(mesh.control().has_failed(), "the failure lasts");
  return 0;
}

}  // namespace narrowcast::fuzz
