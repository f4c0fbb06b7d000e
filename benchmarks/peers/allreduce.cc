// One rank that times a float32 sum with Open MPI or Gloo, as AllReduceServer.java does with
// Narrowcast. It answers the requests that harness/contenders.py describes:
//
//     mpirun -np N allreduce SOCKET INTERFACE
//
// Compiled with WITH_GLOO, it uses MPI only to start, and Gloo on that interface for the sum.
#include <mpi.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef WITH_GLOO
#include <gloo/allreduce.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>
#endif

namespace {

namespace fs = std::filesystem;

struct World {
  int rank = 0;
  int size = 0;
};

using Floats = std::unique_ptr<float[], decltype(&std::free)>;

/// A rank's buffers, filled by the rule of Inputs.java.
class Job {
 public:
  Job(World world, const fs::path& sample, int count)
      : count(count), world_(world), sample_(fs::file_size(sample) / sizeof(float)) {
    std::ifstream(sample, std::ios::binary)
        .read(reinterpret_cast<char*>(sample_.data()), fs::file_size(sample));
    for (int i = 0; i < count; ++i) input[i] = output[i] = value(world.rank, i);
  }

  void check() const {
    double sum = 0;
    for (int rank = 0; rank < world_.size; ++rank) sum += value(rank, count - 1);
    if (std::abs(output[count - 1] - sum) > 1e-4) throw std::runtime_error("a wrong sum");
  }

  const int count;
  const Floats input = allocate(count);
  const Floats output = allocate(count);

 private:
  static constexpr size_t kStride = 25451;
  static constexpr size_t kHugePage = size_t{2} << 20;

  // On huge pages, as a large Narrowcast tensor is.
  static Floats allocate(size_t count) {
    const size_t bytes = (count * sizeof(float) / kHugePage + 1) * kHugePage;
    Floats floats(static_cast<float*>(std::aligned_alloc(kHugePage, bytes)), std::free);
    madvise(floats.get(), bytes, MADV_HUGEPAGE);
    return floats;
  }

  float value(int rank, int i) const { return sample_[(rank * kStride + i) % sample_.size()]; }

  World world_;
  std::vector<float> sample_;
};

#ifdef WITH_GLOO
class Library {
 public:
  Library(World world, const fs::path& socket, const std::string& interface)
      : context_(std::make_shared<gloo::rendezvous::Context>(world.rank, world.size)) {
    const std::string folder = socket.string() + ".gloo";
    fs::create_directories(folder);
    gloo::rendezvous::FileStore store(folder);
    gloo::transport::tcp::attr where;
    where.iface = interface;
    where.ai_family = AF_INET;
    auto device = gloo::transport::tcp::CreateDevice(where);
    context_->connectFullMesh(store, device);
  }

  static std::string name() { return "Gloo"; }

  void sum(const Job& job, int calls) const {
    gloo::AllreduceOptions options(context_);
    options.setInput(job.input.get(), job.count);
    options.setOutput(job.output.get(), job.count);
    options.setReduceFunction(
        static_cast<void (*)(void*, const void*, const void*, size_t)>(gloo::sum<float>));
    for (int i = 0; i < calls; ++i) gloo::allreduce(options);
  }

 private:
  std::shared_ptr<gloo::rendezvous::Context> context_;
};
#else
struct Library {
  Library(World, const fs::path&, const std::string&) {}

  static std::string name() {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string version = text.data();
    return version.substr(0, version.find_first_of(",\n"));
  }

  static void sum(const Job& job, int calls) {
    for (int i = 0; i < calls; ++i) {
      MPI_Allreduce(job.input.get(), job.output.get(), job.count, MPI_FLOAT, MPI_SUM,
                    MPI_COMM_WORLD);
    }
  }
};
#endif

double seconds_per_call(const Library& library, const Job& job, int calls) {
  library.sum(job, calls / 8);  // The ranks have slept since their last turn.
  MPI_Barrier(MPI_COMM_WORLD);
  const auto start = std::chrono::steady_clock::now();
  library.sum(job, calls);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  job.check();
  return time.count() / calls;
}

int connect_to(const fs::path& path) {
  sockaddr_un address{AF_UNIX, {}};
  path.string().copy(address.sun_path, sizeof address.sun_path - 1);
  const int harness = socket(AF_UNIX, SOCK_STREAM, 0);
  if (connect(harness, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    throw std::runtime_error("no harness at " + path.string());
  }
  return harness;
}

void serve(World world, const fs::path& socket, const std::string& interface) {
  const Library library(world, socket, interface);
  const int harness = connect_to(socket);
  FILE* requests = fdopen(harness, "r");
  dprintf(harness, "%s\n", Library::name().c_str());
  std::optional<Job> job;  // The harness releases one before it asks for another.
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), requests) != nullptr;) {
    std::string quantity, device, data;
    int calls = 0, count = 0;
    std::istringstream(line.data()) >> quantity >> calls >> device >> data >> count;
    if (quantity == "release") {
      job.reset();
    } else if (!job) {
      job.emplace(world, socket.parent_path() / data, count);
    }
    dprintf(harness, "%g\n", job ? seconds_per_call(library, *job, calls) : 0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  World world;
  MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world.size);
  serve(world, argv[1], argv[2]);
  MPI_Finalize();
}
