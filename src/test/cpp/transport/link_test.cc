#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "transport/shm_link.h"
#include "transport/tcp_link.h"

namespace narrowcast::transport {
namespace {

constexpr size_t kFrameBytes = 32768;

std::vector<std::byte> payload_of(uint32_t frame) {
  std::mt19937 random(frame);
  std::vector<std::byte> bytes(frame % 5 == 0 ? kFrameBytes
                                              : random() % (frame % 2 == 0 ? 40 : 20000));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

/// Passes frames of every size by each way to send and to receive, with the link as full as it
/// gets.
void expect_frames_arrive(Link& sender, Link& receiver) {
  constexpr uint32_t kFrames = 300;
  uint32_t sent = 0;
  std::vector<std::byte> target(kFrameBytes);
  for (uint32_t received = 0; received < kFrames;) {
    for (; sent < kFrames && sender.can_send(); ++sent) {
      const std::vector<std::byte> payload = payload_of(sent);
      const Header header{{static_cast<std::byte>(sent)}, static_cast<uint32_t>(payload.size())};
      if (sent % 3 == 0) {
        std::copy(payload.begin(), payload.end(), sender.claim(payload.size()));
        sender.publish(header);
      } else {
        sender.send(header, payload.data());
      }
    }
    ASSERT_GE(sent, std::min(kFrames, received + kFramesInFlight));
    sender.flush();
    const Header* header = receiver.peek();
    ASSERT_FALSE(receiver.is_broken());
    if (header == nullptr) continue;
    const std::byte* payload = target.data();
    if (received % 7 < 3 ? !receiver.copy_payload(target.data())
                         : (payload = receiver.payload()) == nullptr) {
      continue;
    }
    ASSERT_EQ(header->tag[0], static_cast<std::byte>(received));
    ASSERT_TRUE(std::vector(payload, payload + header->bytes) == payload_of(received)) << received;
    receiver.release();
    ++received;
  }
  EXPECT_EQ(receiver.peek(), nullptr);
}

std::pair<Descriptor, Descriptor> narrow_socket_pair() {
  std::array<int, 2> ends = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
  const int bytes = 3001;
  setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
  return {Descriptor(ends[0], "socketpair"), Descriptor(ends[1], "socketpair")};
}

TEST(ShmLink, DeliversEveryFrameEachWay) {
  const Descriptor segment = create_segment(kFrameBytes);
  const auto creator = open_shm_link(segment, kFrameBytes, true);
  const auto other = open_shm_link(segment, kFrameBytes, false);
  expect_frames_arrive(*creator, *other);
  expect_frames_arrive(*other, *creator);
}

TEST(ShmLink, BreaksOnAFrameThatIsTooLong) {
  const Descriptor segment = create_segment(kFrameBytes);
  open_shm_link(segment, kFrameBytes, true)->publish({{}, kFrameBytes + 1});
  const auto link = open_shm_link(segment, kFrameBytes, false);
  EXPECT_EQ(link->peek(), nullptr);
  EXPECT_TRUE(link->is_broken());
}

TEST(TcpLink, DeliversEveryFrameThroughASocketThatTakesLittle) {
  auto [near, far] = narrow_socket_pair();
  expect_frames_arrive(*open_tcp_link(std::move(near), kFrameBytes),
                       *open_tcp_link(std::move(far), kFrameBytes));
}

TEST(TcpLink, BreaksOnAFrameThatIsTooLong) {
  auto [near, far] = narrow_socket_pair();
  const Header header{{}, kFrameBytes + 1};
  write_all(near, &header, sizeof header, {});
  const auto link = open_tcp_link(std::move(far), kFrameBytes);
  EXPECT_EQ(link->peek(), nullptr);
  EXPECT_TRUE(link->is_broken());
}

}  // namespace
}  // namespace narrowcast::transport
