#include "net/handshake.h"

#include <algorithm>
#include <cerrno>

#include "base/log.h"
#include "net/checksums.h"
#include "os/user.h"

namespace narrowcast::net {

using namespace os;

namespace {

constexpr Greeting kGreeting = {{"narrowcast\n"}, kProtocolVersion};

/// The listener's answer, unless it is a `Protection`.
constexpr uint8_t kRefused = 0xff;

// A rank that is dropped by either limit calls again.
constexpr std::chrono::seconds kLongestHandshake{10};
constexpr size_t kMostPending = 128;

bool drop(const Stream& stream, const std::string& reason) {
  NARROWCAST_LOG(kWarn, kJoin, -1)
      << "dropped a connection from " << Address::of_peer(stream.socket().get()).to_string() << ": "
      << reason;
  return false;
}

/// Anybody can prove an empty key, so then the two ends must have one user.
void require_same_user(const Descriptor& socket, const std::string& listener) {
  const std::string objection = objection_to_peer(socket);
  if (objection.empty()) return;
  fail(NCAST_COLLECTIVE_FAILED, "what listens at ", listener, ' ', objection,
       ". Choose another port, or set NARROWCAST_TOKEN to the same secret on every rank");
}

/// Returns null for a Unix socket.
const Tls* start_tls(Stream& stream, Tls::Role role, const std::string& key) {
  if (Address::of_socket(stream.socket().get()).is_abstract()) return nullptr;
  auto tls = std::make_unique<Tls>(role, sha256(key));
  const Tls* started = tls.get();
  stream.use_records(std::move(tls));
  return started;
}

/// A proxy at loopback may lead anywhere, so only a direct call counts as staying on this host.
Protection choose_protection(const Stream& stream, const Hello& hello, Encryption own) {
  const Address caller = Address::of_peer(stream.socket().get());
  const bool is_private = caller.is_loopback() && sha256(caller.to_string()) == hello.address;
  const auto wish = [&](Encryption encryption) {
    if (encryption == Encryption::kOff) return Protection::kChecksums;
    return encryption == Encryption::kAuto && is_private ? Protection::kNone : Protection::kTls;
  };
  return std::max(wish(own), wish(hello.encryption));
}

/// Ends the handshake's TLS, unless that is the protection.
void protect(Stream& stream, const Tls* tls, Tls::Role role, Protection protection) {
  if (tls == nullptr || protection == Protection::kTls) return;
  if (protection == Protection::kNone) return stream.use_records(nullptr);
  const std::array<uint64_t, 2> numbers = tls->shared_numbers();
  const int own = role == Tls::Role::kCaller ? 0 : 1;
  stream.use_records(checksummed_records(numbers[own], numbers[1 - own]));
}

}  // namespace

const char* name_of(Protection protection) {
  constexpr std::array<const char*, 3> kNames = {"within this host", "with checksums", "encrypted"};
  return kNames.at(static_cast<size_t>(protection));
}

Stream Dialer::advance() {
  try {
    if (connect() && hear_greeting() && hear_answer()) return std::move(attempt_.stream);
  } catch (const SystemError& error) {
    if (!suspicion_.empty()) fail(NCAST_COLLECTIVE_FAILED, suspicion_);
    if (error.code() != ECONNRESET) throw;
    // A listener drops a slow caller as it does a stranger.
    attempt_ = {};
    connecting_.reset();
    next_try_ = Clock::now() + kNap;
  }
  if (Clock::now() > benefit_of_doubt_ends_) fail(NCAST_COLLECTIVE_FAILED, suspicion_);
  return {};
}

Event Dialer::event() const { return connecting_ ? connecting_->event() : attempt_.stream.event(); }

bool Dialer::connect() {
  if (attempt_.stream) return true;
  if (Clock::now() < next_try_) return false;
  if (!connecting_) connecting_.emplace(addresses_);
  Descriptor socket = connecting_->advance();
  if (!socket) return false;
  connecting_.reset();
  const Hello hello{sha256(credentials_.key), sha256(Address::of_socket(socket.get()).to_string()),
                    introduce_(socket), credentials_.encryption};
  std::string listener = Address::of_peer(socket.get()).to_string();
  attempt_ = {Stream(std::move(socket)), std::move(listener), hello};
  return true;
}

bool Dialer::hear_greeting() {
  const Greeting& greeting = attempt_.greeting;
  size_t& received = attempt_.greeting_bytes;
  if (received == sizeof greeting) return true;
  const auto got =
      attempt_.stream.read_some(Bytes{&attempt_.greeting, sizeof greeting}.after(received));
  if (!got) throw SystemError("", ECONNRESET);
  received += *got;
  if (received >= sizeof greeting.magic && greeting.magic != kGreeting.magic) {
    return suspect(text("what listens at ", attempt_.listener, " is not Narrowcast"));
  }
  if (received < sizeof greeting) return false;
  if (greeting.version != kProtocolVersion) {
    return suspect(text(attempt_.listener, " speaks protocol version ", greeting.version,
                        " and this rank speaks ", kProtocolVersion,
                        "; give every rank the same Narrowcast"));
  }
  // No sooner, since a connection has no owner until it is accepted; and no later, since the
  // introduction holds the key to this rank's own listeners.
  if (credentials_.key.empty()) require_same_user(attempt_.stream.socket(), attempt_.listener);
  attempt_.tls = start_tls(attempt_.stream, Tls::Role::kCaller, credentials_.key);
  return true;
}

bool Dialer::hear_answer() {
  Stream& stream = attempt_.stream;
  const std::optional<size_t> got = stream.read_some({&attempt_.answer, 1});
  const bool may_speak = attempt_.tls == nullptr || attempt_.tls->is_established();
  const bool had_spoken = attempt_.has_said_hello;
  if (may_speak && !std::exchange(attempt_.has_said_hello, true)) {
    stream.send(bytes_of(attempt_.hello));
  }
  stream.flush();
  if (got == size_t{0}) return false;
  if (!got && !stream.is_damaged()) throw SystemError("", ECONNRESET);
  if (!got || !had_spoken || attempt_.answer > static_cast<uint8_t>(Protection::kTls)) {
    return suspect(text(attempt_.listener, " has another token; give every rank the same one"));
  }
  protect(stream, attempt_.tls, Tls::Role::kCaller, protection());
  return true;
}

bool Dialer::suspect(const std::string& fault) {
  if (!suspicion_.empty()) fail(NCAST_COLLECTIVE_FAILED, suspicion_);
  suspicion_ = fault + ". If that cannot be, the link to it damages data in transit";
  benefit_of_doubt_ends_ = Clock::now() + std::chrono::seconds(1);
  attempt_ = {};
  return false;
}

Stream dial(const std::vector<Address>& addresses, const Credentials& credentials,
            const Deadline& deadline, const Dialer::Introduce& introduce) {
  for (Dialer dialer(addresses, credentials, introduce);;) {
    if (Stream stream = dialer.advance()) return stream;
    Event event = dialer.event();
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

std::vector<Event> Listener::events() const {
  std::vector<Event> events;
  events.reserve(listeners_.size() + pending_.size());
  for (const Descriptor& listener : listeners_) events.push_back({listener.get(), kReadable, 0});
  for (const Pending& stranger : pending_) events.push_back(stranger.stream.event());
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
  Pending stranger{Stream(std::move(socket)), Clock::now() + kLongestHandshake};
  stranger.stream.send(bytes_of(kGreeting));
  stranger.tls = start_tls(stranger.stream, Tls::Role::kListener, credentials_.key);
  if (pending_.size() == kMostPending) {
    drop(pending_.front().stream, "too many are waiting");
    pending_.erase(pending_.begin());
  }
  pending_.push_back(std::move(stranger));
}

bool Listener::hear(Pending& stranger, std::vector<Accepted>& callers) const {
  Stream& stream = stranger.stream;
  const Hello& hello = stranger.hello;
  const auto got = stream.read_some(Bytes{&stranger.hello, sizeof hello}.after(stranger.received));
  stream.flush();
  if (stream.is_damaged()) {
    return drop(stream, "it has another token or speaks another protocol, or the link is faulty");
  }
  if (!got) return drop(stream, "it hung up");
  stranger.received += *got;
  if (stranger.received < sizeof hello) {
    return Clock::now() < stranger.deadline || drop(stream, "it stayed idle");
  }
  std::string objection;
  try {
    if (credentials_.key.empty()) objection = objection_to_peer(stream.socket());
  } catch (const SystemError&) {
    return drop(stream, "it hung up");
  }
  if (!same_digest(hello.key, sha256(credentials_.key))) objection = "has another token";
  if (!objection.empty()) {
    stream.send(bytes_of(kRefused));
    return drop(stream, "it " + objection);
  }
  const Protection protection = stranger.tls != nullptr
                                    ? choose_protection(stream, hello, credentials_.encryption)
                                    : Protection::kNone;
  stream.send(bytes_of(protection));
  protect(stream, stranger.tls, Tls::Role::kListener, protection);
  callers.push_back({std::move(stream), hello.introduction, protection});
  return false;
}

}  // namespace narrowcast::net
