// What a proxy between two ranks can read, and what becomes of the bytes that it spoils.

#include <future>
#include <numeric>
#include <random>

#include "bootstrap/join.h"
#include "bootstrap/rendezvous.h"
#include "net/proxy.h"
#include "net/talk.h"
#include "net/world.h"

namespace narrowcast::net {
namespace {

using namespace std::chrono_literals;

constexpr const char* kBlame = "damaged or lost data in transit";
constexpr int kControl = 0;
constexpr int kData = 1;

enum class Harm : uint8_t { kFlip, kDrop, kReplay };

/// Does one harm to a stream of one connection, at one byte.
Proxy::Meddle harm_at(Harm harm, int connection, bool is_from_caller, size_t place) {
  return [=](Proxy::Passage& passage) {
    const size_t at = place - passage.offset;
    if (passage.connection != connection || passage.is_from_caller != is_from_caller ||
        place < passage.offset || at >= passage.bytes.size()) {
      return;
    }
    if (harm == Harm::kFlip)
      passage.bytes[at] = static_cast<char>(passage.bytes[at] ^ 1 << place % 8);
    if (harm == Harm::kDrop) passage.bytes.erase(at, 1 + place % 50);
    if (harm == Harm::kReplay) passage.bytes.insert(at, passage.bytes.substr(0, at + 1));
  };
}

/// Two ranks over TCP. Rank 1 makes every call, through a proxy: first for control, then for data.
class Pair {
 public:
  Pair(Encryption encryption, Proxy::Meddle meddle)
      : world_(2, Transport::kTcp, encryption),
        proxy_(os::Address::resolve({"127.0.0.1", world_.contacts()[0].port}).front(),
               std::move(meddle)) {
    std::vector<Contact> contacts = world_.contacts();
    contacts[0].port = static_cast<uint16_t>(proxy_.address().endpoint().port);
    Network network = world_.network();
    network.host_timeout = 300ms;
    for (const int rank : {0, 1}) {
      ranks[rank] = std::make_unique<Mesh>(Directory(rank, contacts, network),
                                           world_.take_listener(rank), World::slot_bytes, 60s);
    }
    ranks[1]->connect(a_minute());
    ranks[0]->connect(a_minute());
    ranks[1]->wait_until([&] { return ranks[1]->link(0) != nullptr || ranks[1]->stall(0, kTag); });
  }

  /// Rank 1 sends these, and rank 0 sends them back. Returns the errors of both.
  std::array<std::string, 2> echo(const std::vector<int>& values) {
    auto far = std::async(std::launch::async, [&] {
      return error_of([&] {
        EXPECT_TRUE(receive(*ranks[0], 1) == values);
        send(*ranks[0], 1, values);
        // It stays in a call, as a rank that waits for the next step would.
        receive(*ranks[0], 1);
      });
    });
    const std::string near = error_of([&] {
      send(*ranks[1], 0, values);
      EXPECT_TRUE(receive(*ranks[1], 0) == values);
      send(*ranks[1], 0, {});
      ranks[1]->finish();
    });
    return {far.get(), near};
  }

 private:
  World world_;
  Proxy proxy_;

 public:
  std::array<std::unique_ptr<Mesh>, 2> ranks;
};

std::vector<int> counting(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0x41424344);
  return values;
}

class Transit : public testing::TestWithParam<Encryption> {};

// A proxy takes a connection beyond loopback, for all that its ends know.
INSTANTIATE_TEST_SUITE_P(ByDefaultAndWithout, Transit,
                         testing::Values(Encryption::kAuto, Encryption::kOff));

TEST_P(Transit, DataCanBeReadOnTheWayOnlyWithoutEncryption) {
  std::string seen;
  const std::vector<int> values = counting(300'000);
  {
    Pair pair(GetParam(), [&](Proxy::Passage& passage) { seen += passage.bytes; });
    EXPECT_EQ(pair.echo(values), (std::array<std::string, 2>{}));
  }
  const std::string sample(reinterpret_cast<const char*>(&values[100]), 16);
  EXPECT_EQ(seen.find(sample) != std::string::npos, GetParam() == Encryption::kOff);
}

TEST_P(Transit, SpoiledDataFailsBothRanksAndBlamesTheLink) {
  constexpr size_t kHandshakeBytes = 1000;
  const std::vector<int> values = counting(20'000);
  std::mt19937 random(7);
  for (int trial = 0; trial < 18; ++trial) {
    const size_t place =
        kHandshakeBytes + random() % (values.size() * sizeof(int) - kHandshakeBytes);
    SCOPED_TRACE(text("trial ", trial, " at byte ", place));
    Pair pair(GetParam(), harm_at(static_cast<Harm>(trial % 3), kData, trial % 2 == 0, place));
    for (const std::string& error : pair.echo(values)) EXPECT_SAYS(error, kBlame);
  }
}

TEST_P(Transit, ARecordThatIsMadeToLookLongerBlamesTheLink) {
  // Where a TLS record, and one with checksums, has the second lowest byte of its size.
  const size_t size_byte = GetParam() == Encryption::kOff ? 1 : 3;
  for (const int connection : {kData, kControl}) {
    std::atomic<bool> is_armed{false};
    Pair pair(GetParam(), [&](Proxy::Passage& passage) {
      if (passage.connection == connection && passage.is_from_caller && is_armed.exchange(false)) {
        passage.bytes[size_byte] ^= 0x20;
      }
    });
    is_armed = true;
    EXPECT_SAYS(connection == kData ? pair.echo({1, 2, 3})[0]
                                    : error_of([&] { receive(*pair.ranks[1], 0); }),
                kBlame);
  }
}

TEST_P(Transit, AWholeFrameThatIsDroppedOrReplayedBlamesTheLink) {
  for (const int copies : {0, 2}) {
    std::atomic<bool> is_armed{false};
    Pair pair(GetParam(), [&](Proxy::Passage& passage) {
      if (passage.connection != kData || !passage.is_from_caller || !is_armed.exchange(false))
        return;
      passage.bytes = copies == 0 ? "" : passage.bytes + passage.bytes;
    });
    is_armed = true;
    EXPECT_SAYS(pair.echo({1, 2, 3})[0], kBlame);
  }
}

TEST_P(Transit, ARecordCutShortBeforeAnOrderlyCloseBlamesTheLink) {
  std::atomic<bool> is_armed{false};
  Pair pair(GetParam(), [&, has_cut = false](Proxy::Passage& passage) mutable {
    if (passage.connection != kData || !is_armed) return;
    passage.bytes.resize(std::exchange(has_cut, true) ? 0 : 100);
  });
  is_armed = true;
  send(*pair.ranks[1], 0, counting(100));
  pair.ranks[1].reset();
  EXPECT_SAYS(error_of([&] { receive(*pair.ranks[0], 1); }), kBlame);
}

TEST_P(Transit, ASpoiledNoticeBlamesTheLink) {
  std::atomic<bool> is_armed{false};
  Pair pair(GetParam(), [&](Proxy::Passage& passage) {
    if (passage.connection == kControl && is_armed.exchange(false)) passage.bytes.back() ^= 4;
  });
  is_armed = true;
  EXPECT_SAYS(error_of([&] { receive(*pair.ranks[1], 0); }), kBlame);
}

TEST_P(Transit, AConnectionThatIsEndedOnTheWayIsNobodysDeath) {
  std::atomic<bool> is_armed{false};
  Pair pair(GetParam(), [&](Proxy::Passage& passage) {
    passage.cuts = passage.connection == kControl && is_armed;
    // The new call takes far longer than a refusal would.
    if (passage.connection > kData) std::this_thread::sleep_for(40ms);
  });
  is_armed = true;
  try {
    receive(*pair.ranks[1], 0);
    ADD_FAILURE() << "received";
  } catch (Failure& failure) {
    EXPECT_SAYS(failure.what(), "broke. The fault is not in the program");
    EXPECT_EQ(failure.take_ranks(), std::vector<int>());
  }
}

TEST_P(Transit, AJoinSurvivesASpoiledByteOrBlamesTheLink) {
  int failures = 0;
  for (const bool is_from_caller : {false, true}) {
    // Not the size of a handshake's record, which costs the ten seconds until the listener hangs
    // up.
    for (size_t place = 10; place < 900; place += 67) {
      SCOPED_TRACE(text("byte ", place, is_from_caller ? " from" : " to", " the rank"));
      const bootstrap::Rendezvous rendezvous(os::Address::resolve({"127.0.0.1", 0}).front(),
                                             {"key", GetParam()},
                                             bootstrap::Rendezvous::Lifetime::kUntilClosed);
      const Proxy proxy(rendezvous.address(), harm_at(Harm::kFlip, 0, is_from_caller, place));
      bootstrap::Settings settings;
      settings.meeting = {proxy.address().endpoint(), "", "key"};
      settings.encryption = GetParam();
      settings.timeout = 60s;
      const std::string error = error_of([&] { bootstrap::join(settings, {}); });
      if (error.empty()) continue;
      EXPECT_SAYS(error, kBlame);
      ++failures;
    }
  }
  EXPECT_GT(failures, 0);
}

}  // namespace
}  // namespace narrowcast::net
