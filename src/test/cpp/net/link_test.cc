#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <random>
#include <vector>

#include "net/checksums.h"
#include "net/shm_link.h"
#include "net/tcp_link.h"

namespace narrowcast::net {
namespace {

using os::Descriptor;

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
    ASSERT_EQ(receiver.peer(), Link::Peer::kPresent);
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
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  for (const int end : ends) fcntl(end, F_SETFL, O_NONBLOCK);
  const int bytes = 3001;
  setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
  return {Descriptor(ends[0], "socketpair"), Descriptor(ends[1], "socketpair")};
}

using Ends = std::pair<std::unique_ptr<Link>, std::unique_ptr<Link>>;

Ends shm_link(size_t slot_bytes) {
  auto [near, far] = narrow_socket_pair();
  const Descriptor segment = create_link_segment(slot_bytes);
  return {open_shm_link(std::move(near), segment, slot_bytes, true),
          open_shm_link(std::move(far), segment, slot_bytes, false)};
}

Stream stream_of(Descriptor socket, bool is_checked) {
  Stream stream(std::move(socket));
  if (is_checked) stream.use_records(checksummed_records(5, 5));
  return stream;
}

Ends tcp_link(bool is_checked = false) {
  auto [near, far] = narrow_socket_pair();
  return {open_tcp_link(stream_of(std::move(near), is_checked)),
          open_tcp_link(stream_of(std::move(far), is_checked))};
}

TEST(ShmLink, DeliversEveryFrameEachWayWhateverTheSizeOfItsSlots) {
  for (const size_t slot_bytes : {kFrameBytes, size_t{8192}, size_t{64}}) {
    SCOPED_TRACE(slot_bytes);
    const auto [creator, other] = shm_link(slot_bytes);
    expect_frames_arrive(*creator, *other);
    expect_frames_arrive(*other, *creator);
  }
}

TEST(ShmLink, TakesFourFramesLargerThanItsSlotsAndGivesThemBackWhole) {
  const auto [sender, receiver] = shm_link(1024);
  const std::array<uint32_t, 4> large_frames = {0, 5, 10, 15};
  for (const uint32_t frame : large_frames) {
    ASSERT_TRUE(sender->can_send()) << frame;
    sender->send({{}, kFrameBytes}, payload_of(frame).data());
  }
  EXPECT_FALSE(sender->flush());
  for (const uint32_t frame : large_frames) {
    const std::byte* payload = nullptr;
    for (int look = 0; payload == nullptr && look < 100; ++look) {
      sender->flush();
      if (receiver->peek() != nullptr) payload = receiver->payload();
    }
    ASSERT_NE(payload, nullptr) << frame;
    EXPECT_TRUE(std::vector(payload, payload + receiver->peek()->bytes) == payload_of(frame));
    receiver->release();
  }
  EXPECT_TRUE(sender->flush());
  EXPECT_EQ(receiver->peek(), nullptr);
}

TEST(TcpLink, DeliversEveryFrameThroughASocketThatTakesLittle) {
  for (const bool is_checked : {false, true}) {
    const auto [near, far] = tcp_link(is_checked);
    expect_frames_arrive(*near, *far);
  }
}

TEST(Link, GivesThePeersLastFrameAfterItHasClosed) {
  std::array<Ends, 2> links = {shm_link(64), tcp_link()};
  for (auto& [sender, receiver] : links) {
    const std::byte last{42};
    sender->send({{}, 1}, &last);
    sender.reset();
    receiver->prepare_to_sleep();
    ASSERT_NE(receiver->peek(), nullptr);
    EXPECT_EQ(*receiver->payload(), last);
    receiver->release();
    EXPECT_EQ(receiver->peek(), nullptr);
    EXPECT_EQ(receiver->peer(), Link::Peer::kClosed);
  }
}

}  // namespace
}  // namespace narrowcast::net
