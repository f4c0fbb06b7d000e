#!/usr/bin/env bash
# Checks files and DLPack against safetensors, NumPy, ml_dtypes and PyTorch. It needs the built CLI.
# NARROWCAST_PYTHON names a Python that has them; otherwise they come from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/../.."

python=${NARROWCAST_PYTHON:-$PWD/target/readers-python/bin/python}
if [ -z "${NARROWCAST_PYTHON:-}" ] && [ ! -x "$python" ]; then
  micromamba create -q -y -p "$PWD/target/readers-python" -c conda-forge \
    'python>=3.11' numpy ml_dtypes 'safetensors>=0.7' 'pytorch-cpu>=2.10'
fi
"$python" -B src/test/python/test_official_readers.py
"$python" -B src/test/python/test_dlpack_pytorch.py
