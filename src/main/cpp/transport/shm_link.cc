#include "transport/shm_link.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>

#include "base/copy.h"

namespace narrowcast::transport {
namespace {

/// Two cache lines, because processors fetch them in pairs.
constexpr size_t kApart = 128;

/// Prefetchers run on to the end of a page, and would steal the lines that follow the slots.
constexpr size_t kPage = 4096;

/// Announces one frame. A tiny payload rides along, so that it costs one cache miss in all.
struct alignas(kApart) Slot {
  /// How many frames the writer has sent, this one included. Stored last.
  std::atomic<uint32_t> number;
  /// The writer's `Lane::released`, which spares the reader a miss on that line.
  uint32_t released;
  Header header;
  alignas(16) std::array<std::byte, 16> tiny_payload;
};
static_assert(offsetof(Slot, tiny_payload) + sizeof(Slot::tiny_payload) == 64);

/// What one rank writes in every call. The other touches its second page only when it stalls.
struct Lane {
  alignas(kPage) std::array<Slot, kFramesInFlight> slots;
  /// How many of the other rank's frames this one is done with.
  alignas(kPage) std::atomic<uint32_t> released;
  alignas(kApart) std::atomic<uint32_t> is_other_asleep;
};

constexpr size_t kLanesBytes = 2 * sizeof(Lane);

void prefetch_to_write(const Slot& slot) {
#if defined(__x86_64__)
  // The builtin would only read, unless the whole file were compiled for newer processors.
  asm volatile("prefetchw %0" : : "m"(slot));
#else
  __builtin_prefetch(&slot, 1);
#endif
}

size_t segment_bytes(size_t frame_bytes) { return kLanesBytes + frame_bytes * kFramesInFlight * 2; }

class ShmLink final : public Link {
 public:
  ShmLink(std::byte* memory, size_t frame_bytes, size_t side)
      : memory_(memory),
        frame_bytes_(frame_bytes),
        mine_(reinterpret_cast<Lane*>(memory)[side]),
        theirs_(reinterpret_cast<Lane*>(memory)[1 - side]),
        my_payloads_(memory + kLanesBytes + side * kFramesInFlight * frame_bytes),
        their_payloads_(memory + kLanesBytes + (1 - side) * kFramesInFlight * frame_bytes) {}

  ShmLink(const ShmLink&) = delete;
  ShmLink& operator=(const ShmLink&) = delete;
  ~ShmLink() override { munmap(memory_, segment_bytes(frame_bytes_)); }

  bool can_send() override {
    if (sent_ - acknowledged_ == kFramesInFlight) {
      acknowledged_ = theirs_.released.load(std::memory_order_acquire);
    }
    is_full_ = sent_ - acknowledged_ == kFramesInFlight;
    return !is_full_;
  }

  std::byte* claim(size_t bytes) override { return place_of(mine_, my_payloads_, sent_, bytes); }

  void publish(const Header& header) override {
    Slot& slot = mine_.slots[sent_ % kFramesInFlight];
    slot.released = released_;
    slot.header = header;
    slot.number.store(++sent_, std::memory_order_release);
    // Takes the next slot's line from the reader now, while this rank has to wait anyway.
    prefetch_to_write(mine_.slots[sent_ % kFramesInFlight]);
    has_news_ = true;
  }

  const Header* peek() override {
    const Slot& slot = theirs_.slots[released_ % kFramesInFlight];
    is_starved_ = slot.number.load(std::memory_order_acquire) != released_ + 1;
    if (is_starved_) return nullptr;
    if (sent_ - slot.released < sent_ - acknowledged_) acknowledged_ = slot.released;
    header_ = slot.header;
    is_starved_ = is_broken();
    return is_starved_ ? nullptr : &header_;
  }

  const std::byte* payload() override {
    return place_of(theirs_, their_payloads_, released_, header_.bytes);
  }

  bool copy_payload(std::byte* target) override {
    copy_bytes(target, payload(), header_.bytes);
    return true;
  }

  void release() override {
    mine_.released.store(++released_, std::memory_order_release);
    has_news_ = true;
  }

  bool flush() override { return true; }
  bool is_stalled() const override { return is_starved_ || is_full_; }
  pollfd event() const override { return {-1, 0, 0}; }
  bool is_broken() const override { return header_.bytes > frame_bytes_; }

  // Both sides exchange the flag, so either the sleeper sees the news or the waker sees the flag.

  void prepare_to_sleep() override {
    theirs_.is_other_asleep.exchange(1, std::memory_order_acq_rel);
  }

  bool must_wake_peer() override {
    return std::exchange(has_news_, false) &&
           mine_.is_other_asleep.exchange(0, std::memory_order_acq_rel) != 0;
  }

 private:
  std::byte* place_of(Lane& lane, std::byte* payloads, uint32_t frame, size_t bytes) const {
    const size_t index = frame % kFramesInFlight;
    return bytes <= sizeof(Slot::tiny_payload) ? lane.slots[index].tiny_payload.data()
                                               : payloads + index * frame_bytes_;
  }

  std::byte* memory_;
  size_t frame_bytes_;
  Lane& mine_;
  Lane& theirs_;
  std::byte* my_payloads_;
  std::byte* their_payloads_;
  Header header_{};
  // Counts of frames, which wrap.
  uint32_t sent_ = 0;
  uint32_t acknowledged_ = 0;
  uint32_t released_ = 0;
  bool is_full_ = false;
  bool is_starved_ = false;
  bool has_news_ = false;
};

}  // namespace

Descriptor create_segment(size_t frame_bytes) {
  constexpr const char* kAction = "creating shared memory";
  Descriptor segment(memfd_create("narrowcast", MFD_CLOEXEC | MFD_ALLOW_SEALING), kAction);
  // Pages that exist and cannot be cut off never raise SIGBUS.
  int code = EINTR;
  while (code == EINTR) {
    code = posix_fallocate(segment.get(), 0, static_cast<off_t>(segment_bytes(frame_bytes)));
  }
  if (code != 0) throw SystemError(kAction, code);
  if (fchmod(segment.get(), S_IRUSR | S_IWUSR) != 0 ||
      fcntl(segment.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw SystemError(kAction, errno);
  }
  return segment;
}

std::unique_ptr<Link> open_shm_link(const Descriptor& segment, size_t frame_bytes,
                                    bool is_creator) {
  void* memory = mmap(nullptr, segment_bytes(frame_bytes), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_POPULATE, segment.get(), 0);
  if (memory == MAP_FAILED) throw SystemError("mapping shared memory", errno);
  return std::make_unique<ShmLink>(static_cast<std::byte*>(memory), frame_bytes,
                                   is_creator ? 0 : 1);
}

}  // namespace narrowcast::transport
