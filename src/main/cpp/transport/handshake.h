#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <string>
#include <type_traits>
#include <vector>

#include "transport/hmac.h"
#include "transport/socket.h"

/// How every connection starts. The listener greets with a nonce; the caller knocks with its own
/// nonce, an introduction and an HMAC of all three; the listener answers with another HMAC. So each
/// proves that it has the key without sending it, and a stranger's bytes are never parsed.
/// Where the key is empty, each asks the kernel whether the other has the same user.
namespace narrowcast::transport {

/// Raise this with any change to what ranks send each other, or to how they cut up a call.
inline constexpr uint32_t kProtocolVersion = 3;

using Nonce = std::array<uint8_t, 16>;

Nonce random_nonce();
std::string to_hex(const Nonce& nonce);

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
  Nonce nonce;
};

struct Knock {
  Greeting greeting;
  Introduction introduction;
  Digest proof;
};

/// Connects to the first of the addresses that answers, and does the caller's side. `introduce`
/// sees the connected socket. Throws `SystemError` if nobody can be reached, and another `Error` if
/// the listener is foreign, has another key, or has no key and another user.
Descriptor dial(const std::vector<Address>& addresses, const std::string& key,
                const Patience& patience,
                const std::function<Introduction(const Descriptor&)>& introduce);

/// A caller that has proved the key.
struct Guest {
  Descriptor socket;
  Introduction introduction;
};

/// Does the listener's side for many callers at once, and never waits for one.
class Gate {
 public:
  explicit Gate(std::string key) : key_(std::move(key)) {}

  /// Returns the address with the port that it got. Refuses to go beyond loopback without a token.
  Address listen(const Address& address, bool has_token);

  /// Stops listening, and drops unfinished handshakes.
  void close();

  /// What to wait for before calling `admit` again.
  std::vector<pollfd> events() const;

  /// Advances every handshake, drops those that fail or idle, and returns those that finished.
  std::vector<Guest> admit();

 private:
  struct Stranger {
    Descriptor socket;
    Greeting greeting;
    Clock::time_point deadline;
    Knock knock{};
    size_t received = 0;
  };

  void greet(Descriptor socket);

  /// Returns whether `stranger` still has to be waited for.
  bool hear(Stranger& stranger, std::vector<Guest>& guests) const;

  std::string key_;
  std::vector<Descriptor> listeners_;
  std::deque<Stranger> strangers_;
};

}  // namespace narrowcast::transport
