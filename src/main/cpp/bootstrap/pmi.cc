#include "bootstrap/pmi.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <map>
#include <mutex>

#include "net/stream.h"

namespace narrowcast::bootstrap {
namespace {

using os::Address;
using os::SystemError;

/// A connection that speaks version 1 of PMI: lines of "cmd=NAME key=value ...".
class PmiConnection {
 public:
  explicit PmiConnection(const std::vector<Address>& addresses)
      : stream_(connect_to_any(addresses, deadline_)) {}

  void send(const std::string& command) { stream_.write_all("cmd=" + command + '\n', deadline_); }

  /// Reads a line that must begin with `command`, and returns the rest.
  std::string expect(const std::string& command) {
    constexpr size_t kLongestLine = 1024;
    std::string line;
    for (char letter = 0; letter != '\n' && line.size() < kLongestLine; line += letter) {
      stream_.read_all({&letter, 1}, deadline_);
    }
    const std::string start = "cmd=" + command;
    if (line.compare(0, start.size(), start) != 0) throw SystemError("", EPROTO);
    return line.substr(start.size());
  }

  int expect_number(const std::string& key) {
    const std::string digits = expect("set " + key + '=');
    int number = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc()) {
      throw SystemError("", EPROTO);
    }
    return number;
  }

 private:
  os::Deadline deadline_{os::Clock::now() + std::chrono::seconds(20)};
  net::Stream stream_;
};

PmiPlace ask(const std::string& port, int id) {
  const std::vector<Address> addresses = Address::resolve(os::Endpoint::parse(port));
  // Hydra keeps one connection for each rank, so ours would displace that of MPI_Init.
  if (std::any_of(addresses.begin(), addresses.end(), os::is_connected_to)) {
    fail(NCAST_INVALID_ARGUMENT, "MPI is using this rank's connection");
  }
  PmiConnection manager(addresses);
  manager.send(text("initack pmiid=", id));
  manager.expect("initack");
  const int size = manager.expect_number("size");
  const int rank = manager.expect_number("rank");
  manager.expect_number("debug");
  // Hydra kills the job if a connection ends without this.
  manager.send("finalize");
  manager.expect("finalize_ack");
  return {rank, size};
}

}  // namespace

PmiPlace ask_process_manager(const std::string& port, int id) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, int>, PmiPlace> answers;
  const std::lock_guard lock(mutex);
  if (const auto known = answers.find({port, id}); known != answers.end()) return known->second;
  try {
    return answers[{port, id}] = ask(port, id);
  } catch (const Error& error) {
    fail(NCAST_INVALID_ARGUMENT, "cannot ask the launcher at PMI_PORT=", port,
         " how many ranks there are (", error.what(), "): set NARROWCAST_SIZE to that number");
  }
}

}  // namespace narrowcast::bootstrap
