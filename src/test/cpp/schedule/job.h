#pragma once

#include <cstdint>
#include <vector>

#include "narrowcast/collective.h"

namespace narrowcast::collective {

/// All ranks' buffers and requests for one collective.
template <class Input, class Output = Input>
struct Job {
  Job(int size, int64_t input_count, int64_t output_count)
      : inputs(size, std::vector<Input>(input_count)),
        outputs(size, std::vector<Output>(output_count)) {}

  /// The requests last until the next call. Without outputs they work in place.
  std::vector<ncast_request> requests(int collective, int input_type, int output_type) {
    buffers_.resize(2 * inputs.size());
    std::vector<ncast_request> all(inputs.size());
    for (size_t rank = 0; rank < all.size(); ++rank) {
      const auto buffer_of = [](auto& values, int type) {
        return ncast_buffer{values.data(), static_cast<int64_t>(values.size()), type, NCAST_CPU};
      };
      buffers_[2 * rank] = buffer_of(inputs[rank], input_type);
      buffers_[2 * rank + 1] =
          outputs.empty() ? buffers_[2 * rank] : buffer_of(outputs[rank], output_type);
      all[rank].size = sizeof(ncast_request);
      all[rank].collective = collective;
      all[rank].root = root;
      all[rank].input = &buffers_[2 * rank];
      all[rank].output = &buffers_[2 * rank + 1];
      all[rank].reduction = &reduction;
      all[rank].counts = counts.empty() ? nullptr : counts.data();
    }
    return all;
  }

  std::vector<std::vector<Input>> inputs;
  std::vector<std::vector<Output>> outputs;
  ncast_reduce_options reduction{sizeof reduction, NCAST_SUM, 0, 0, 0, nullptr, nullptr};
  std::vector<int64_t> counts;
  int root = 0;

 private:
  std::vector<ncast_buffer> buffers_;
};

/// Each rank's host, where ranks fill one host after another.
inline std::vector<int> even_hosts(int host_count, int ranks_each) {
  std::vector<int> hosts(static_cast<size_t>(host_count) * ranks_each);
  for (size_t rank = 0; rank < hosts.size(); ++rank)
    hosts[rank] = static_cast<int>(rank) / ranks_each;
  return hosts;
}

}  // namespace narrowcast::collective
