#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>

namespace narrowcast {

/// Bytes that grow at the back. Unlike a vector's they start on a cache line and are never zeroed,
/// so room that is not used takes no memory.
class ByteBuffer {
 public:
  std::byte* data() const { return bytes_.get(); }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }

  /// Keeps the bytes that it had, and returns where they all are now.
  std::byte* resize(size_t size) {
    if (size > capacity_) {
      const size_t capacity = std::max(size, capacity_ + capacity_ / 2);
      Bytes larger(static_cast<std::byte*>(::operator new(capacity, kLine)));
      if (size_ != 0) std::memcpy(larger.get(), data(), size_);
      bytes_ = std::move(larger);
      capacity_ = capacity;
    }
    size_ = size;
    return data();
  }

  /// Adds `count` bytes, and returns where they start.
  std::byte* extend(size_t count) {
    const size_t start = size_;
    return resize(start + count) + start;
  }

  void append(const void* bytes, size_t count) {
    if (count != 0) std::memcpy(extend(count), bytes, count);
  }

 private:
  static constexpr std::align_val_t kLine{64};

  struct Free {
    void operator()(std::byte* bytes) const { ::operator delete(bytes, kLine); }
  };
  using Bytes = std::unique_ptr<std::byte, Free>;

  Bytes bytes_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace narrowcast
