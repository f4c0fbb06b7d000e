#pragma once

#include <fuzzer/FuzzedDataProvider.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "../cpp/net/world.h"
#include "bootstrap/rendezvous.h"
#include "net/connector.h"
#include "net/shm_link.h"

/// What the fuzzers share. Every socket is one of the fuzzer's own, and no input picks an address.
namespace narrowcast::fuzz {

using os::Address;
using os::Clock;
using os::Deadline;
using os::Descriptor;

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "It is not true that %s.\n", promise);
  std::abort();
}

/// Longer than libFuzzer waits, so that a wait which only this ends is reported as a hang.
inline Deadline for_ever() { return {Clock::now() + std::chrono::minutes(1)}; }

inline Address private_address() {
  return Address::abstract("narrowcast-fuzz-" + os::to_hex(os::random_nonce()));
}

inline std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
  return {Descriptor(ends[0], "socketpair"), Descriptor(ends[1], "socketpair")};
}

/// Inputs are smaller than a socket's buffer, and the other end may have hung up.
inline void say(const Descriptor& socket, const std::string& bytes) {
  send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

inline void fall_silent(const Descriptor& socket) { shutdown(socket.get(), SHUT_WR); }

/// Calls rank 0, whose own thread answers, and returns the connection.
inline net::Connector::Outcome call_rank_zero(net::Connector& connector, net::Purpose purpose) {
  connector.call(0, purpose);
  while (true) {
    std::vector<net::Connector::Outcome> outcomes = connector.advance();
    if (!outcomes.empty()) {
      require(outcomes.front().fault == net::Connector::Fault::kNone, "rank 0 answers");
      return std::move(outcomes.front());
    }
    std::vector<pollfd> events = connector.events();
    for_ever().nap(events.data(), events.size());
  }
}

template <class Plain>
Plain any(FuzzedDataProvider& input) {
  Plain value{};
  input.ConsumeData(&value, sizeof value);
  return value;
}

/// Returns whether `action` threw the library's own error. Any other exception ends the run.
template <class Action>
bool fails(const Action& action) {
  try {
    action();
    return false;
  } catch (const Error&) {
    return true;
  }
}

/// Ranks and kinds are small numbers, which random bytes would seldom be.
inline int32_t small_or_any(FuzzedDataProvider& input) {
  return input.ConsumeIntegralInRange(0, 7) == 7 ? input.ConsumeIntegral<int32_t>()
                                                 : input.ConsumeIntegralInRange(0, 3);
}

/// Says a few of a join's messages, whole, and then any bytes.
inline void say_messages(net::Stream& stream, FuzzedDataProvider& input) {
  for (int count = input.ConsumeIntegralInRange(0, 3); count > 0; --count) {
    const auto kind = static_cast<bootstrap::Message::Kind>(small_or_any(input));
    const bootstrap::Message message{kind, input.ConsumeRandomLengthString(32)};
    fails([&] { message.write(stream, for_ever()); });
  }
  say(stream.socket(), input.ConsumeRandomLengthString(64));
}

/// Overwrites some words of the part of a segment that holds the frames' headers and counts.
inline void scribble(const Descriptor& segment, FuzzedDataProvider& input) {
  constexpr size_t kPage = 4096;
  constexpr size_t kPages = 4;
  constexpr size_t kWordsInUse = 128;
  auto* words = static_cast<uint32_t*>(
      mmap(nullptr, kPages * kPage, PROT_READ | PROT_WRITE, MAP_SHARED, segment.get(), 0));
  while (input.ConsumeBool()) {
    const auto page = input.ConsumeIntegralInRange<size_t>(0, kPages - 1);
    const auto word = input.ConsumeIntegralInRange<size_t>(0, kWordsInUse - 1);
    words[page * kPage / sizeof *words + word] = input.ConsumeIntegral<uint32_t>();
  }
  munmap(words, kPages * kPage);
}

}  // namespace narrowcast::fuzz
