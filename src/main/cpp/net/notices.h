#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "os/socket.h"

namespace narrowcast::net {

/// One thing that a rank's `Control` says to another's.
struct Notice {
  enum class Kind : uint16_t {
    kHello,   ///< The caller's first word. Only after it does the stream's end mean a death.
    kHangUp,  ///< This connection is no longer needed.
    kClosed,  ///< The rank leaves on purpose.
    kFailed,  ///< The body is the cause.
    kDied,    ///< `rank` did.
    kAsk,     ///< What does the rank wait for?
    kStatus,  ///< The answer; empty if it does not wait.
  };

  Kind kind;
  int32_t rank = 0;
  std::string body = {};
};

/// Notices each way over one socket. It never waits.
class NoticeStream {
 public:
  static constexpr size_t kLongestBody = 10'000;

  explicit NoticeStream(os::Descriptor socket) : socket_(std::move(socket)) {}

  /// Notices are too few to fill a socket, and a peer that is gone needs none.
  void tell(const Notice& notice) const {
    const std::string body = notice.body.substr(0, kLongestBody);
    const Prefix prefix{notice.kind, static_cast<uint16_t>(body.size()), notice.rank};
    os::write_at_once(socket_, os::bytes_of(prefix) + body);
  }

  /// Returns the next notice, if all of it is here.
  std::optional<Notice> hear() {
    while (true) {
      Prefix prefix{};
      if (unread_.size() >= sizeof prefix) std::memcpy(&prefix, unread_.data(), sizeof prefix);
      if (unread_.size() >= sizeof prefix + prefix.body_bytes) {
        Notice notice{prefix.kind, prefix.rank, unread_.substr(sizeof prefix, prefix.body_bytes)};
        unread_.erase(0, sizeof prefix + prefix.body_bytes);
        return notice;
      }
      std::array<char, 1024> bytes;
      const std::optional<size_t> got = os::read_some(socket_, {bytes.data(), bytes.size()});
      has_ended_ = !got;
      if (got.value_or(0) == 0) return std::nullopt;
      unread_.append(bytes.data(), got.value_or(0));
    }
  }

  const os::Descriptor& socket() const { return socket_; }
  bool has_ended() const { return has_ended_; }
  pollfd event() const { return {socket_.get(), POLLIN, 0}; }

 private:
  struct Prefix {
    Notice::Kind kind;
    uint16_t body_bytes;
    int32_t rank;
  };

  os::Descriptor socket_;
  std::string unread_;
  bool has_ended_ = false;
};

}  // namespace narrowcast::net
