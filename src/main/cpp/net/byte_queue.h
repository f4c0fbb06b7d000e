#pragma once

#include <utility>

#include "base/byte_buffer.h"
#include "os/socket.h"

namespace narrowcast::net {

/// Bytes that enter at the back and leave at the front.
class ByteQueue {
 public:
  ByteQueue() = default;
  ByteQueue(ByteQueue&& other) noexcept { *this = std::move(other); }

  ByteQueue& operator=(ByteQueue&& other) noexcept {
    bytes_ = std::exchange(other.bytes_, {});
    front_ = std::exchange(other.front_, 0);
    return *this;
  }

  size_t size() const { return bytes_.size() - front_; }
  std::byte* front() const { return bytes_.data() + front_; }

  /// Returns room for `count` bytes at the back. `commit` adds those that were filled.
  std::byte* reserve(size_t count) {
    if (front_ != 0 && bytes_.size() + count > bytes_.capacity()) {
      std::memmove(bytes_.data(), front(), size());
      bytes_.resize(size());
      front_ = 0;
    }
    const size_t back = bytes_.size();
    bytes_.extend(count);
    return bytes_.resize(back) + back;
  }

  void commit(size_t count) { bytes_.extend(count); }

  void push(const void* data, size_t count) {
    if (count != 0) std::memcpy(reserve(count), data, count);
    commit(count);
  }

  void pop(size_t count) {
    front_ += count;
    if (size() == 0) bytes_.resize(front_ = 0);
  }

  /// Moves as many bytes as there are, or as fit, and returns how many.
  size_t pop_into(os::Bytes target) {
    const size_t count = std::min(size(), target.count);
    if (count != 0) std::memcpy(target.data, front(), count);
    pop(count);
    return count;
  }

 private:
  ByteBuffer bytes_;
  size_t front_ = 0;
};

}  // namespace narrowcast::net
