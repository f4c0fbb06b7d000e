#include "net/handshake.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/log.h"
#include "os/peer_user.h"

namespace narrowcast::net {

using namespace os;

namespace {

constexpr std::array<char, 12> kMagic = {"narrowcast\n"};

// A rank that is dropped by either limit calls again.
constexpr std::chrono::seconds kLongestHandshake{10};
constexpr size_t kMostPending = 128;

Greeting fresh_greeting() { return {kMagic, kProtocolVersion, random_nonce()}; }

/// `role` keeps one side's proof from being played back as the other's.
Digest prove(const std::string& key, const char* role, const Greeting& listener,
             const Hello& hello) {
  return hmac_sha256(
      key, role + bytes_of(listener) + bytes_of(hello.greeting) + bytes_of(hello.introduction));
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

}  // namespace

Descriptor Dialer::advance() {
  if (!socket_) {
    if (Clock::now() < next_try_) return {};
    if (!connecting_) connecting_.emplace(addresses_);
    socket_ = connecting_->advance();
    if (!socket_) return {};
    connecting_.reset();
    hello_ = {fresh_greeting(), introduce_(socket_), {}};
    has_said_hello_ = false;
    received_ = 0;
  }
  try {
    if (hear()) return std::move(socket_);
  } catch (const SystemError& error) {
    if (error.code() != ECONNRESET) throw;
    // A listener drops a slow caller as it does a stranger.
    socket_ = {};
    next_try_ = Clock::now() + kNap;
  }
  return {};
}

pollfd Dialer::event() const {
  return connecting_ ? connecting_->event() : pollfd{socket_.get(), POLLIN, 0};
}

bool Dialer::has_read(void* message, size_t bytes) {
  const auto got = read_some(socket_, {static_cast<char*>(message) + received_, bytes - received_});
  if (!got) throw SystemError("", ECONNRESET);
  received_ += *got;
  return received_ == bytes;
}

bool Dialer::hear() {
  const std::string listener = Address::of_peer(socket_.get()).to_string();
  if (has_said_hello_) {
    if (!has_read(&answer_, sizeof answer_)) return false;
    if (same_digest(answer_, prove(key_, "listener", greeting_, hello_))) return true;
    fail(NCAST_COLLECTIVE_FAILED, listener, " has another token; give every rank the same one");
  }
  const bool is_whole = has_read(&greeting_, sizeof greeting_);
  if (received_ >= offsetof(Greeting, version) && greeting_.magic != kMagic) {
    fail(NCAST_COLLECTIVE_FAILED, "what listens at ", listener, " is not Narrowcast");
  }
  if (received_ >= offsetof(Greeting, nonce) && greeting_.version != kProtocolVersion) {
    fail(NCAST_COLLECTIVE_FAILED, listener, " speaks protocol version ", greeting_.version,
         " and this rank speaks ", kProtocolVersion, "; give every rank the same Narrowcast");
  }
  if (!is_whole) return false;
  // No sooner, since a connection has no owner until it is accepted; and no later, since the
  // introduction holds the key to this rank's own listeners.
  if (key_.empty()) require_same_user(socket_, listener);
  hello_.proof = prove(key_, "caller", greeting_, hello_);
  if (!write_at_once(socket_, bytes_of(hello_))) throw SystemError("", ECONNRESET);
  has_said_hello_ = true;
  received_ = 0;
  return false;
}

Descriptor dial(const std::vector<Address>& addresses, const std::string& key,
                const Deadline& deadline, const Dialer::Introduce& introduce) {
  for (Dialer dialer(addresses, key, introduce);;) {
    if (Descriptor socket = dialer.advance()) return socket;
    pollfd event = dialer.event();
    if (!deadline.nap(&event, 1) && deadline.has_passed()) throw SystemError("", ETIMEDOUT);
  }
}

Address Listener::listen(const Address& address, bool has_token) {
  if (!has_token && !address.is_private()) {
    fail(NCAST_INVALID_ARGUMENT, "listening at ", address.endpoint().host,
         ", beyond loopback, needs a token: set NARROWCAST_TOKEN to the same secret on every rank");
  }
  return Address::of_socket(listeners_.emplace_back(listen_at(address)).get());
}

void Listener::close() {
  listeners_.clear();
  pending_.clear();
}

std::vector<pollfd> Listener::events() const {
  std::vector<pollfd> events;
  events.reserve(listeners_.size() + pending_.size());
  for (const Descriptor& listener : listeners_) events.push_back({listener.get(), POLLIN, 0});
  for (const Pending& stranger : pending_) events.push_back({stranger.socket.get(), POLLIN, 0});
  return events;
}

std::vector<Accepted> Listener::admit() {
  std::vector<Accepted> callers;
  for (auto stranger = pending_.begin(); stranger != pending_.end();) {
    stranger = hear(*stranger, callers) ? stranger + 1 : pending_.erase(stranger);
  }
  // One at a time, so that a burst cannot push out those whose hello is on its way.
  for (const Descriptor& listener : listeners_) {
    if (Descriptor socket = accept_from(listener)) greet(std::move(socket));
  }
  return callers;
}

void Listener::greet(Descriptor socket) {
  const Greeting greeting = fresh_greeting();
  if (!write_at_once(socket, bytes_of(greeting))) return;
  if (pending_.size() == kMostPending) {
    drop(pending_.front().socket, "too many are waiting");
    pending_.pop_front();
  }
  pending_.push_back({std::move(socket), greeting, Clock::now() + kLongestHandshake});
}

bool Listener::hear(Pending& stranger, std::vector<Accepted>& callers) const {
  const Descriptor& socket = stranger.socket;
  Hello& hello = stranger.hello;
  const auto got = read_some(socket, {reinterpret_cast<char*>(&hello) + stranger.received,
                                      sizeof hello - stranger.received});
  if (!got) return drop(socket, "it hung up");
  stranger.received += *got;
  if (stranger.received >= sizeof hello.greeting &&
      (hello.greeting.magic != kMagic || hello.greeting.version != kProtocolVersion)) {
    return drop(socket, "it speaks another protocol");
  }
  if (stranger.received < sizeof hello) {
    return Clock::now() < stranger.deadline || drop(socket, "it stayed idle");
  }
  if (!same_digest(hello.proof, prove(key_, "caller", stranger.greeting, hello))) {
    write_at_once(socket, bytes_of(Digest{}));
    return drop(socket, "it has another token");
  }
  if (const std::string objection = key_.empty() ? objection_to_user(socket) : "";
      !objection.empty()) {
    write_at_once(socket, bytes_of(Digest{}));
    return drop(socket, "it " + objection);
  }
  if (write_at_once(socket, bytes_of(prove(key_, "listener", stranger.greeting, hello)))) {
    callers.push_back({std::move(stranger.socket), hello.introduction});
  }
  return false;
}

}  // namespace narrowcast::net
