#!/usr/bin/env bash
# Checks float80 and complex reductions against Open MPI's. It needs the built library.
set -euo pipefail
cd "$(dirname "$0")/../.."
.ci/install openmpi-bin libopenmpi-dev

library=$PWD/target/native/lib/org/narrowcast/internal/linux-x86_64
mpicxx -std=c++17 -Wall -Wextra -Werror -DOMPI_SKIP_MPICXX -Isrc/main/cpp/include \
  src/test/mpi/agreement.cc -L"$library" -lnarrowcast -Wl,-rpath,"$library" -o target/mpi-agreement
timeout 60 mpirun --allow-run-as-root --oversubscribe --mca btl self,vader \
  --mca oob_tcp_if_include lo -np 3 target/mpi-agreement
