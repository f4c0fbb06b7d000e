#include "nccl/init.h"

#include <random>
#include <utility>

#include "base/environment.h"
#include "nccl/errors.h"
#include "nccl/real.h"
#include "nccl/unique_id.h"

namespace narrowcast::nccl {
namespace {

/// Longer than PyTorch's own limit, so that its watchdog stays in charge.
constexpr double kDefaultTimeoutSeconds = 1800;

Core join(const ncclUniqueId& id, int rank, int size) {
  const std::string rendezvous = rendezvous_of(id);
  ncast_comm_options options{};
  options.size = sizeof options;
  options.rendezvous = rendezvous.c_str();
  options.rank = rank;
  options.rank_count = size;
  options.timeout_seconds = environment_text("NARROWCAST_TIMEOUT") ? 0 : kDefaultTimeoutSeconds;
  ncast_comm* core = nullptr;
  const ncast_status status = ncast_comm_open(&options, &core);
  stop_listening(id);
  check(status);
  return Core(core);
}

template <class Value>
ncast_buffer bytes_of(Value& value) {
  return {&value, sizeof value, NCAST_UINT8, NCAST_CPU};
}

void broadcast(ncast_comm* core, const ncast_buffer& buffer) {
  ncast_request request{};
  request.size = sizeof request;
  request.collective = NCAST_BROADCAST;
  request.input = &buffer;
  request.output = &buffer;
  check(ncast_comm_run(core, &request));
}

/// This needs all ranks, so it cannot wait for a first call, which may be a send. A core that has
/// no use for the GPU still serves host memory and the calls that fall back.
void prepare_device(ncast_comm* core, int device) {
  if (device == NCAST_CPU || ncast_cuda_device_count() == 0) return;
  check(ncast_comm_open_device(core, device, nullptr));
}

/// Opened at once, since not every rank is there when a call first falls back.
ncclComm_t open_real(ncast_comm* core, Setup& setup) {
  if (setup.device == NCAST_CPU || !real::is_named()) return nullptr;
  ncast_comm_state state{};
  state.size = sizeof state;
  check(ncast_comm_query(core, &state));
  ncclUniqueId id{};
  if (state.rank == 0) NARROWCAST_CALL_REAL(ncclGetUniqueId, &id);
  broadcast(core, bytes_of(id));
  ncclComm_t real = nullptr;
  NARROWCAST_CALL_REAL(ncclCommInitRankConfig, &real, state.rank_count, id, state.rank,
                       setup.config.for_real_nccl());
  return real;
}

void broadcast(ncclComm_t real, ncclUniqueId& id, int device) {
  const ncast_buffer on_host = bytes_of(id);
  ncast_buffer on_gpu{nullptr, sizeof id, NCAST_UINT8, device};
  check(ncast_allocate(&on_gpu, nullptr));
  const std::unique_ptr<const ncast_buffer, decltype(&ncast_free)> owner(&on_gpu, ncast_free);
  check(ncast_copy(&on_host, &on_gpu, nullptr));
  NARROWCAST_CALL_REAL(ncclBcast, on_gpu.data, sizeof id, ncclUint8, 0, real, nullptr);
  check(ncast_copy(&on_gpu, &on_host, nullptr));
}

std::shared_ptr<Comm> make_comm(Core core, std::unique_ptr<FallbackComm> fallback, Setup setup) {
  std::random_device random;
  uint64_t comm_id = std::uniform_int_distribution<uint64_t>()(random);
  broadcast(core.get(), bytes_of(comm_id));
  return std::make_shared<Comm>(std::move(core), std::move(fallback), std::move(setup), comm_id);
}

}  // namespace

Setup read_setup(int device, const ncclConfig_t* config) {
  if (real::is_named()) real::library();
  return {device, Settings::from_environment(), Config(config)};
}

std::shared_ptr<Comm> open_at(const ncclUniqueId& id, int rank, int size, Setup setup) {
  return open_around(join(id, rank, size), std::move(setup));
}

std::shared_ptr<Comm> open_around(Core core, Setup setup) {
  const driver::DeviceScope scope(setup.device);
  prepare_device(core.get(), setup.device);
  auto fallback = std::make_unique<FallbackComm>(open_real(core.get(), setup));
  return make_comm(std::move(core), std::move(fallback), std::move(setup));
}

std::shared_ptr<Comm> open_around(ncclComm_t real, Setup setup) {
  auto fallback = std::make_unique<FallbackComm>(real);
  const driver::DeviceScope scope(setup.device);
  int rank = 0;
  int size = 0;
  NARROWCAST_CALL_REAL(ncclCommUserRank, real, &rank);
  NARROWCAST_CALL_REAL(ncclCommCount, real, &size);
  ncclUniqueId id = rank == 0 ? create_unique_id() : ncclUniqueId{};
  broadcast(real, id, setup.device);
  Core core = join(id, rank, size);
  prepare_device(core.get(), setup.device);
  return make_comm(std::move(core), std::move(fallback), std::move(setup));
}

}  // namespace narrowcast::nccl
