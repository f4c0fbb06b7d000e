// Under mpirun, compares our float80 and complex sums and products with MPI's own. The inputs are
// small integers, and for float80 a few bits past float64's, so no result depends on the order.

#include <mpi.h>

#include <complex>
#include <cstdio>
#include <vector>

#include "narrowcast.h"

namespace {

constexpr int kCount = 1000;

int small_integer(int rank, int i) { return (i * 7 + rank * 13) % 19 - 9; }

template <class T, class ValueOf>
bool agrees(const char* name, int32_t type, MPI_Datatype mpi_type, ValueOf value_of) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::vector<std::vector<T>> values(size, std::vector<T>(kCount));
  std::vector<ncast_buffer> inputs;
  for (int k = 0; k < size; ++k) {
    for (int i = 0; i < kCount; ++i) values[k][i] = value_of(k, i);
    inputs.push_back({values[k].data(), kCount, type, NCAST_CPU});
  }
  bool all_agree = true;
  for (const int op : {NCAST_SUM, NCAST_PROD}) {
    std::vector<T> theirs(kCount);
    MPI_Allreduce(values[rank].data(), theirs.data(), kCount, mpi_type,
                  op == NCAST_SUM ? MPI_SUM : MPI_PROD, MPI_COMM_WORLD);
    std::vector<T> ours(kCount);
    const ncast_buffer output{ours.data(), kCount, type, NCAST_CPU};
    const ncast_reduce_options options{sizeof options, op, 0, 0, 0, nullptr, nullptr};
    const bool same =
        ncast_reduce(inputs.data(), size, &output, &options, nullptr) == NCAST_OK && ours == theirs;
    if (rank == 0)
      std::printf("%s %s: %s\n", name, op == NCAST_SUM ? "sum" : "prod",
                  same ? "agrees" : "DIFFERS");
    all_agree = all_agree && same;
  }
  return all_agree;
}

template <class Part>
std::complex<Part> small_complex(int rank, int i) {
  return {static_cast<Part>(small_integer(rank, i)),
          static_cast<Part>(small_integer(rank + 5, i / 3))};
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const auto past_double = [](int rank, int i) {
    return rank == 0 ? 1 + 0x1p-54L : small_integer(rank, i);
  };
  const bool real = agrees<long double>("float80", NCAST_FLOAT80, MPI_LONG_DOUBLE, past_double);
  const bool narrow = agrees<std::complex<float>>("complex64", NCAST_COMPLEX64, MPI_C_FLOAT_COMPLEX,
                                                  small_complex<float>);
  const bool wide = agrees<std::complex<double>>("complex128", NCAST_COMPLEX128,
                                                 MPI_C_DOUBLE_COMPLEX, small_complex<double>);
  const bool extended = agrees<std::complex<long double>>(
      "complex160", NCAST_COMPLEX160, MPI_C_LONG_DOUBLE_COMPLEX, small_complex<long double>);
  MPI_Finalize();
  return real && narrow && wide && extended ? 0 : 1;
}
