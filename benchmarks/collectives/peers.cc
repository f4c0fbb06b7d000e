// Times a float32 sum with Open MPI or Gloo, as AllReduceTimer.java does with Narrowcast:
//
//     mpirun -np N peers mpi|gloo HOST ELEMENTS:CALLS...
//
// Gloo listens at HOST. For each size, rank 0 prints the median batch's microseconds per call.
#include <gloo/allreduce.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>
#include <mpi.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace {

constexpr int kWarmUps = 2;
constexpr int kBatches = 7;

using Floats = std::unique_ptr<float, decltype(&std::free)>;

// On huge pages, as a large Narrowcast tensor is.
Floats allocate(size_t count, float value) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t bytes = (count * sizeof(float) / kHugePage + 1) * kHugePage;
  Floats floats(static_cast<float*>(std::aligned_alloc(kHugePage, bytes)), std::free);
  madvise(floats.get(), bytes, MADV_HUGEPAGE);
  std::fill_n(floats.get(), count, value);
  return floats;
}

std::shared_ptr<gloo::Context> connect_gloo(int rank, int size, const char* host) {
  std::array<char, 32> folder = {"/tmp/gloo-XXXXXX"};
  if (rank == 0 && mkdtemp(folder.data()) == nullptr) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Bcast(folder.data(), folder.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
  gloo::rendezvous::FileStore store(folder.data());
  auto device = gloo::transport::tcp::CreateDevice(host);
  auto context = std::make_shared<gloo::rendezvous::Context>(rank, size);
  context->connectFullMesh(store, device);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) std::filesystem::remove_all(folder.data());
  return context;
}

template <class Call>
double median_microseconds(int calls, const Call& call) {
  std::vector<double> times;
  for (int batch = -kWarmUps; batch < kBatches; ++batch) {
    MPI_Barrier(MPI_COMM_WORLD);
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (batch >= 0) times.push_back(time.count() / calls);
  }
  std::sort(times.begin(), times.end());
  return times[kBatches / 2];
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const auto gloo = std::string(argv[1]) == "gloo" ? connect_gloo(rank, size, argv[2]) : nullptr;
  for (int argument = 3; argument < argc; ++argument) {
    const std::string work = argv[argument];
    const int count = std::stoi(work);
    const int calls = std::stoi(work.substr(work.find(':') + 1));
    const Floats input = allocate(count, 0.25F);
    const Floats output = allocate(count, 0);
    double time = 0;
    if (gloo) {
      gloo::AllreduceOptions options(gloo);
      options.setInput(input.get(), count);
      options.setOutput(output.get(), count);
      options.setReduceFunction(
          static_cast<void (*)(void*, const void*, const void*, size_t)>(gloo::sum<float>));
      time = median_microseconds(calls, [&] { gloo::allreduce(options); });
    } else {
      time = median_microseconds(calls, [&] {
        MPI_Allreduce(input.get(), output.get(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      });
    }
    if (output.get()[count - 1] != 0.25F * static_cast<float>(size)) MPI_Abort(MPI_COMM_WORLD, 1);
    if (rank == 0) std::printf("%.3f\n", time);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
