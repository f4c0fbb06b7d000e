#pragma once

#include <jni.h>

#include "narrowcast.h"

/// Lets the C ABI work on Java's arrays in place. Compiled into the JNI glue only.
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

  /// With an array, the buffer's `data` is an offset into it.
  ncast_buffer locate(ncast_buffer buffer) const {
    if (data_ != nullptr)
      buffer.data = static_cast<char*>(data_) + reinterpret_cast<intptr_t>(buffer.data);
    return buffer;
  }

 private:
  JNIEnv* env_;
  jarray array_;
  void* data_;
};

/// `ncast_cast` on the CPU, where either side may lie in an array.
inline ncast_status cast_pinned(JNIEnv* env, jclass, jobject input_array, const ncast_buffer* input,
                                jobject output_array, const ncast_buffer* output,
                                const ncast_cast_options* options) {
  const PinnedArray source(env, input_array);
  if (source.failed()) return NCAST_OUT_OF_MEMORY;
  const PinnedArray target(env, output_array);
  if (target.failed()) return NCAST_OUT_OF_MEMORY;
  const ncast_buffer from = source.locate(*input);
  const ncast_buffer to = target.locate(*output);
  return ncast_cast(&from, &to, options, nullptr);
}

}  // namespace narrowcast::jni
