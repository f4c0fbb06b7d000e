#pragma once

#include <cstdint>
#include <functional>

#include "backend/backend.h"

/// What the rest of the core needs of CUDA, free of its headers. A build without CUDA links
/// `absent.cc`, where each of these refuses.
namespace narrowcast::cuda {

/// 0 if there is no driver.
int device_count();

/// Throws NCAST_UNSUPPORTED with the reason if `device` cannot be used.
Backend& backend(int device);

/// Copies on `stream` of `device`, and waits for it. Either side may be on any device.
void copy(int device, const void* input, void* output, int64_t bytes, ncast_stream stream);

/// Has `write` queue work that fills a passing buffer on the device, and copies that to the host.
void fetch_result(int device, const std::function<void(void*)>& write, void* output, int64_t bytes,
                  ncast_stream stream);

void synchronize(int device);

/// Returns false at once where waiting could deadlock against a collective.
bool try_synchronize(int device);

ncast_stream create_stream(int device);
void synchronize_stream(int device, ncast_stream stream);
void destroy_stream(int device, ncast_stream stream);

}  // namespace narrowcast::cuda
