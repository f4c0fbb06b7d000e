// Each link gets any bytes from its peer. It must stay within its memory, and over TCP hand on just
// the frames that the stream holds.

#include <vector>

#include "net/tcp_link.h"
#include "support.h"

namespace narrowcast::fuzz {
namespace {

using namespace net;

/// As a call does, the reader leaves a larger frame alone.
constexpr size_t kFrameBytes = 300;
constexpr size_t kSlotBytes = 128;

/// Appends the next frame to `stream` as TCP would carry it, or returns false if it is not all
/// here. `target` keeps a part of a payload between calls.
bool take_frame(Link& link, bool copies, std::vector<std::byte>& target, std::string& stream) {
  const Header* header = link.peek();
  if (header == nullptr || header->bytes > kFrameBytes) return false;
  target.resize(header->bytes);
  target.shrink_to_fit();
  const std::byte* payload = target.data();
  if (copies ? !link.copy_payload(target.data()) : (payload = link.payload()) == nullptr) {
    return false;
  }
  stream.append(reinterpret_cast<const char*>(header), sizeof *header);
  stream.append(reinterpret_cast<const char*>(payload), header->bytes);
  link.release();
  return true;
}

size_t bytes_in_whole_frames(const std::string& stream) {
  size_t end = 0;
  for (Header header{}; stream.size() - end >= sizeof header; end += sizeof header + header.bytes) {
    std::memcpy(&header, &stream[end], sizeof header);
    if (header.bytes > kFrameBytes || stream.size() - end - sizeof header < header.bytes) break;
  }
  return end;
}

void feed_tcp(FuzzedDataProvider& input) {
  auto [near, far] = socket_pair();
  const auto link = open_tcp_link(Stream(std::move(near)));
  std::vector<std::byte> target;
  std::string sent;
  std::string received;
  bool copies = input.ConsumeBool();
  // A socket holds only so many writes that nobody reads, as behind a frame that is too large.
  for (int pieces = 0; pieces < 100 && input.remaining_bytes() != 0; ++pieces) {
    const std::string piece = input.ConsumeRandomLengthString();
    say(far, piece);
    sent += piece;
    while (take_frame(*link, copies, target, received)) copies = input.ConsumeBool();
  }
  require(received == sent.substr(0, bytes_in_whole_frames(sent)), "frames arrive as sent");
}

void feed_shared_memory(FuzzedDataProvider& input) {
  auto [near, far] = socket_pair();
  const Descriptor segment = create_link_segment(kSlotBytes);
  const auto link = open_shm_link(std::move(near), segment, kSlotBytes, true);
  const auto peer = open_shm_link(std::move(far), segment, kSlotBytes, false);
  const std::array<std::byte, kFrameBytes> payload{};
  std::vector<std::byte> target;
  std::string received;
  while (input.remaining_bytes() != 0) {
    const Header header{{}, input.ConsumeIntegralInRange<uint32_t>(0, kFrameBytes)};
    if (peer->can_send()) peer->send(header, payload.data());
    scribble(segment, input);
    take_frame(*link, input.ConsumeBool(), target, received);
    if (link->can_send()) link->send(header, payload.data());
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  (input.ConsumeBool() ? feed_tcp : feed_shared_memory)(input);
  return 0;
}

}  // namespace narrowcast::fuzz
