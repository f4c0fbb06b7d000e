#pragma once

#include <vector>

#include "codec/codec.h"
#include "codec/cpu_feedback.h"
#include "codec/partial.h"
#include "exec/call.h"
#include "exec/host/place.h"

namespace narrowcast::collective {

/// Memory that a rank's calls take turns to use. It grows to a few frames for each level.
struct Workspace {
  std::vector<ByteBuffer> scratch;
  ByteBuffer outgoing;
  ByteBuffer wire;
  std::vector<Frame> frames;
  CodecWorkspace codec;
  CpuFeedback feedback;
  CpuPartials partials;
  Processor processor{backend_for(NCAST_CPU), {nullptr, 0, false}, feedback, partials, 1};
};

/// What the codec has to know of a call's schedule.
struct CodecUse {
  CodecUse(HostAlgorithm algorithm, const Call& call, const Topology& topology, int host)
      : site{call.rank, call.size, std::nullopt} {
    const Combining& combining = call.arithmetic.combining;
    if (!combining.has_wire) return;
    const ReductionShape shape = shape_reduction(algorithm, call.request, combining, topology);
    longest = std::min(shape.chunk_length, call.request.reduced_count(call.size));
    if (shape.quantizer == Quantizer::kHost) site.quantizing_host = host;
  }

  Codec::Site site;
  /// With a wire, no step's range has more elements.
  int64_t longest = 0;
};

/// Takes one call's steps on the host, over any transport with the methods of `Channel`.
template <class Transport>
class StepRunner {
 public:
  StepRunner(const Call& call, const CodecUse& use, Transport& transport, Workspace& workspace)
      : request_(call.request),
        rank_(call.rank),
        transport_(transport),
        workspace_(workspace),
        codec_(call.request, call.arithmetic, use.site, workspace.processor, workspace.codec,
               use.longest, workspace.wire.resize(Wire::scratch_bytes(use.longest, 1))) {}

  void run(const Steps& steps, const Step& step) {
    const End* sources = steps.sources_of(step);
    if (steps.is_copy(step)) return copy(*sources, step.target, step.range.count());
    convert(sources, static_cast<int>(step.source_count), step.target, step.range);
  }

 private:
  ByteBuffer& scratch(const End& end) {
    if (end.index >= static_cast<int>(workspace_.scratch.size()))
      workspace_.scratch.resize(end.index + 1);
    return workspace_.scratch[end.index];
  }

  /// The size of what lies at an end in this rank's memory.
  int64_t bytes_at(const End& end, int64_t count) {
    return is_partial(end.form) ? static_cast<int64_t>(scratch(end).size())
                                : codec_.bytes_of(end.form, count);
  }

  Place place_of(const End& end, int64_t bytes) {
    const int64_t offset = end.offset == 0 ? 0 : codec_.bytes_of(end.form, end.offset);
    if (end.kind == End::Kind::kInput) return {request_.input, offset, &request_.caller};
    if (end.kind == End::Kind::kOutput) return {request_.output, offset, &request_.caller};
    if (end.kind == End::Kind::kNowhere) return {nullptr};
    ByteBuffer& buffer = scratch(end);
    return {buffer.resize(std::max<size_t>(buffer.size(), offset + bytes)), offset};
  }

  void copy(const End& source, const End& target, int64_t count) {
    const int64_t bytes = bytes_at(source, count);
    if (source.is_peer()) return transport_.receive(source.index, place_of(target, bytes), bytes);
    if (target.is_peer()) return transport_.send(target.index, place_of(source, bytes), bytes);
    const Pinned to(place_of(target, bytes));
    const Pinned from(place_of(source, bytes));
    if (to.get() != from.get() && bytes != 0) std::memcpy(to.get(), from.get(), bytes);
  }

  void convert(const End* sources, int source_count, const End& target, Range range) {
    std::vector<Frame>& frames = workspace_.frames;
    frames.resize(source_count);
    for (int k = 0; k < source_count && source_count > 2; ++k) {
      if (sources[k].is_peer()) transport_.expect(sources[k].index);
    }
    int own = -1;
    for (int k = 0; k < source_count; ++k) {
      const End& source = sources[k];
      Frame& frame = frames[k];
      frame.form = source.form;
      frame.sender = source.is_peer() ? source.index : rank_;
      if (!source.is_peer()) {
        own = k;
        frame.bytes = bytes_at(source, range.count());
        continue;
      }
      frame.bytes = codec_.bytes_of(source.form, range.count());
      frame.data =
          transport_.borrow(source.index, is_partial(source.form) ? 0 : frame.bytes, frame.bytes);
    }
    // The caller's memory is pinned only once nothing is left to wait for.
    const auto with_frames = [&](const auto& action) {
      const Pinned mine(own < 0 ? Place{nullptr} : place_of(sources[own], frames[own].bytes));
      if (own >= 0) frames[own].data = mine.get();
      action(Frames{frames.data(), source_count});
    };
    const auto release = [&] {
      for (int k = 0; k < source_count; ++k) {
        if (k != own) transport_.release(sources[k].index, frames[k].bytes);
      }
    };
    if (is_partial(target.form)) {
      ByteBuffer& partial = target.is_peer() ? workspace_.outgoing : scratch(target);
      with_frames([&](Frames all) { codec_.merge(all, range, target.form, partial); });
      release();
      if (target.is_peer())
        transport_.send(target.index, {partial.data()}, static_cast<int64_t>(partial.size()));
      return;
    }
    const int64_t bytes = codec_.bytes_of(target.form, range.count());
    const auto fill = [&](std::byte* place) {
      with_frames([&](Frames all) { codec_.convert(all, range, target.form, place); });
    };
    if (target.is_peer()) {
      transport_.send_filled(target.index, bytes, fill);
    } else {
      fill(Pinned(place_of(target, bytes)).get());
    }
    release();
  }

  const Request& request_;
  int rank_;
  Transport& transport_;
  Workspace& workspace_;
  Codec codec_;
};

}  // namespace narrowcast::collective
