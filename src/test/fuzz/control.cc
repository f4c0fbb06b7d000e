// A rank that waits in vain hears any notices from its peers, and must find whom to blame.

#include <vector>

#include "net/mesh.h"
#include "support.h"

namespace narrowcast::fuzz {
namespace {

using namespace net;
using Kind = Notice::Kind;

constexpr int kRanks = 4;

/// Returns once rank 0 has answered a question, or hung up.
void await_answer(NoticeStream& stream) {
  stream.tell({Kind::kAsk});
  while (!stream.has_ended()) {
    pollfd event = stream.event();
    for_ever().nap(&event, 1);
    while (const std::optional<Notice> notice = stream.hear()) {
      if (notice->kind == Kind::kStatus) return;
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  World world(kRanks, Transport::kSharedMemory);
  Mesh mesh(world.directory(0), world.take_listener(0), World::slot_bytes,
            std::chrono::milliseconds(1));
  std::vector<NoticeStream> peers;
  for (int peer = 1; peer < kRanks; ++peer) {
    const Directory directory = world.directory(peer);
    Connector connector(directory, Listener(), World::slot_bytes);
    peers.emplace_back(call_rank_zero(connector, Purpose::kControl).stream);
    mesh.control().watch(peer);
  }
  const Tag tag{std::byte{1}};
  mesh.exchange_context({{}, 1, &tag});
  mesh.control().begin_wait(1, 1, tag);

  for (int count = input.ConsumeIntegralInRange(0, 12); count > 0; --count) {
    NoticeStream& peer = peers[input.ConsumeIntegralInRange(0, kRanks - 2)];
    peer.tell({static_cast<Kind>(input.ConsumeIntegralInRange(0, 11)), small_or_any(input),
               input.ConsumeRandomLengthString()});
    await_answer(peer);
  }
  const std::string rest = input.ConsumeRemainingBytesAsString();
  send(peers.back().event().fd, rest.data(), rest.size(), MSG_NOSIGNAL);
  if (!rest.empty()) peers.pop_back();

  try {
    require(fails([&] { mesh.wait_until([&] { return mesh.stall(1, tag); }); }),
            "a wait in vain fails");
    require(mesh.control().has_failed(), "the failure lasts");
  } catch (const Disagreement& clash) {
    require(clash.peer == 1, "only the awaited peer is compared");
  }
  return 0;
}

}  // namespace narrowcast::fuzz
