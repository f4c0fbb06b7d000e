#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "net/directory.h"

/// A join has two rounds. Each rank introduces itself and gets everybody's contacts; then each
/// reports that it is connected and hears that all are. A failure in either round is told to all.
namespace narrowcast::bootstrap {

/// A rank's introduction to the rendezvous.
struct Applicant {
  int32_t rank;
  int32_t size;
  /// How much longer it will wait.
  int64_t milliseconds_left;
  net::Contact contact;
  /// Which of the joins that share the rendezvous it is part of.
  uint64_t world = 0;
};

/// What a rank and the rendezvous say to each other after the introduction.
struct Message {
  enum class Kind : uint32_t { kContacts, kConnected, kFailed };

  Kind kind;
  /// The contacts in rank order, or the cause of the failure.
  std::string body;

  static Message read(net::Stream& stream, const os::Deadline& deadline);
  void write(net::Stream& stream, const os::Deadline& deadline) const;
};

/// One world's join, as its rendezvous sees it. Once it has failed it gives the cause to every
/// latecomer, who would otherwise wait in vain.
class Gathering {
 public:
  struct Member {
    net::Stream stream;
    Applicant applicant;
    bool is_connected = false;
  };

  const std::map<int, Member>& members() const { return members_; }

  /// These two require a member.
  int world_size() const { return members_.begin()->second.applicant.size; }
  os::Clock::time_point deadline() const { return deadline_; }

  bool expects_latecomers() const { return latecomers_ > 0; }

  void welcome(net::Stream stream, const Applicant& applicant);

  /// Reads a member's message, and returns whether all ranks are now connected.
  bool hear(int rank);

  void tell_all(const Message& message);
  void fail_all(const std::string& cause);
  void fail_if_late();

 private:
  std::string conflict_with(const Applicant& applicant) const;
  std::string cause_of_timeout() const;
  bool is_complete() const { return static_cast<int>(members_.size()) == world_size(); }

  std::map<int, Member> members_;
  os::Clock::time_point deadline_;
  std::string failure_;
  int latecomers_ = 0;
};

/// Listens on a thread of its own, and introduces the ranks of any number of worlds.
class Rendezvous {
 public:
  enum class Lifetime : uint8_t { kUntilClosed, kOneWorld };

  Rendezvous(const os::Address& address, const net::Credentials& credentials, Lifetime lifetime);
  Rendezvous(const Rendezvous&) = delete;
  Rendezvous& operator=(const Rendezvous&) = delete;
  ~Rendezvous();

  const os::Address& address() const { return address_; }

  /// Whether ranks disagreed on who is who, and some may not have been told yet.
  bool expects_latecomers() const { return expects_latecomers_; }

 private:
  void serve();
  void step();
  void hear(uint64_t world, int rank);
  void fail_all(const std::string& cause);

  Lifetime lifetime_;
  net::Listener listener_;
  os::Address address_;
  /// Those in progress, and those that failed.
  std::map<uint64_t, Gathering> worlds_;
  std::atomic<bool> expects_latecomers_{false};
  std::atomic<bool> is_closing_{false};
  os::Waker waker_;
  std::thread thread_;
};

}  // namespace narrowcast::bootstrap
