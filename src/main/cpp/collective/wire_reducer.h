#pragma once

#include <array>

#include "collective/feedback.h"
#include "collective/reducer.h"

namespace narrowcast::collective {

/// Throws NCAST_UNSUPPORTED unless one block of the request's wire fits in a frame.
void check_wire_fits(const Request& request, const transport::Layout& layout);

/// Sends float32 data as codes and scales: quantizes every input, the folding rank's own too, folds
/// in float32, and quantizes the result once more.
///
/// With a residual, each rank adds to its input what quantizing lost of it last time. What the
/// result loses goes to the residual of the rank whose `even_share` it lies in, whoever folds it.
class WireReducer final : public Reducer {
 public:
  explicit WireReducer(Call& call);

  int64_t piece_length() const override { return piece_length_; }
  int64_t granule() const override { return plan_.block(); }
  void offer(Range piece, int peer) override;
  void offer_to_all(Range piece) override;
  void fold(Range piece) override;
  void publish(Range piece, int peer) override;
  void collect(Range piece, int peer) override;
  void finish() override;

 private:
  /// A frame holds a piece's scales, and then its codes.
  int64_t frame_bytes(Range piece) const;
  ScaledData in_frame(const std::byte* frame, Range piece) const;

  /// Where this rank's own codes for a piece wait for the fold.
  std::byte* own_frame(Range piece) const;

  std::byte* residual_at(int64_t element) const;
  void run(const ScaledPlan& plan, const ScaledData* inputs, ScaledData output, Range piece,
           int step) const;
  void quantize_input(Range piece, std::byte* frame);
  void dequantize(const std::byte* frame, Range piece, void* values) const;
  void feed_back_result(Range piece);
  /// Dequantizes a whole piece of the result into the output.
  void write_output(const std::byte* frame, Range piece);
  void write_result(Range piece);

  Call& call_;
  const WirePlan& plan_;
  Feedback feedback_;
  Range window_;
  int64_t piece_length_;
  bool has_offered_to_all_ = false;
  /// The output's first elements, if they share a block with another rank's. In place they are
  /// input still to be offered, so they wait in `head_` for `finish`.
  int64_t head_length_ = 0;

  // In the workspace.
  std::array<std::byte*, 2> own_frames_{};
  std::byte* result_;
  float* exact_;
  float* rounded_;
  float* head_;
};

}  // namespace narrowcast::collective
