#!/usr/bin/env bash
# The native tests: under AddressSanitizer and UBSan, with the kernels' once more for each CPU
# target, and under ThreadSanitizer.
set -euo pipefail
cd "$(dirname "$0")/../.."
.ci/install libgtest-dev

build() {
  NARROWCAST_BUILD_DIR=$PWD/target/$1 NARROWCAST_BUILD_TARGET=native_tests ./cppbuild.sh \
    -DNARROWCAST_TESTS=ON -DCMAKE_BUILD_TYPE=None "-DCMAKE_CXX_FLAGS=-O1 -g1 $2" >"target/$1.log" ||
    { cat "target/$1.log"; exit 1; }
}

build asan '-fsanitize=address,undefined -fno-sanitize-recover=all'
# Without address randomization, whose newer layouts these sanitizers do not know.
setarch -R target/asan/native_tests --gtest_brief=1
for target in avx2 portable; do
  NARROWCAST_CPU_TARGET=$target setarch -R target/asan/native_tests --gtest_brief=1 --gtest_filter='Kernels*'
done

build tsan -fsanitize=thread
TSAN_OPTIONS=halt_on_error=1 setarch -R target/tsan/native_tests --gtest_brief=1 --gtest_filter='-Kernels.Every*'
