#pragma once

#include <jni.h>

#include "jni/pinned_array.h"
#include "narrowcast.h"

/// The native side of `ArithmeticCalls`. Compiled into the JNI glue only.
namespace narrowcast::jni {

inline ncast_status cast(jlong input, jlong input_count, jint input_type, jlong output,
                         jlong output_count, jint output_type, jint device, jlong options,
                         jlong stream) {
  const ncast_buffer from{reinterpret_cast<void*>(input), input_count, input_type, device};
  const ncast_buffer to{reinterpret_cast<void*>(output), output_count, output_type, device};
  return ncast_cast(&from, &to, reinterpret_cast<const ncast_cast_options*>(options),
                    reinterpret_cast<ncast_stream>(stream));
}

inline ncast_status cast_pinned(JNIEnv* env, jclass, jobject input_array, jlong input,
                                jint input_type, jobject output_array, jlong output,
                                jint output_type, jlong count, jlong options) {
  const PinnedArray source(env, input_array);
  if (source.failed()) return NCAST_OUT_OF_MEMORY;
  const PinnedArray target(env, output_array);
  if (target.failed()) return NCAST_OUT_OF_MEMORY;
  return cast(source.locate(input), count, input_type, target.locate(output), count, output_type,
              NCAST_CPU, options, 0);
}

inline ncast_status reduce(jlong inputs, jint count, jlong output, jlong options, jlong stream) {
  return ncast_reduce(reinterpret_cast<const ncast_buffer*>(inputs), count,
                      reinterpret_cast<const ncast_buffer*>(output),
                      reinterpret_cast<const ncast_reduce_options*>(options),
                      reinterpret_cast<ncast_stream>(stream));
}

}  // namespace narrowcast::jni
