#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "nccl/call.h"
#include "nccl/config.h"
#include "nccl/driver.h"
#include "nccl/fallback.h"
#include "nccl/settings.h"

namespace narrowcast::nccl {

struct CloseCore {
  void operator()(ncast_comm* core) const { ncast_comm_close(core); }
};
using Core = std::unique_ptr<ncast_comm, CloseCore>;

/// What is fixed before a communicator joins its peers.
struct Setup {
  /// NCAST_CPU where there is no GPU. Host memory can be used either way.
  int device;
  Settings settings;
  Config config;
};

/// What an ncclComm_t stands for. Any thread may call any method.
class Comm {
 public:
  /// `id` is the same on all ranks of a communicator, and differs between communicators.
  Comm(Core core, std::unique_ptr<FallbackComm> fallback, Setup setup, uint64_t id);

  int rank() const { return rank_; }
  int size() const { return size_; }
  int device() const { return setup_.device; }
  uint64_t id() const { return id_; }
  const Setup& setup() const { return setup_; }
  const FallbackComm& fallback() const { return *fallback_; }

  ncclRedOp_t create_operator(const PreMulScalar& scalar);
  void destroy_operator(ncclRedOp_t op);

  /// Returns nothing for an operator that `create_operator` did not give.
  std::optional<PreMulScalar> scalar_of(ncclRedOp_t op) const;

  /// Runs the collectives in order, then the sends and receives together, then real NCCL's share.
  void run(const std::vector<Call>& calls);

  /// Returns null for NCCL_SPLIT_NOCOLOR.
  Core split(int color, int key);

  void check_health() const;

  /// Waits for the queued work, and refuses further calls.
  void finalize();

  /// Requires `finalize`.
  void destroy();

  /// Ends the calls in progress, and fails every rank.
  void revoke();

  /// Ends the calls in progress. If there are none, peers can still finish theirs.
  void stop();

  /// Requires `stop`.
  void abort();

 private:
  void run_collective(const Call& call);
  void exchange(const std::vector<Call>& calls, int device);
  void remember_queued(const Call& call);
  void require_not_finalized() const;
  bool is_idle();

  const Setup setup_;
  const uint64_t id_;
  const Core core_;
  /// After the core, so that real NCCL's kernels end before the core waits for the GPU.
  const std::unique_ptr<FallbackComm> fallback_;
  int rank_ = 0;
  int size_ = 0;

  mutable std::mutex operators_mutex_;
  std::map<ncclRedOp_t, PreMulScalar> operators_;

  /// Held during a call, and for all that follows.
  std::mutex call_mutex_;
  std::optional<driver::Event> latest_work_;
  /// A graph can replay a call at any time, unseen.
  bool was_captured_ = false;
  bool is_finalized_ = false;
};

}  // namespace narrowcast::nccl
