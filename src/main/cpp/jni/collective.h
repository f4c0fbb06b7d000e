#pragma once

#include <jni.h>

#include "narrowcast.h"

/// Gives the communicator a Java thread's interrupts and arrays. Compiled into the JNI glue only.
namespace narrowcast::jni {

/// The calling Java thread, and the array that its call works on, if any.
class JavaCaller {
 public:
  explicit JavaCaller(JNIEnv* env, jobject array = nullptr)
      : env_(env),
        array_(static_cast<jarray>(array)),
        caller_{sizeof caller_, this, is_interrupted, array == nullptr ? nullptr : pin, unpin} {}

  JavaCaller(const JavaCaller&) = delete;
  JavaCaller& operator=(const JavaCaller&) = delete;

  const ncast_caller* get() const { return &caller_; }

 private:
  static int32_t is_interrupted(void* context) {
    JNIEnv* env = static_cast<JavaCaller*>(context)->env_;
    // A pending exception, such as a stack overflow in here, stops the call too.
    if (env->ExceptionCheck()) return 1;
    static const auto type =
        static_cast<jclass>(env->NewGlobalRef(env->FindClass("java/lang/Thread")));
    static const jmethodID current =
        env->GetStaticMethodID(type, "currentThread", "()Ljava/lang/Thread;");
    static const jmethodID asks = env->GetMethodID(type, "isInterrupted", "()Z");
    jobject thread = env->CallStaticObjectMethod(type, current);
    if (env->ExceptionCheck()) return 1;
    const bool answer = env->CallBooleanMethod(thread, asks) == JNI_TRUE;
    const bool has_thrown = env->ExceptionCheck() == JNI_TRUE;
    env->DeleteLocalRef(thread);
    return answer || has_thrown ? 1 : 0;
  }

  // Pins nest, for the input and the output of one step. They share the outermost, since a JVM may
  // hand out a copy (as under -Xcheck:jni), and a second copy would undo the first one's writes.
  static void* pin(void* context) {
    auto* self = static_cast<JavaCaller*>(context);
    if (self->pins_ == 0)
      self->data_ = self->env_->GetPrimitiveArrayCritical(self->array_, nullptr);
    if (self->data_ != nullptr) ++self->pins_;
    return self->data_;
  }

  static void unpin(void* context, void* data) {
    auto* self = static_cast<JavaCaller*>(context);
    if (--self->pins_ == 0) self->env_->ReleasePrimitiveArrayCritical(self->array_, data, 0);
  }

  JNIEnv* env_;
  jarray array_;
  void* data_ = nullptr;
  int pins_ = 0;
  ncast_caller caller_;
};

// Addresses travel as numbers, since JavaCPP reads two fields of each pointer object through JNI.

inline ncast_comm* comm_at(jlong address) { return reinterpret_cast<ncast_comm*>(address); }

inline ncast_status open_communicator(JNIEnv* env, jclass, jobject, jlong options,
                                      ncast_comm** comm) {
  JavaCaller caller(env);
  ncast_comm_options full = *reinterpret_cast<const ncast_comm_options*>(options);
  full.caller = caller.get();
  return ncast_comm_open(&full, comm);
}

inline ncast_status split_communicator(JNIEnv* env, jclass, jobject, jlong comm, jint color,
                                       jint key, ncast_comm** part) {
  return ncast_comm_split(comm_at(comm), color, key, JavaCaller(env).get(), part);
}

inline ncast_status shrink_communicator(JNIEnv* env, jclass, jobject, jlong comm,
                                        ncast_comm** survivors) {
  return ncast_comm_shrink(comm_at(comm), nullptr, 0, JavaCaller(env).get(), survivors);
}

/// A Java algorithm must run on the thread that called, which may be a virtual one. So its entry in
/// the table only has the request checked and compared, and holds the number by which Java finds
/// it.
inline ncast_status add_java_algorithm(jlong comm, const char* name, jint collective,
                                       bool is_for_gpu, jlong number) {
  const auto run = [](void*, ncast_comm*, const ncast_request*) -> ncast_status {
    return NCAST_OK;
  };
  const ncast_algorithm entry{sizeof entry,       name, collective,
                              is_for_gpu ? 1 : 0, run,  reinterpret_cast<void*>(number)};
  return ncast_comm_add_algorithm(comm_at(comm), &entry);
}

inline ncast_status run_collective(JNIEnv* env, jclass, jobject array, jlong comm, jlong request) {
  JavaCaller caller(env, array);
  ncast_request full = *reinterpret_cast<const ncast_request*>(request);
  full.caller = caller.get();
  return ncast_comm_run(comm_at(comm), &full);
}

inline ncast_status run_transfers(JNIEnv* env, jclass, jobject, jlong comm, jlong transfers,
                                  jint count, jlong stream) {
  return ncast_comm_exchange(comm_at(comm), reinterpret_cast<const ncast_transfer*>(transfers),
                             count, reinterpret_cast<ncast_stream>(stream), JavaCaller(env).get());
}

}  // namespace narrowcast::jni
