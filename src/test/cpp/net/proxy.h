#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <thread>

#include "net/stream.h"

namespace narrowcast::net {

/// Stands at loopback between callers and one listener, and may spoil what passes.
class Proxy {
 public:
  /// Bytes that are about to be passed on.
  struct Passage {
    /// Counts the calls, from 0.
    int connection;
    bool is_from_caller;
    /// How many came before them in this direction.
    size_t offset;
    std::string bytes;
    /// Set it to end the connection at both ends instead.
    bool cuts = false;
  };

  /// It runs on the proxy's thread.
  using Meddle = std::function<void(Passage&)>;

  Proxy(const os::Address& target, Meddle meddle) : target_(target), meddle_(std::move(meddle)) {}

  ~Proxy() {
    is_closing_ = true;
    thread_.join();
  }

  os::Address address() const { return os::Address::of_socket(listener_.get()); }

 private:
  struct Connection {
    int number;
    /// The caller's, and the listener's.
    std::array<Stream, 2> ends;
    std::array<size_t, 2> offsets = {};
    bool is_over = false;
  };

  void serve() {
    const os::Deadline deadline{os::Clock::now() + std::chrono::minutes(1)};
    std::list<Connection> connections;
    for (int calls = 0; !is_closing_;) {
      std::vector<os::Event> events = {{listener_.get(), os::kReadable, 0}};
      for (const Connection& connection : connections) {
        for (const Stream& end : connection.ends) events.push_back(end.event());
      }
      deadline.nap(events.data(), events.size(), std::chrono::milliseconds(2));
      try {
        if (os::Descriptor caller = accept_from(listener_)) {
          Stream callee(os::connect_to_any({target_}, deadline));
          connections.push_back({calls++, {Stream(std::move(caller)), std::move(callee)}});
        }
      } catch (const os::SystemError&) {
        // The listener has closed, and the caller sees this connection end.
      }
      for (Connection& connection : connections) {
        for (const int from : {0, 1}) pass(connection, from);
      }
      connections.remove_if([](const Connection& connection) { return connection.is_over; });
    }
  }

  void pass(Connection& connection, int from) {
    Stream& target = connection.ends[1 - from];
    if (connection.is_over || (target.flush() && target.has_unsent())) return;
    Passage passage{connection.number, from == 0, connection.offsets[from],
                    std::string(1 << 16, 0)};
    const auto got = connection.ends[from].read_some({passage.bytes.data(), passage.bytes.size()});
    passage.bytes.resize(got.value_or(0));
    connection.offsets[from] += passage.bytes.size();
    if (!passage.bytes.empty()) meddle_(passage);
    connection.is_over = !got || passage.cuts;
    if (!connection.is_over) target.send(passage.bytes);
  }

  os::Address target_;
  Meddle meddle_;
  os::Descriptor listener_ = listen_at(os::Address::resolve({"127.0.0.1", 0}).front());
  std::atomic<bool> is_closing_{false};
  std::thread thread_{[this] { serve(); }};
};

}  // namespace narrowcast::net
