#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <string>
#include <type_traits>
#include <vector>

#include "net/hmac.h"
#include "os/identity.h"
#include "os/socket.h"

/// How every connection starts. The listener greets with a nonce; the caller sends its own nonce,
/// an introduction and an HMAC of all three; the listener answers with another HMAC. So each
/// proves that it has the key without sending it, and a stranger's bytes are never parsed.
/// Where the key is empty, each asks the kernel whether the other has the same user.
namespace narrowcast::net {

/// Raise this with any change to what ranks send each other, or to how they cut up a call.
inline constexpr uint32_t kProtocolVersion = 4;

/// Who is calling: a plain struct of the caller's choice.
class Introduction {
 public:
  template <class Content>
  static Introduction of(const Content& content) {
    static_assert(std::is_trivially_copyable_v<Content> && sizeof(Content) <= kBytes);
    Introduction introduction;
    std::memcpy(introduction.bytes_.data(), &content, sizeof content);
    return introduction;
  }

  template <class Content>
  Content as() const {
    Content content;
    std::memcpy(&content, bytes_.data(), sizeof content);
    return content;
  }

 private:
  static constexpr size_t kBytes = 384;
  std::array<uint8_t, kBytes> bytes_{};
};

/// The first bytes each way. Every protocol version keeps this layout.
struct Greeting {
  std::array<char, 12> magic;
  uint32_t version;
  os::Nonce nonce;
};

struct Hello {
  Greeting greeting;
  Introduction introduction;
  Digest proof;
};

/// Does the caller's side with the first of some addresses that answers, and never waits.
class Dialer {
 public:
  /// Sees the connected socket.
  using Introduce = std::function<Introduction(const os::Descriptor&)>;

  Dialer(std::vector<os::Address> addresses, std::string key, Introduce introduce)
      : addresses_(std::move(addresses)), key_(std::move(key)), introduce_(std::move(introduce)) {}

  /// Returns the socket once the listener has proved the key. Throws `SystemError` if nobody can be
  /// reached, and another `Error` if the listener is foreign, has another key, or has no key and
  /// another user.
  os::Descriptor advance();

  /// What to wait for, but no longer than a nap, before advancing again.
  pollfd event() const;

  /// Whether the listener's kernel has taken the call.
  bool is_connected() const { return static_cast<bool>(socket_); }

 private:
  /// Returns whether the handshake is done. Throws `SystemError` if the listener hangs up.
  bool hear();
  bool has_read(void* message, size_t bytes);

  std::vector<os::Address> addresses_;
  std::string key_;
  Introduce introduce_;
  os::Clock::time_point next_try_;
  std::optional<os::Connecting> connecting_;
  os::Descriptor socket_;
  Greeting greeting_{};
  Hello hello_{};
  Digest answer_{};
  bool has_said_hello_ = false;
  size_t received_ = 0;
};

/// Waits for a `Dialer`, or throws ETIMEDOUT.
os::Descriptor dial(const std::vector<os::Address>& addresses, const std::string& key,
                    const os::Deadline& deadline, const Dialer::Introduce& introduce);

/// A caller that has proved the key.
struct Accepted {
  os::Descriptor socket;
  Introduction introduction;
};

/// Does the listener's side for many callers at once, and never waits for one.
class Listener {
 public:
  explicit Listener(std::string key) : key_(std::move(key)) {}

  /// Returns the address with the port that it got. Refuses to go beyond loopback without a token.
  os::Address listen(const os::Address& address, bool has_token);

  /// Stops listening, and drops unfinished handshakes.
  void close();

  /// What to wait for before calling `admit` again.
  std::vector<pollfd> events() const;

  /// Advances every handshake, drops those that fail or idle, and returns those that finished.
  std::vector<Accepted> admit();

 private:
  struct Pending {
    os::Descriptor socket;
    Greeting greeting;
    os::Clock::time_point deadline;
    Hello hello{};
    size_t received = 0;
  };

  void greet(os::Descriptor socket);

  /// Returns whether `stranger` still has to be waited for.
  bool hear(Pending& stranger, std::vector<Accepted>& callers) const;

  std::string key_;
  std::vector<os::Descriptor> listeners_;
  std::deque<Pending> pending_;
};

}  // namespace narrowcast::net
