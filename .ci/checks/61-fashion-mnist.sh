#!/usr/bin/env bash
# Trains the example briefly. It fails if the ranks' weights differ or the model does not learn.
set -euo pipefail
cd "$(dirname "$0")/../.."

.ci/install dataset-fashion-mnist
scripts/run-spark-job examples/fashion-mnist --seeds 1 --epochs 2 --wires int8/128 \
  --chart target/fashion-mnist.svg | tee target/fashion-mnist.txt
[ "$(grep -cE '^(float32|int8/128) +8[0-9]\.' target/fashion-mnist.txt)" -eq 2 ]
