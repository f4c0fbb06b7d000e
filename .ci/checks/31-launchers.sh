#!/usr/bin/env bash
# Starts ranks with the real launchers, alone and within each other. It needs the built library and CLI.
set -euo pipefail
cd "$(dirname "$0")/../.."
# With both installed, Debian's mpirun stays Open MPI's.
.ci/install openmpi-bin mpich

library=$PWD/target/native/lib/org/narrowcast/internal/linux-x86_64
census=target/mpi-census
cc -Wall -Wextra -Werror -Isrc/main/cpp/include src/test/mpi/census.c \
  -L"$library" -lnarrowcast -Wl,-rpath,"$library" -o "$census"

export NARROWCAST_TIMEOUT=30
open_mpi=(mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -np)
hydra=(mpiexec.hydra -launcher fork -iface lo -n)
hydra_port=(mpiexec.hydra -launcher fork -iface lo -pmi-port -n)
run=(java -jar cli/target/narrowcast-cli.jar run -np)
pod=(env RANK=0 WORLD_SIZE=1 MASTER_ADDR=localhost)
# Stays between a launcher and its rank.
script=(sh -c '"$@"; exit' script)

# The first argument is what the ranks print, sorted; the others start them.
expect() {
  local printed
  printed=$(timeout 60 "${@:2}" "$census" </dev/null | sort | xargs)
  [ "$printed" = "$1" ] || { echo "Expected \"$1\", not \"$printed\", from: ${*:2}" && exit 1; }
}

two='0/2 1/2'
expect "$two" "${pod[@]}" "${open_mpi[@]}" 2
expect "$two" "${pod[@]}" "${hydra[@]}" 2 "${script[@]}"
expect "$two" "${pod[@]}" "${hydra_port[@]}" 2 "${script[@]}"

twice_three='0/3 0/3 1/3 1/3 2/3 2/3'
expect "$twice_three" "${open_mpi[@]}" 2 "${hydra[@]}" 3
expect "$twice_three" "${hydra[@]}" 2 "${hydra_port[@]}" 3
expect "$twice_three" "${run[@]}" 2 "${hydra[@]}" 3
expect "$twice_three" "${open_mpi[@]}" 2 "${run[@]}" 3
expect '0/2 0/2 1/2 1/2' "${hydra[@]}" 2 "${hydra[@]}" 2
expect "$two" "${run[@]}" 1 "${open_mpi[@]}" 2
