#pragma once

#include <jni.h>

namespace narrowcast::jni {

/// Holds an array still. The collector waits meanwhile, so keep it to about a millisecond of work,
/// and never wait inside it.
class PinnedArray {
 public:
  /// `array` may be null.
  PinnedArray(JNIEnv* env, jobject array)
      : env_(env),
        array_(static_cast<jarray>(array)),
        data_(array == nullptr ? nullptr : env->GetPrimitiveArrayCritical(array_, nullptr)) {}

  ~PinnedArray() {
    if (data_ != nullptr) env_->ReleasePrimitiveArrayCritical(array_, data_, 0);
  }

  PinnedArray(const PinnedArray&) = delete;
  PinnedArray& operator=(const PinnedArray&) = delete;

  bool failed() const { return array_ != nullptr && data_ == nullptr; }

  /// With an array, `address` is an offset into it.
  jlong locate(jlong address) const { return reinterpret_cast<jlong>(data_) + address; }

 private:
  JNIEnv* env_;
  jarray array_;
  void* data_;
};

}  // namespace narrowcast::jni
