#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "net/stream.h"

namespace narrowcast::net {

inline constexpr int kNobody = -1;

/// One thing that a rank's `Control` says to another's.
struct Notice {
  enum class Kind : uint32_t {
    kHello,      ///< The caller's first word. Only after it can the stream's end mean a death.
    kHangUp,     ///< This connection is no longer needed.
    kClosed,     ///< The rank closes its communicator.
    kExited,     ///< The rank's process has finished, and has not closed it.
    kFailed,     ///< The body is the cause. Rank `subject`, if any, has left too early.
    kDied,       ///< Rank `subject` did.
    kCutOff,     ///< Rank `subject` cannot be reached, and may be alive.
    kAsk,        ///< What does the rank wait for?
    kStatus,     ///< The answer.
    kLetter,     ///< A step of shrink number `subject`.
    kConcluded,  ///< The rank has left that shrink, and the body says how.
  };

  Kind kind;
  int32_t subject = kNobody;
  std::string body = {};
};

/// Notices each way over one stream. It never waits.
class NoticeStream {
 public:
  /// Room for the contacts of the largest world.
  static constexpr size_t kLongestBody = 2 << 20;

  explicit NoticeStream(Stream stream) : stream_(std::move(stream)) {}

  /// A peer that is gone needs none, so this cannot fail.
  void tell(const Notice& notice) {
    const Prefix prefix{notice.kind, notice.subject, static_cast<uint32_t>(notice.body.size())};
    stream_.send(os::bytes_of(prefix) + notice.body);
  }

  /// Pushes on what was told, and returns the next notice if all of it is here.
  std::optional<Notice> hear() {
    stream_.flush();
    while (true) {
      Prefix prefix{};
      if (unread_.size() >= sizeof prefix) std::memcpy(&prefix, unread_.data(), sizeof prefix);
      if (unread_.size() >= sizeof prefix + prefix.body_bytes) {
        Notice notice{prefix.kind, prefix.subject,
                      unread_.substr(sizeof prefix, prefix.body_bytes)};
        unread_.erase(0, sizeof prefix + prefix.body_bytes);
        return notice;
      }
      std::array<char, 4096> bytes;
      const std::optional<size_t> got = prefix.body_bytes <= kLongestBody
                                            ? stream_.read_some({bytes.data(), bytes.size()})
                                            : std::nullopt;
      has_ended_ = !got;
      if (got.value_or(0) == 0) {
        stuck_since_ = stream_.has_unread() ? std::min(stuck_since_, os::Clock::now()) : kNever;
        return std::nullopt;
      }
      stuck_since_ = kNever;
      unread_.append(bytes.data(), got.value_or(0));
    }
  }

  const os::Descriptor& socket() const { return stream_.socket(); }
  bool has_ended() const { return has_ended_; }
  bool is_damaged() const { return stream_.is_damaged(); }
  os::Event event() const { return stream_.event(); }

  /// Since when a record has been waiting for its end, which a damaged size puts off for ever.
  os::Clock::time_point stuck_since() const { return stuck_since_; }

 private:
  static constexpr os::Clock::time_point kNever = os::Clock::time_point::max();

  struct Prefix {
    Notice::Kind kind;
    int32_t subject;
    uint32_t body_bytes;
  };

  Stream stream_;
  std::string unread_;
  bool has_ended_ = false;
  os::Clock::time_point stuck_since_ = kNever;
};

}  // namespace narrowcast::net
