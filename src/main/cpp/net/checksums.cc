#include "net/checksums.h"

#include <algorithm>

#include "net/crc32c.h"

namespace narrowcast::net {
namespace {

/// Small enough to be copied out of the cache after its CRCs have been taken.
constexpr size_t kLargestRecord = 32 << 10;

/// The head has a CRC of its own, or a damaged size would make the reader wait in vain.
struct Head {
  uint32_t bytes;
  std::array<uint32_t, 3> payload_crcs;
  uint32_t crc;

  uint32_t crc_as(uint64_t number) const {
    return crc32c(this, offsetof(Head, crc), crc32c(&number, sizeof number));
  }
};

class ChecksummedRecords final : public Records {
 public:
  ChecksummedRecords(uint64_t first_sent, uint64_t first_received)
      : next_sent_(first_sent), next_received_(first_received) {}

  void seal(os::Bytes plain, WireBytes& wire) override {
    for (size_t done = 0; done < plain.count; done += kLargestRecord) {
      const os::Bytes part = plain.after(done).up_to(kLargestRecord);
      Head head{static_cast<uint32_t>(part.count), crc32c_of_thirds(part.data, part.count), 0};
      head.crc = head.crc_as(next_sent_++);
      wire.outgoing.push(&head, sizeof head);
      wire.outgoing.push(part.data, part.count);
    }
  }

  std::optional<size_t> open(WireBytes& wire, os::Bytes target) override {
    ByteQueue& incoming = wire.incoming;
    size_t done = 0;
    while (done < target.count) {
      if (checked_ == 0) {
        const Look look = check_next(incoming);
        if (look == Look::kDamaged && done == 0) return std::nullopt;
        if (look != Look::kWhole) break;
      }
      const size_t count = incoming.pop_into(target.after(done).up_to(checked_));
      checked_ -= count;
      done += count;
    }
    return done;
  }

  bool holds_bytes() const override { return false; }

 private:
  enum class Look : uint8_t { kWhole, kPartial, kDamaged };

  Look check_next(ByteQueue& incoming) {
    Head head{};
    if (incoming.size() < sizeof head) return Look::kPartial;
    std::memcpy(&head, incoming.front(), sizeof head);
    if (head.crc != head.crc_as(next_received_) || head.bytes > kLargestRecord) {
      return Look::kDamaged;
    }
    if (incoming.size() < sizeof head + head.bytes) return Look::kPartial;
    if (crc32c_of_thirds(incoming.front() + sizeof head, head.bytes) != head.payload_crcs) {
      return Look::kDamaged;
    }
    incoming.pop(sizeof head);
    checked_ = head.bytes;
    ++next_received_;
    return Look::kWhole;
  }

  uint64_t next_sent_;
  uint64_t next_received_;
  /// How many bytes at the front of the incoming ones belong to a record that was found whole.
  size_t checked_ = 0;
};

}  // namespace

std::unique_ptr<Records> checksummed_records(uint64_t first_sent, uint64_t first_received) {
  return std::make_unique<ChecksummedRecords>(first_sent, first_received);
}

}  // namespace narrowcast::net
