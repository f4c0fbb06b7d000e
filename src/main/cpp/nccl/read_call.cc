#include "nccl/read_call.h"

#include "base/log.h"
#include "nccl/errors.h"
#include "nccl/numbers.h"
#include "nccl/real.h"

namespace narrowcast::nccl {
namespace {

/// Keeps the bytes of all ranks' shares inside 64 bits.
constexpr size_t kMostElements = size_t{1} << 42;

void check_root_or_peer(const Arguments& arguments, const Comm& comm) {
  if (arguments.root_or_peer >= 0 && arguments.root_or_peer < comm.size()) return;
  fail(NCAST_INVALID_ARGUMENT, arguments.is_transfer() ? "the peer" : "the root", " is ",
       arguments.root_or_peer, ", but the ranks are 0 to ", comm.size() - 1);
}

/// One rank's share, with no data yet.
ncast_buffer read_share(const Arguments& arguments, const Format& format) {
  if (arguments.count > kMostElements) {
    fail(NCAST_INVALID_ARGUMENT, "the count is ", arguments.count, ", and the limit is ",
         kMostElements);
  }
  const auto count = static_cast<int64_t>(arguments.count);
  if (!arguments.is_reduction() && !format.packing().fills_bytes(count)) {
    fail(NCAST_INVALID_ARGUMENT, count, " ", name_of(format), " do not fill whole bytes");
  }
  return {nullptr, count, format.id, NCAST_CPU};
}

ncast_buffer read_buffer(const void* data, const char* role, Extent extent, ncast_buffer share,
                         bool is_root, const Comm& comm) {
  const bool is_roots = extent == Extent::kOneOnRoot || extent == Extent::kOnePerRankOnRoot;
  if (extent == Extent::kNone || (is_roots && !is_root)) return share;
  if (data == nullptr) fail(NCAST_INVALID_ARGUMENT, role, " is null");
  share.data = const_cast<void*>(data);
  if (extent == Extent::kOnePerRank || extent == Extent::kOnePerRankOnRoot) {
    share.count *= comm.size();
  }
  if (comm.device() != NCAST_CPU && driver::knows(data)) share.device = comm.device();
  return share;
}

void read_operator(Call& call, const Format& format, const Comm& comm) {
  call.scalar = comm.scalar_of(call.op);
  call.reduction_op = call.scalar ? NCAST_SUM : operator_of(call.op);
  if (call.scalar && call.scalar->format != &format) {
    fail(NCAST_INVALID_ARGUMENT, "the operator was created for ", name_of(*call.scalar->format),
         ", not for ", name_of(format));
  }
}

}  // namespace

std::optional<Call> read_call(const Arguments& arguments, const ncclCollConfig_t* config,
                              const Comm& comm) {
  Call call{arguments, {}, {}, NCAST_CPU, NCAST_SUM, std::nullopt, false, CallConfig::read(config)};
  const Format& format = format_of(call.type);
  check_root_or_peer(call, comm);
  if (call.is_reduction()) read_operator(call, format, comm);
  if (call.count == 0) return std::nullopt;

  const ncast_buffer share = read_share(call, format);
  const bool is_root = call.root_or_peer == comm.rank();
  call.from = read_buffer(call.input, "the send buffer", call.traits().input, share, is_root, comm);
  call.to =
      read_buffer(call.output, "the receive buffer", call.traits().output, share, is_root, comm);
  call.device = call.from.data != nullptr ? call.from.device : call.to.device;

  if (comm.setup().settings.falls_back(call.operation)) {
    if (!real::is_named()) {
      fail(NCAST_UNSUPPORTED, "NARROWCAST_NCCL_FALLBACK leaves ", call.traits().name, " to real ",
           "NCCL, and there is none: set NARROWCAST_NCCL_LIBRARY to the path of its libnccl.so.2");
    }
    call.is_for_real_nccl = call.device != NCAST_CPU && is_nccl_type(call.type);
  }
  NARROWCAST_LOG(kDebug, kNccl, comm.rank())
      << call.traits().name << " of " << call.count << ' ' << name_of(format) << " on "
      << (call.device == NCAST_CPU ? "the CPU" : text("cuda:", call.device))
      << (call.is_for_real_nccl ? ", by real NCCL" : "");
  return call;
}

}  // namespace narrowcast::nccl
