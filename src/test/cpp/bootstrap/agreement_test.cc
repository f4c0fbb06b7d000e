// Runs whole shrinks in one thread, with seeded deaths, cuts and orders of delivery.

#include "bootstrap/agreement.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <set>

namespace narrowcast::bootstrap {
namespace {

/// What one rank has heard. Each piece of news reaches each rank at a time of its own.
class Rank final : public Agreement::Post {
 public:
  struct Event {
    int from;
    int to;
    std::optional<std::string> letter = std::nullopt;
    std::optional<Ballot> conclusion = std::nullopt;
    Standing standing = Standing::kPresent;
  };

  Rank(int rank, int size, std::vector<Event>& events)
      : rank_(rank),
        size_(size),
        events_(events),
        agreement_({100 + rank, rank, {}}, size, *this) {}

  Standing standing_of(int rank) override { return standings_[rank]; }
  std::optional<Ballot> conclusion_of(int rank) override { return conclusions_[rank]; }
  void send(int rank, std::string letter) override { events_.push_back({rank_, rank, letter}); }

  void hear(const Event& event) {
    if (event.letter) agreement_.receive(event.from, *event.letter);
    if (event.conclusion) conclusions_[event.from] = event.conclusion;
    if (standings_[event.from] == Standing::kPresent) standings_[event.from] = event.standing;
    advance();
  }

  void advance() {
    if (is_done) return;
    try {
      verdict = agreement_.advance();
      is_done = verdict.has_value();
    } catch (const Error&) {
      is_done = true;
    }
    for (int other = 0; is_done && other < size_; ++other) {
      events_.push_back({rank_, other, {}, verdict ? verdict->ballot : kNoBallot});
    }
  }

  bool is_done = false;
  bool is_dead = false;
  std::optional<Verdict> verdict;

 private:
  int rank_;
  int size_;
  std::vector<Event>& events_;
  std::map<int, Standing> standings_;
  std::map<int, std::optional<Ballot>> conclusions_;
  Agreement agreement_;
};

class Shrink {
 public:
  Shrink(int size, int seed) : random(seed), sides_(size) {
    for (int rank = 0; rank < size; ++rank) ranks.emplace_back(rank, size, events_);
  }

  /// What it has said and not got through may be lost, or come after the news of its death.
  void kill(int victim) {
    if (std::exchange(ranks[victim].is_dead, true)) return;
    const auto is_lost = [&](const Rank::Event& event) {
      return event.from == victim && event.standing == Standing::kPresent && random() % 2 == 0;
    };
    events_.erase(std::remove_if(events_.begin(), events_.end(), is_lost), events_.end());
    for (int other = 0; other < size(); ++other) {
      events_.push_back({victim, other, {}, {}, Standing::kExited});
    }
  }

  void cut_off(const std::set<int>& side) {
    for (const int inside : side) {
      sides_[inside] = 1;
      for (int outside = 0; outside < size(); ++outside) {
        if (side.count(outside) != 0) continue;
        events_.push_back({inside, outside, {}, {}, Standing::kCutOff});
        events_.push_back({outside, inside, {}, {}, Standing::kCutOff});
      }
    }
  }

  void run(int most_events = std::numeric_limits<int>::max()) {
    for (Rank& rank : ranks) {
      if (!rank.is_dead) rank.advance();
    }
    for (int count = 0; count < most_events && !events_.empty(); ++count) {
      std::swap(events_[random() % events_.size()], events_.back());
      const Rank::Event event = std::move(events_.back());
      events_.pop_back();
      const bool gets_through =
          sides_[event.from] == sides_[event.to] || event.standing == Standing::kCutOff;
      Rank& addressee = ranks[event.to];
      if (gets_through && !addressee.is_dead && !addressee.is_done) addressee.hear(event);
    }
  }

  /// Whom a rank carries on with.
  std::set<int> company_of(int rank) const {
    std::set<int> company;
    const std::optional<Verdict>& verdict = ranks[rank].verdict;
    if (!verdict) return company;
    for (const Survivor& survivor : verdict->survivors) {
      EXPECT_EQ(survivor.finished_calls, 100 + survivor.former_rank);
      company.insert(static_cast<int>(survivor.former_rank));
    }
    return company;
  }

  int size() const { return static_cast<int>(ranks.size()); }

  std::mt19937 random;
  std::deque<Rank> ranks;

 private:
  std::vector<Rank::Event> events_;
  std::vector<int> sides_;
};

TEST(Agreement, AllSurvivorsGetOneVerdictWhoeverDiesWhenever) {
  for (int seed = 0; seed < 4000; ++seed) {
    SCOPED_TRACE(seed);
    Shrink shrink(2 + seed % 6, seed);
    const int first = static_cast<int>(shrink.random() % shrink.size());
    shrink.kill(first);
    // Most deaths are the leader's, since those are the hard ones.
    for (int death = 0; death < seed % 4; ++death) {
      shrink.run(static_cast<int>(shrink.random() % (4 * shrink.size())));
      shrink.kill(shrink.random() % 3 != 0 ? death
                                           : static_cast<int>(shrink.random() % shrink.size()));
    }
    shrink.run();
    std::set<std::set<int>> companies;
    for (int rank = 0; rank < shrink.size(); ++rank) {
      if (shrink.ranks[rank].is_dead) continue;
      const std::set<int> company = shrink.company_of(rank);
      ASSERT_EQ(company.count(rank), 1U) << rank;
      ASSERT_EQ(company.count(first), 0U);
      companies.insert(company);
    }
    ASSERT_LE(companies.size(), 1U);
  }
}

TEST(Agreement, OnlyAMajorityCarriesOnOrHalfWithTheLowestRank) {
  for (int size = 2; size <= 6; ++size) {
    for (int mask = 1; mask + 1 < 1 << size; ++mask) {
      SCOPED_TRACE(text("ranks ", mask, " of ", size));
      std::array<std::set<int>, 2> sides;
      for (int rank = 0; rank < size; ++rank) sides[mask >> rank & 1].insert(rank);
      Shrink shrink(size, mask);
      shrink.cut_off(sides[1]);
      shrink.run();
      for (const std::set<int>& side : sides) {
        const int twice = 2 * static_cast<int>(side.size());
        const bool is_enough = twice > size || (twice == size && side.count(0) != 0);
        for (const int rank : side) {
          ASSERT_TRUE(shrink.ranks[rank].is_done);
          EXPECT_EQ(shrink.company_of(rank), is_enough ? side : std::set<int>());
        }
      }
    }
  }
}

TEST(Agreement, RanksKnownToHaveExitedDoNotCount) {
  Shrink shrink(6, 0);
  for (const int victim : {0, 1, 2}) shrink.kill(victim);
  shrink.cut_off({3});
  shrink.run();
  EXPECT_EQ(shrink.company_of(5), (std::set{4, 5}));
  EXPECT_EQ(shrink.company_of(3), std::set<int>());
}

TEST(Agreement, ACutAtAnyMomentLeavesAtMostOneWorldThatIsWhole) {
  for (int seed = 0; seed < 4000; ++seed) {
    SCOPED_TRACE(seed);
    Shrink shrink(3 + seed % 5, seed);
    shrink.kill(static_cast<int>(shrink.random() % shrink.size()));
    shrink.run(static_cast<int>(shrink.random() % (8 * shrink.size())));
    std::set<int> side;
    for (int rank = 0; rank < shrink.size(); ++rank) {
      if (shrink.random() % 2 == 0) side.insert(rank);
    }
    shrink.cut_off(side);
    shrink.run();
    std::set<std::set<int>> whole_worlds;
    for (int rank = 0; rank < shrink.size(); ++rank) {
      if (shrink.ranks[rank].is_dead) continue;
      ASSERT_TRUE(shrink.ranks[rank].is_done) << rank;
      const std::set<int> company = shrink.company_of(rank);
      const auto agrees = [&](int other) { return shrink.company_of(other) == company; };
      if (!company.empty() && std::all_of(company.begin(), company.end(), agrees)) {
        whole_worlds.insert(company);
      }
    }
    ASSERT_LE(whole_worlds.size(), 1U);
  }
}

}  // namespace
}  // namespace narrowcast::bootstrap
