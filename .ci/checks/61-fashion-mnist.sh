#!/usr/bin/env bash
# Trains the example briefly. It fails if the ranks' weights differ or the model does not learn.
set -euo pipefail
cd "$(dirname "$0")/../.."

.ci/install dataset-fashion-mnist
scripts/run-spark-job examples/fashion-mnist --seeds 1 --epochs 2 --wires int8/128 \
  --chart target/fashion-mnist.svg | tee target/fashion-mnist.txt
[ "$(grep -cE '^(float32|int8/128) +8[0-9]\.' target/fashion-mnist.txt)" -eq 2 ]

# Rank 0 dies in the first epoch. The other two must learn, and end with one digest of their weights.
DJL_OFFLINE=true OPT_OUT_TRACKING=true OMP_NUM_THREADS=1 ./narrowcast run -np 3 --min-ranks 2 -- \
  java -XX:TieredStopAtLevel=1 -cp 'examples/fashion-mnist/target/job.jar:examples/fashion-mnist/target/lib/*' \
  org.narrowcast.examples.fashion.LoseARank --epochs 2 | tee target/lose-a-rank.txt
[ "$(grep -oE 'one of 2 left: 8[0-9]\..*' target/lose-a-rank.txt | uniq -c | awk '{ print $1 }')" = 2 ]
