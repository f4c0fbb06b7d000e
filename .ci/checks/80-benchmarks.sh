#!/usr/bin/env bash
# The benchmark's own arithmetic, the page against the stored results, and one row of each kind of
# contender that needs no PyTorch. No time is judged. The row on two hosts checks its sums, and is
# listed as missing without the privilege to make network namespaces.
set -euo pipefail
cd "$(dirname "$0")/../.."
.ci/install python3-numpy libopenmpi-dev openmpi-bin iproute2

export NARROWCAST_PYTHON=/usr/bin/python3
(cd benchmarks && "$NARROWCAST_PYTHON" -B -m unittest -q harness.test_harness)
benchmarks/run --quick --out target/benchmark-check '^peers: e4m3fn to float32, 2.15' \
  '^call: (garbage of float32|loading)' '^allreduce: shared memory, 4 KiB' \
  '^sent: 2 hosts of 2, bfloat16'
