// The codec gets partial frames that a peer has spoiled. It may refuse them, but must stay within
// its memory. Frames that are left whole must give the bits of the direct reduction.

#include "codec/partial.h"

#include <vector>

#include "backend/backend.h"
#include "support.h"

namespace narrowcast::fuzz {
namespace {

using namespace collective;

/// Always of just the size in use, so that the sanitizer sees a read beyond it.
using Bytes = std::vector<std::byte>;

constexpr int kRanks = 4;

Frame frame_of(const Bytes& bytes, Form form) {
  return {bytes.data(), static_cast<int64_t>(bytes.size()), form};
}

/// Repeats a few of the input's bytes, so that a short input fills several blocks.
Bytes any_values(const Format& format, int64_t count, FuzzedDataProvider& input) {
  const std::string pattern = input.ConsumeRandomLengthString(64);
  Bytes values(format.bytes_for(count));
  for (size_t i = 0; i < values.size() && !pattern.empty(); ++i) {
    values[i] = static_cast<std::byte>(pattern[i % pattern.size()]);
  }
  return values;
}

Bytes merged(const PartialPlan& plan, const std::array<Frame, 2>& sources, int64_t count) {
  ByteBuffer partial;
  merge_partials(plan, {sources.data(), 2}, count, partial);
  return {partial.data(), partial.data() + partial.size()};
}

Bytes spoiled(Bytes frame, FuzzedDataProvider& input) {
  if (input.ConsumeBool()) frame.resize(input.ConsumeIntegralInRange<size_t>(0, frame.size()));
  while (!frame.empty() && input.ConsumeBool()) {
    const auto place = input.ConsumeIntegralInRange<size_t>(0, frame.size() - 1);
    frame[place] = static_cast<std::byte>(input.ConsumeIntegral<uint8_t>());
  }
  for (const std::byte byte : input.ConsumeRemainingBytes<std::byte>()) frame.push_back(byte);
  return {frame.begin(), frame.end()};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  Request request;
  request.collective = Collective::kAllReduce;
  request.input_format = &kFormats[input.ConsumeIntegralInRange(0, NCAST_TYPE_COUNT - 1)];
  request.output_format = input.ConsumeBool()
                              ? &kFormats[input.ConsumeIntegralInRange(0, NCAST_TYPE_COUNT - 1)]
                              : request.input_format;
  request.reduction.op = input.PickValueInArray({Operator::kSum, Operator::kAvg, Operator::kMax});
  request.reduction.accumulate = input.PickValueInArray({Accumulate::kDefault, Accumulate::kExact});
  const int64_t count = request.count = input.ConsumeIntegralInRange(1, 600);
  if (request.input_format->is_packed() || request.output_format->is_packed()) return 0;
  static const Topology topology(std::vector<int>(kRanks), false);
  Arithmetic arithmetic;
  if (fails([&] { arithmetic = plan_arithmetic(request, topology, 0); }) || !arithmetic.partial)
    return 0;
  const PartialPlan& plan = *arithmetic.partial;

  std::array<Bytes, kRanks> values;
  std::array<Frame, kRanks> inputs{};
  std::array<const void*, kRanks> addresses{};
  for (int rank = 0; rank < kRanks; ++rank) {
    values[rank] = any_values(*request.input_format, count, input);
    inputs[rank] = frame_of(values[rank], Form::kInput);
    addresses[rank] = values[rank].data();
  }
  // Rank 1's value joins rank 0's, then rank 2's joins those, and rank 3 finishes.
  const auto pass_on = [&](const Bytes& of_two) {
    const Bytes of_three = merged(plan, {frame_of(of_two, Form::kPartial), inputs[2]}, count);
    const std::array<Frame, 2> last = {frame_of(of_three, Form::kPartial), inputs[3]};
    Bytes output(request.output_format->bytes_for(count));
    finish_partials(plan, {last.data(), 2}, count, output.data(), 0);
    return output;
  };

  const Bytes whole = merged(plan, {inputs[0], inputs[1]}, count);
  require(static_cast<int64_t>(whole.size()) <= greatest_partial_bytes(plan, count),
          "a frame is within its bound");
  Bytes direct(request.output_format->bytes_for(count));
  backend_for(NCAST_CPU).reduce(arithmetic.plain, addresses.data(), direct.data(), count,
                                {nullptr, 0, false});
  require(pass_on(whole) == direct, "partial results lose nothing");

  const Bytes malformed = spoiled(whole, input);
  fails([&] { pass_on(malformed); });
  fails([&] {
    const std::array<Frame, 2> halves = {frame_of(malformed, Form::kPartial),
                                         frame_of(whole, Form::kPartial)};
    finish_partials(plan, {halves.data(), 2}, count, direct.data(), 0);
  });
  return 0;
}

}  // namespace narrowcast::fuzz
