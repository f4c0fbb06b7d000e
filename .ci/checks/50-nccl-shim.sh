#!/usr/bin/env bash
# Checks the libnccl.so.2 shim with no GPU: its symbols, its ABI and its calls on host memory.
# The argument is a folder that holds it; by default the built CLI writes one. The symbols and the
# ABI are compared with those of conda-forge's NCCL, in the release that the shim reports.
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
  "${CC:-gcc}" -std=gnu11 -D_GNU_SOURCE -O1 -Wall -Wextra -Werror -ffp-contract=off ${CFLAGS:-} \
    -Isrc/main/cpp -Isrc/main/cpp/include "$@"
}

release=2.32.3
real=$PWD/target/nccl-$release
[ -f "$real/include/nccl.h" ] ||
  micromamba create -q -y -p "$real" -c conda-forge --no-deps "nccl=$release"

exports_of() { nm -D --defined-only --format=just-symbols "$1/libnccl.so.2"; }

echo "It is libnccl.so.2, and exports what NCCL $release exports or declares, and nothing else"
readelf -d "$shim/libnccl.so.2" | grep -F 'soname: [libnccl.so.2]'
diff <(exports_of "$shim" | sort) <({
  exports_of "$real/lib"
  grep -ohP '^(NCCL_EXTERN_C )?\w[\w ]*\*? +\Knccl\w+(?=\()' "$real"/include/{nccl,nccl_device/host}.h
} | sed 's/^p//; p; s/^/p/' | sort -u)

echo "Its numbers, structs and signatures are those of that release's headers"
# These stand in for the little that they take from CUDA's.
mkdir -p "$out/cuda"
touch "$out"/cuda/{cuda,cuda_fp16}.h
cat >"$out/cuda/cuda_runtime.h" <<'HEADER'
#include <stddef.h>
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef int CUmemLocationType;
HEADER
compile -o "$out/our-abi" "$tests/print_abi.c"
compile -o "$out/real-abi" "$tests/print_abi.c" -DWITH_REAL_HEADER -DNCCL_OS_LINUX -w \
  -isystem "$real/include" -isystem "$out/cuda"
diff <("$out/our-abi") <("$out/real-abi")

compile -shared -fPIC -Wl,-soname,libcuda.so.1,-z,now,-z,relro \
  -o "$out/fake-nvidia.so" "$tests/fake_nvidia.c"
compile -o "$out/tests" "$tests/harness.c" "$tests"/*_test.c "$shim/libnccl.so.2" -pthread -ldl -lm
env -i CUDA_VISIBLE_DEVICES= "LD_LIBRARY_PATH=$shim" "FAKE_NVIDIA=$out/fake-nvidia.so" "$out/tests"
