#!/usr/bin/env bash
# Builds the native libraries into target/native/lib. Maven calls this; arguments go to CMake.
# For sanitizers and cross-compiling, NARROWCAST_BUILD_DIR and NARROWCAST_BUILD_TARGET name others.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=${NARROWCAST_BUILD_DIR:-$root/target/native}
highway=$root/target/highway

has_highway() {
  [ -f "$highway/usr/include/hwy/highway.h" ] ||
    echo '#include <hwy/highway.h>' | "${CXX:-c++}" -E -x c++ - >/dev/null 2>&1
}

# Needs no root: apt keeps its lists in our own folder, and the package is only unpacked.
unpack_highway() (
  command -v apt-get >/dev/null || return
  mkdir -p "$highway/lists/partial" && cd "$highway" || return
  apt=(apt-get -qq -o "Dir::State::Lists=$highway/lists" -o "Dir::Cache=$highway/lists"
    -o "APT::Sandbox::User=$(id -un)")
  # One broken source, or a hook that needs root, must not stop the download.
  "${apt[@]}" update 2>update.log || true
  "${apt[@]}" download libhwy-dev || { cat update.log; return 1; }
  dpkg-deb -x libhwy-dev_*.deb . && rm -rf lists libhwy-dev_*.deb
)

if ! has_highway && ! unpack_highway >&2; then
  echo "Narrowcast needs the headers of Highway 1.0.3 or later. Install libhwy-dev (Debian," \
    "Ubuntu), highway-devel (Fedora, RHEL with EPEL), highway (Arch) or libhwy (conda-forge)." >&2
  exit 1
fi

if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
cmake -S "$root/src/main/cpp" -B "$build" --log-level=WARNING -Wno-dev --no-warn-unused-cli \
  -DCMAKE_BUILD_TYPE=Release -DCMAKE_INCLUDE_PATH="$highway/usr/include" "$@"
cmake --build "$build" --parallel "$(nproc)" --target "${NARROWCAST_BUILD_TARGET:-all}"
