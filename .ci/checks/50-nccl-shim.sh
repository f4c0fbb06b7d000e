#!/usr/bin/env bash
# Checks the libnccl.so.2 shim with no GPU: its symbols, its ABI and its calls on host memory.
# The argument is a folder that holds it; by default the built CLI writes one. Where NCCL's header
# is installed, in /usr/include or in NCCL_INCLUDE_DIR, ours is compared with it.
set -euo pipefail
cd "$(dirname "$0")/../.."
.ci/install binutils gcc

tests=src/test/c/nccl
out=$PWD/target/nccl-shim-check
mkdir -p "$out"
shim=${1:-$out/shim}
[ $# -gt 0 ] || java -jar cli/target/narrowcast-cli.jar nccl-shim "$shim"

compile() {
  # shellcheck disable=SC2086 # CFLAGS is a list of words.
  "${CC:-gcc}" -std=gnu11 -O1 -Wall -Wextra -Werror -ffp-contract=off ${CFLAGS:-} \
    -Isrc/main/cpp -Isrc/main/cpp/include "$@"
}

echo "It is libnccl.so.2, and exports what its callers import and nothing else"
readelf -d "$shim/libnccl.so.2" | grep -F 'soname: [libnccl.so.2]'
diff <(sed '/^#/d; p; s/^/p/' "$tests/exports.txt" | sort) \
  <(nm -D --defined-only --format=just-symbols "$shim/libnccl.so.2" | sort)

nccl_include=${NCCL_INCLUDE_DIR:-/usr/include}
if [ -f "$nccl_include/nccl.h" ]; then
  echo "Its numbers, structs and signatures are those of $nccl_include/nccl.h"
  compile -o "$out/our-abi" "$tests/print_abi.c"
  compile -o "$out/real-abi" "$tests/print_abi.c" -DWITH_REAL_HEADER -isystem "$nccl_include" \
    -isystem "${CUDA_HOME:-/usr/local/cuda}/include"
  diff <("$out/our-abi") <("$out/real-abi")
else
  echo "Skipped the comparison with NCCL's header: there is no $nccl_include/nccl.h"
fi

compile -shared -fPIC -Wl,-soname,libcuda.so.1,-z,now,-z,relro \
  -o "$out/fake-nvidia.so" "$tests/fake_nvidia.c"
compile -o "$out/tests" "$tests/harness.c" "$tests"/*_test.c "$shim/libnccl.so.2" -pthread -ldl -lm
env -i CUDA_VISIBLE_DEVICES= "LD_LIBRARY_PATH=$shim" "FAKE_NVIDIA=$out/fake-nvidia.so" "$out/tests"
