// Times collectives with ranks as threads, rank r on GPU r modulo their count. Each rank replays a
// graph of many calls, and a row's figure is the median microseconds for one.
//
//     graphs RANKS ROW...        graphs 4 bf16,4096,allpair_packet f32,1048576,auto
//
// A row is TYPE,BYTES,WORK. The work is an allReduce by the algorithm of that name, `group` for one
// that is fused with 15 others, `ring` for a send and a receive, or `copy` for a device copy.

#include <cuda_runtime_api.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "narrowcast.h"

namespace {

constexpr int kGroup = 16;
constexpr int kTurns = 7;

pthread_barrier_t all_ranks;

void meet() { pthread_barrier_wait(&all_ranks); }

void check(ncast_status status) {
  if (status == NCAST_OK) return;
  std::fprintf(stderr, "%s\n", ncast_last_error());
  std::_Exit(1);
}

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(result));
  std::_Exit(1);
}

struct Row {
  explicit Row(const std::string& words) {
    std::istringstream parts(words);
    std::string name;
    char comma = 0;
    std::getline(parts, name, ',');
    parts >> bytes >> comma >> work;
    check(ncast_parse_type(name.c_str(), &type));
  }

  int64_t count() const {
#define BITS_OF(constant, id, name, kind, bits, ...) bits,
    constexpr int kBits[] = {NCAST_TYPE_TABLE(BITS_OF)};
    return 8 * bytes / kBits[type];
  }

  int calls() const { return bytes <= 4 << 20 ? 6 * kGroup : kGroup; }

  int32_t type = 0;
  int64_t bytes = 0;
  std::string work;
};

class Rank {
 public:
  Rank(const char* rendezvous, int rank, int size)
      : rank_(rank), size_(size), device_(rank % std::max(ncast_cuda_device_count(), 1)) {
    ncast_comm_options options{};
    options.size = sizeof options;
    options.rendezvous = rendezvous;
    options.rank = rank;
    options.rank_count = size;
    options.timeout_seconds = 10;
    check(cudaSetDevice(device_));
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    check(ncast_comm_open(&options, &comm_));
    check(ncast_comm_open_device(comm_, device_, nullptr));
  }

  ~Rank() { ncast_comm_close(comm_); }

  double time(const Row& row) {
    const ncast_buffer input = allocate(row.type, row.count());
    std::vector<ncast_buffer> outputs(row.work == "group" ? kGroup : 1);
    for (ncast_buffer& output : outputs) output = allocate(row.type, row.count());
    fill(input, row.bytes);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    meet();
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal));
    for (int done = 0; done < row.calls(); done += outputs.size()) queue(row, input, outputs);
    check(cudaStreamEndCapture(stream_, &graph));
    check(cudaGraphInstantiate(&runnable, graph, 0));
    check(cudaGraphUpload(runnable, stream_));
    const int replays = row.bytes <= 4 << 20 ? 10 : 1;
    std::vector<double> times;
    for (int turn = 0; turn < kTurns; ++turn) {
      meet();
      const auto start = std::chrono::steady_clock::now();
      for (int replay = 0; replay < replays; ++replay) check(cudaGraphLaunch(runnable, stream_));
      check(ncast_stream_synchronize(device_, stream_));
      meet();
      const std::chrono::duration<double, std::micro> time =
          std::chrono::steady_clock::now() - start;
      times.push_back(time.count() / replays / row.calls());
    }
    check(cudaGraphExecDestroy(runnable));
    check(cudaGraphDestroy(graph));
    check(cudaFree(input.data));
    for (const ncast_buffer& output : outputs) check(cudaFree(output.data));
    std::sort(times.begin(), times.end());
    return times[kTurns / 2];
  }

 private:
  ncast_buffer allocate(int32_t type, int64_t count) const {
    ncast_buffer buffer{nullptr, count, type, device_};
    check(ncast_allocate(&buffer, stream_));
    return buffer;
  }

  /// With normally distributed values, which repeat after a million.
  void fill(const ncast_buffer& data, int64_t bytes) const {
    std::vector<float> values(std::min<int64_t>(data.count, 1 << 20));
    std::mt19937 random(rank_);
    std::normal_distribution<float> normal;
    for (float& value : values) value = normal(random);
    const auto count = static_cast<int64_t>(values.size());
    const int64_t period = bytes / data.count * count;
    std::vector<char> codes(period);
    const ncast_buffer floats{values.data(), count, NCAST_FLOAT32, NCAST_CPU};
    const ncast_buffer narrow{codes.data(), count, data.type, NCAST_CPU};
    check(ncast_cast(&floats, &narrow, nullptr, nullptr));
    for (int64_t at = 0; at < bytes; at += period) {
      check(cudaMemcpyAsync(static_cast<char*>(data.data) + at, codes.data(),
                            std::min(period, bytes - at), cudaMemcpyDefault, stream_));
    }
    check(cudaStreamSynchronize(stream_));
  }

  void queue(const Row& row, const ncast_buffer& input, const std::vector<ncast_buffer>& outputs) {
    if (row.work == "copy") return check(ncast_copy(&input, outputs.data(), stream_));
    if (row.work == "ring") {
      const ncast_transfer both[] = {{input, NCAST_SEND, (rank_ + 1) % size_},
                                     {outputs[0], NCAST_RECEIVE, (rank_ + size_ - 1) % size_}};
      return check(ncast_comm_exchange(comm_, both, 2, stream_, nullptr));
    }
    check(ncast_comm_force_algorithm(comm_, row.work == "group" ? nullptr : row.work.c_str()));
    std::vector<ncast_request> requests(outputs.size());
    std::vector<const ncast_request*> group;
    for (ncast_request& request : requests) {
      request.size = sizeof request;
      request.collective = NCAST_ALL_REDUCE;
      request.input = &input;
      request.output = &outputs[group.size()];
      request.stream = stream_;
      group.push_back(&request);
    }
    check(group.size() == 1 ? ncast_comm_run(comm_, group[0])
                            : ncast_comm_run_group(comm_, group.data(), kGroup));
  }

  int rank_;
  int size_;
  int device_;
  cudaStream_t stream_ = nullptr;
  ncast_comm* comm_ = nullptr;
};

}  // namespace

int main(int count, char** arguments) {
  const int size = count > 2 ? std::atoi(arguments[1]) : 0;
  if (size < 1) {
    std::fprintf(stderr, "usage: graphs RANKS TYPE,BYTES,WORK...\n");
    return 2;
  }
  pthread_barrier_init(&all_ranks, nullptr, size);
  ncast_rendezvous* meeting = nullptr;
  check(ncast_rendezvous_open(nullptr, &meeting));
  std::vector<std::thread> threads;
  for (int rank = 0; rank < size; ++rank) {
    threads.emplace_back([=] {
      Rank self(ncast_rendezvous_text(meeting), rank, size);
      for (int i = 2; i < count; ++i) {
        const double microseconds = self.time(Row(arguments[i]));
        if (rank == 0) std::printf("%s\t%.2f\n", arguments[i], microseconds);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  ncast_rendezvous_close(meeting);
}
