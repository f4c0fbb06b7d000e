#include "transport/tcp_link.h"

#include <sys/uio.h>

#include <algorithm>

namespace narrowcast::transport {
namespace {

/// Bytes that enter at the back and leave at the front. Pages cost nothing until they are used.
class Queue {
 public:
  explicit Queue(size_t capacity) : bytes_(new std::byte[capacity]), capacity_(capacity) {}

  size_t size() const { return back_ - front_; }
  size_t room() const { return capacity_ - size(); }
  std::byte* front() { return bytes_.get() + front_; }

  /// Returns the back, with `bytes` of the room in one piece behind it.
  std::byte* reserve(size_t bytes) {
    if (back_ + bytes > capacity_) {
      std::memmove(bytes_.get(), front(), size());
      back_ -= std::exchange(front_, 0);
    }
    return bytes_.get() + back_;
  }

  void grow(size_t bytes) { back_ += bytes; }

  void push(const void* data, size_t bytes) {
    if (bytes != 0) std::memcpy(reserve(bytes), data, bytes);
    grow(bytes);
  }

  void pop(size_t bytes) {
    front_ += bytes;
    if (front_ == back_) front_ = back_ = 0;
  }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  size_t capacity_;
  size_t front_ = 0;
  size_t back_ = 0;
};

/// Payloads go between the kernel and the caller's memory directly where they can. The queues hold
/// what the kernel would not take yet, and what has to be seen in one piece.
class TcpLink final : public Link {
 public:
  TcpLink(Descriptor socket, size_t frame_bytes)
      : socket_(std::move(socket)),
        frame_bytes_(frame_bytes),
        outbox_(kFramesInFlight * (sizeof(Header) + frame_bytes)),
        inbox_(std::max(frame_bytes, kReadAhead) + sizeof(Header)) {}

  bool can_send() override {
    flush();
    return outbox_.room() >= sizeof(Header) + frame_bytes_;
  }

  std::byte* claim(size_t bytes) override {
    return outbox_.reserve(sizeof(Header) + bytes) + sizeof(Header);
  }

  void publish(const Header& header) override {
    outbox_.push(&header, sizeof header);
    outbox_.grow(header.bytes);
    flush();
  }

  void send(const Header& header, const std::byte* payload) override {
    const Parts parts = {iovec{const_cast<Header*>(&header), sizeof header},
                         iovec{const_cast<std::byte*>(payload), header.bytes}};
    size_t written = outbox_.size() == 0 ? write(parts) : 0;
    for (const iovec& part : parts) {
      const size_t skipped = std::min(written, part.iov_len);
      outbox_.push(static_cast<std::byte*>(part.iov_base) + skipped, part.iov_len - skipped);
      written -= skipped;
    }
  }

  const Header* peek() override {
    if (has_header_) return &header_;
    if (inbox_.size() < sizeof header_) read_to_inbox(kReadAhead);
    is_starved_ = inbox_.size() < sizeof header_;
    if (is_starved_) return nullptr;
    std::memcpy(&header_, inbox_.front(), sizeof header_);
    if (header_.bytes > frame_bytes_) {
      is_broken_ = is_starved_ = true;
      return nullptr;
    }
    inbox_.pop(sizeof header_);
    has_header_ = true;
    copied_ = 0;
    return &header_;
  }

  // Both ways to read a payload ask for the next header too, which saves a system call.

  const std::byte* payload() override {
    if (inbox_.size() < header_.bytes) {
      read_to_inbox(header_.bytes - inbox_.size() + sizeof header_);
    }
    is_starved_ = inbox_.size() < header_.bytes;
    return is_starved_ ? nullptr : inbox_.front();
  }

  bool copy_payload(std::byte* target) override {
    const size_t queued = std::min(inbox_.size(), header_.bytes - copied_);
    if (queued != 0) std::memcpy(target + copied_, inbox_.front(), queued);
    inbox_.pop(queued);
    copied_ += queued;
    if (const size_t missing = header_.bytes - copied_; missing != 0) {
      const size_t got = read({iovec{target + copied_, missing},
                               iovec{inbox_.reserve(sizeof header_), sizeof header_}});
      copied_ += std::min(got, missing);
      inbox_.grow(got - std::min(got, missing));
    }
    is_starved_ = copied_ < header_.bytes;
    return !is_starved_;
  }

  void release() override {
    inbox_.pop(header_.bytes - copied_);
    has_header_ = false;
  }

  bool flush() override {
    if (outbox_.size() != 0) outbox_.pop(write({iovec{outbox_.front(), outbox_.size()}, iovec{}}));
    return outbox_.size() == 0;
  }

  bool is_stalled() const override { return is_starved_ || outbox_.size() != 0; }
  bool is_broken() const override { return is_broken_; }

  pollfd event() const override {
    const int events = (is_starved_ ? POLLIN : 0) | (outbox_.size() != 0 ? POLLOUT : 0);
    return {socket_.get(), static_cast<short>(events), 0};
  }

  void prepare_to_sleep() override {}
  bool must_wake_peer() override { return false; }

 private:
  using Parts = std::array<iovec, 2>;

  /// Enough that a small frame takes one system call.
  static constexpr size_t kReadAhead = 8192;

  static msghdr message_of(Parts& parts) {
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    return message;
  }

  size_t write(Parts parts) {
    const msghdr message = message_of(parts);
    return bytes_moved(sendmsg(socket_.get(), &message, MSG_NOSIGNAL));
  }

  size_t read(Parts parts) {
    msghdr message = message_of(parts);
    return bytes_moved(recvmsg(socket_.get(), &message, 0));
  }

  void read_to_inbox(size_t bytes) {
    inbox_.grow(read({iovec{inbox_.reserve(bytes), bytes}, iovec{}}));
  }

  size_t bytes_moved(ssize_t result) {
    if (result > 0) return static_cast<size_t>(result);
    if (result == 0 || !would_block()) is_broken_ = true;
    return 0;
  }

  Descriptor socket_;
  size_t frame_bytes_;
  Queue outbox_;
  Queue inbox_;
  Header header_{};
  /// How much of the current payload `copy_payload` has delivered.
  size_t copied_ = 0;
  bool has_header_ = false;
  bool is_starved_ = false;
  bool is_broken_ = false;
};

}  // namespace

std::unique_ptr<Link> open_tcp_link(Descriptor socket, size_t frame_bytes) {
  return std::make_unique<TcpLink>(std::move(socket), frame_bytes);
}

}  // namespace narrowcast::transport
