// A rank in a shrink gets any letters and news from its peers. If it comes to a verdict, a
// communicator can be made of that.

#include "bootstrap/agreement.h"

#include "support.h"

namespace narrowcast::fuzz {
namespace {

using namespace bootstrap;

constexpr int kRanks = 4;

class AnyNews final : public Agreement::Post {
 public:
  Standing standing_of(int rank) override { return standings.at(rank); }
  std::optional<Ballot> conclusion_of(int rank) override { return conclusions.at(rank); }

  void send(int rank, std::string letter) override {
    require(rank >= 0 && rank < kRanks && !letter.empty(), "letters go to ranks");
  }

  std::array<Standing, kRanks> standings{};
  std::array<std::optional<Ballot>, kRanks> conclusions;
};

/// The layouts of the letters, with any numbers in them, and cut off anywhere.
std::string any_letter(FuzzedDataProvider& input) {
  const auto survivor = [&] { return os::bytes_of(Survivor{0, small_or_any(input), {}}); };
  const int kind = input.ConsumeIntegralInRange(0, 4);
  std::string letter(1, static_cast<char>(kind));
  letter += kind == 0 ? survivor() : os::bytes_of(Ballot(small_or_any(input)));
  if (kind == 1) {
    letter += os::bytes_of(std::array{small_or_any(input), small_or_any(input)});
    while (input.ConsumeBool()) letter += survivor();
    while (input.ConsumeBool()) letter += os::bytes_of(small_or_any(input));
  }
  if (input.ConsumeBool()) letter.resize(input.ConsumeIntegralInRange<size_t>(0, letter.size()));
  return letter;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const int rank = input.ConsumeIntegralInRange(0, kRanks - 1);
  AnyNews news;
  Agreement agreement({0, rank, {}}, kRanks, news);
  std::optional<Verdict> verdict;
  while (!fails([&] { verdict = agreement.advance(); }) && !verdict &&
         input.remaining_bytes() != 0) {
    const int peer = (rank + input.ConsumeIntegralInRange(1, kRanks - 1)) % kRanks;
    const int what = input.ConsumeIntegralInRange(0, 4);
    if (what == 3) news.standings[peer] = static_cast<Standing>(input.ConsumeIntegralInRange(0, 3));
    if (what == 4) news.conclusions[peer] = small_or_any(input);
    if (what < 3) agreement.receive(peer, any_letter(input));
  }
  if (!verdict) return 0;
  int64_t previous = -1;
  bool has_rank = false;
  for (const Survivor& survivor : verdict->survivors) {
    require(survivor.former_rank > previous && survivor.former_rank < kRanks, "ranks are in order");
    previous = survivor.former_rank;
    has_rank = has_rank || previous == rank;
  }
  require(has_rank, "a rank is among its own survivors");
  return 0;
}

}  // namespace narrowcast::fuzz
