#!/usr/bin/env bash
# Loads converted models in transformers and compressed-tensors. It needs the built CLI.
# NARROWCAST_LOADERS_PYTHON names a Python that has both; otherwise they come from conda-forge,
# in two environments: its compressed-tensors may need transformers 4, and fp8 tiles need 5.
set -euo pipefail
cd "$(dirname "$0")/../.."
export HF_HUB_OFFLINE=1

check_with() {
  local prefix=$PWD/target/$1
  shift
  if [ ! -x "$prefix/bin/python" ]; then
    micromamba create -q -y -p "$prefix" -c conda-forge \
      'python>=3.11' 'pytorch-cpu>=2.10' accelerate "$@"
  fi
  "$prefix/bin/python" -B src/test/python/test_loaders.py
}

if [ -n "${NARROWCAST_LOADERS_PYTHON:-}" ]; then
  "$NARROWCAST_LOADERS_PYTHON" -B src/test/python/test_loaders.py
else
  check_with transformers-python 'transformers>=5.17'
  check_with compressed-tensors-python 'compressed-tensors>=0.14'
fi
