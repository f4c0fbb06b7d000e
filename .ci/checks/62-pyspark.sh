#!/usr/bin/env bash
# Uses the SQL functions from PySpark, classic and through Spark Connect. It needs the built bundle.
set -euo pipefail
cd "$(dirname "$0")/../.."

prefix=$PWD/target/pyspark-python
if [ ! -x "$prefix/bin/python" ]; then
  micromamba create -q -y -p "$prefix" -c conda-forge \
    'pyspark>=4' grpcio grpcio-status googleapis-common-protos zstandard
fi
"$prefix/bin/python" -B integrations/spark/src/test/python/test_pyspark.py
