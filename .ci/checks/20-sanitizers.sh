#!/usr/bin/env bash
# The native tests: under AddressSanitizer and UBSan, with the kernels' once more for each CPU
# target and the NCCL shim's, again on the POSIX code that macOS runs, and under ThreadSanitizer.
set -euo pipefail
cd "$(dirname "$0")/../.."
.ci/install libgtest-dev

build() {
  NARROWCAST_BUILD_DIR=$PWD/target/$1 NARROWCAST_BUILD_TARGET=$2 ./cppbuild.sh \
    -DNARROWCAST_TESTS=ON "-DNARROWCAST_POSIX=${4:-OFF}" -DCMAKE_BUILD_TYPE=None \
    "-DCMAKE_CXX_FLAGS=-O1 -g1 $3" >"target/$1.log" ||
    { cat "target/$1.log"; exit 1; }
}

asan='-fsanitize=address,undefined -fno-sanitize-recover=all'
build asan all "$asan"
# Without address randomization, whose newer layouts these sanitizers do not know.
setarch -R target/asan/native_tests --gtest_brief=1
for target in avx2 portable; do
  NARROWCAST_CPU_TARGET=$target setarch -R target/asan/native_tests --gtest_brief=1 --gtest_filter='Kernels*'
done
mkdir -p target/asan/shim
cp target/asan/lib/org/narrowcast/internal/*/{libnarrowcast.so,nccl/libnccl.so.2} target/asan/shim
CFLAGS=$asan setarch -R bash .ci/checks/50-nccl-shim.sh "$PWD/target/asan/shim"

# The switch changes only which files of os/ and net/ are linked. These tests use none of them.
build asan native_tests "$asan" ON
setarch -R target/asan/native_tests --gtest_brief=1 '--gtest_filter=-Kernels.*:*RandomLayouts.*:Costs.*'

build tsan native_tests -fsanitize=thread
# These are slow, and have only one thread.
single='Kernels.Every*:*RandomLayouts.*:Costs.*'
TSAN_OPTIONS=halt_on_error=1 setarch -R target/tsan/native_tests --gtest_brief=1 "--gtest_filter=-$single"
