#include "transport/handshake.h"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/log.h"
#include "transport/peer_user.h"

namespace narrowcast::transport {
namespace {

constexpr std::array<char, 12> kMagic = {"narrowcast\n"};

// A rank that is dropped by either limit calls again.
constexpr std::chrono::seconds kLongestHandshake{10};
constexpr size_t kMostStrangers = 128;

Greeting fresh_greeting() { return {kMagic, kProtocolVersion, random_nonce()}; }

/// `role` keeps one side's proof from being played back as the other's.
Digest prove(const std::string& key, const char* role, const Greeting& listener,
             const Knock& knock) {
  return hmac_sha256(
      key, role + bytes_of(listener) + bytes_of(knock.greeting) + bytes_of(knock.introduction));
}

/// A fresh socket's buffer always has room for these few bytes.
template <class Message>
bool send_at_once(const Descriptor& socket, const Message& message) {
  return send(socket.get(), &message, sizeof message, MSG_NOSIGNAL) == sizeof message;
}

bool drop(const Descriptor& socket, const std::string& reason) {
  NARROWCAST_LOG(kWarn, kJoin, -1) << "dropped a connection from "
                                   << Address::of_peer(socket.get()).to_string() << ": " << reason;
  return false;
}

/// Anybody can prove an empty key, so then the two ends must have one user. Returns what is wrong
/// with the other end, or nothing.
std::string objection_to_user(const Descriptor& socket) {
  const std::optional<uid_t> user = peer_user(socket);
  if (user == geteuid()) return "";
  if (user) return text("belongs to another user (uid ", *user, ", not ", geteuid(), ")");
  return "belongs to no known user of this host";
}

void require_same_user(const Descriptor& socket, const std::string& listener) {
  const std::string objection = objection_to_user(socket);
  if (objection.empty()) return;
  pollfd hang_up{socket.get(), POLLRDHUP, 0};
  if (poll(&hang_up, 1, 0) > 0) throw SystemError("", ECONNRESET);
  fail(NCAST_COLLECTIVE_FAILED, "what listens at ", listener, ' ', objection,
       ". Choose another port, or set NARROWCAST_TOKEN to the same secret on every rank");
}

void knock(const Descriptor& socket, const std::string& key, const Introduction& introduction,
           const Patience& patience) {
  const std::string listener = Address::of_peer(socket.get()).to_string();
  Greeting greeting{};
  read_all(socket, &greeting.magic, sizeof greeting.magic, patience);
  if (greeting.magic != kMagic) {
    fail(NCAST_COLLECTIVE_FAILED, "what listens at ", listener, " is not Narrowcast");
  }
  read_all(socket, &greeting.version, sizeof greeting.version, patience);
  if (greeting.version != kProtocolVersion) {
    fail(NCAST_COLLECTIVE_FAILED, listener, " speaks protocol version ", greeting.version,
         " and this rank speaks ", kProtocolVersion, "; give every rank the same Narrowcast");
  }
  read_all(socket, &greeting.nonce, sizeof greeting.nonce, patience);
  // No sooner, since a connection has no owner until it is accepted; and no later, since the
  // introduction holds the key to this rank's own listeners.
  if (key.empty()) require_same_user(socket, listener);

  Knock message{fresh_greeting(), introduction, {}};
  message.proof = prove(key, "caller", greeting, message);
  write_all(socket, &message, sizeof message, patience);
  Digest answer{};
  read_all(socket, &answer, sizeof answer, patience);
  if (!same_digest(answer, prove(key, "listener", greeting, message))) {
    fail(NCAST_COLLECTIVE_FAILED, listener, " has another token; give every rank the same one");
  }
}

}  // namespace

Nonce random_nonce() {
  Nonce nonce{};
  while (getrandom(nonce.data(), nonce.size(), 0) < 0) {
    if (errno != EINTR) throw SystemError("getrandom", errno);
  }
  return nonce;
}

std::string to_hex(const Nonce& nonce) {
  std::string hex;
  for (const uint8_t byte : nonce) {
    for (const int digit : {byte >> 4, byte & 15}) hex += "0123456789abcdef"[digit];
  }
  return hex;
}

Descriptor dial(const std::vector<Address>& addresses, const std::string& key,
                const Patience& patience,
                const std::function<Introduction(const Descriptor&)>& introduce) {
  while (true) {
    Descriptor socket = connect_to_any(addresses, patience);
    const Introduction introduction = introduce(socket);
    try {
      knock(socket, key, introduction, patience);
      return socket;
    } catch (const SystemError&) {
      // A gate drops a slow caller as it does a stranger.
      if (patience.is_spent()) throw;
      patience.nap(nullptr, 0);
    }
  }
}

Address Gate::listen(const Address& address, bool has_token) {
  if (!has_token && !address.is_private()) {
    fail(NCAST_INVALID_ARGUMENT, "listening at ", address.endpoint().host,
         ", beyond loopback, needs a token: set NARROWCAST_TOKEN to the same secret on every rank");
  }
  return Address::of_socket(listeners_.emplace_back(listen_at(address)).get());
}

void Gate::close() {
  listeners_.clear();
  strangers_.clear();
}

std::vector<pollfd> Gate::events() const {
  std::vector<pollfd> events;
  events.reserve(listeners_.size() + strangers_.size());
  for (const Descriptor& listener : listeners_) events.push_back({listener.get(), POLLIN, 0});
  for (const Stranger& stranger : strangers_) events.push_back({stranger.socket.get(), POLLIN, 0});
  return events;
}

std::vector<Guest> Gate::admit() {
  std::vector<Guest> guests;
  for (auto stranger = strangers_.begin(); stranger != strangers_.end();) {
    stranger = hear(*stranger, guests) ? stranger + 1 : strangers_.erase(stranger);
  }
  // One at a time, so that a burst cannot push out those whose knock is on its way.
  for (const Descriptor& listener : listeners_) {
    if (Descriptor socket = accept_from(listener)) greet(std::move(socket));
  }
  return guests;
}

void Gate::greet(Descriptor socket) {
  const Greeting greeting = fresh_greeting();
  if (!send_at_once(socket, greeting)) return;
  if (strangers_.size() == kMostStrangers) {
    drop(strangers_.front().socket, "too many are waiting");
    strangers_.pop_front();
  }
  strangers_.push_back({std::move(socket), greeting, Clock::now() + kLongestHandshake});
}

bool Gate::hear(Stranger& stranger, std::vector<Guest>& guests) const {
  const Descriptor& socket = stranger.socket;
  Knock& knock = stranger.knock;
  const ssize_t got = recv(socket.get(), reinterpret_cast<char*>(&knock) + stranger.received,
                           sizeof knock - stranger.received, 0);
  if (got == 0 || (got < 0 && !would_block())) return drop(socket, "it hung up");
  if (got > 0) stranger.received += static_cast<size_t>(got);
  if (stranger.received >= sizeof knock.greeting &&
      (knock.greeting.magic != kMagic || knock.greeting.version != kProtocolVersion)) {
    return drop(socket, "it speaks another protocol");
  }
  if (stranger.received < sizeof knock) {
    return Clock::now() < stranger.deadline || drop(socket, "it stayed idle");
  }
  if (!same_digest(knock.proof, prove(key_, "caller", stranger.greeting, knock))) {
    send_at_once(socket, Digest{});
    return drop(socket, "it has another token");
  }
  if (const std::string objection = key_.empty() ? objection_to_user(socket) : "";
      !objection.empty()) {
    send_at_once(socket, Digest{});
    return drop(socket, "it " + objection);
  }
  if (send_at_once(socket, prove(key_, "listener", stranger.greeting, knock))) {
    guests.push_back({std::move(stranger.socket), knock.introduction});
  }
  return false;
}

}  // namespace narrowcast::transport
