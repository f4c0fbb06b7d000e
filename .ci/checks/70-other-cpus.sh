#!/usr/bin/env bash
# Under qemu, the reference tables and the kernels' oracle tests in an arm64 JVM, and the tables on an
# x86-64 CPU with no AVX. Then the checks of every native jar's ELF files.
set -euo pipefail
cd "$(dirname "$0")/../.."
.ci/install g++-aarch64-linux-gnu qemu-user

maven=(mvn -B -ntp -q -Dquick)
"${maven[@]}" -Parm64 -DskipTests -pl src -am package dependency:build-classpath \
  -Dmdep.outputFile=target/test-classpath >target/arm64.log || { cat target/arm64.log; exit 1; }
"${maven[@]}" -N dependency:copy -DoutputDirectory=target/console \
  -Dartifact=org.junit.platform:junit-platform-console-standalone:1.14.5
scripts/check-libraries

sysroot=$PWD/target/arm64-root
if [ ! -d "$sysroot/usr/lib/jvm" ]; then
  mkdir -p "$sysroot/lists/partial"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State::Lists=$sysroot/lists" -o "Dir::Cache=$sysroot/lists" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  (cd "$sysroot" && "${apt[@]}" download openjdk-17-jre-headless libc6 libstdc++6 libgcc-s1 zlib1g)
  for package in "$sysroot"/*.deb; do dpkg-deb -x "$package" "$sysroot"; done
fi

run_tests() {
  local classifier=$1 classes=$2 jars
  shift 2
  jars=$(find target -maxdepth 1 -regex ".*/narrowcast-[0-9.]*\(-$classifier\)?\.jar" -printf %p:)
  timeout 400 "$@" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dnarrowcast.test.devices=cpu \
    -cp "${jars}target/test-classes:target/console/*:$(cat src/target/test-classpath)" \
    org.junit.platform.console.ConsoleLauncher execute --disable-banner --details summary \
    --fail-if-no-tests --scan-classpath target/test-classes -n "org\.narrowcast\.($classes)" -t kernels
}

run_tests linux-x86_64 ReferenceTablesTest qemu-x86_64 -cpu Nehalem "$(readlink -f "$(command -v java)")" &
old_cpu=$!
run_tests linux-arm64 'ReferenceTablesTest|CastTest|ReductionTest|QuantizationTest' \
  qemu-aarch64 -cpu cortex-a72 -L "$sysroot" "$sysroot/usr/lib/jvm/java-17-openjdk-arm64/bin/java"
wait "$old_cpu"
