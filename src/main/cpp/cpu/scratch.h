#pragma once

#include <cstdint>

#include "cpu/memory.h"

namespace narrowcast::cpu {

/// Zeroed working memory for one call, which counts against the same limit as tensors do.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count)
      : bytes_(count * int64_t{sizeof(T)}), data_(static_cast<T*>(allocate(bytes_))) {}
  ~Scratch() { release(data_, bytes_); }

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  T* data() const { return data_; }
  T& operator[](int64_t i) const { return data_[i]; }

 private:
  int64_t bytes_;
  T* data_;
};

}  // namespace narrowcast::cpu
