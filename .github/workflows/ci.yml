name: CI

on:
  push:
    branches: [main]
  pull_request:

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The checks install Debian's packages. With no nvcc here, they cover the CPU jars only.
    container: debian:bookworm
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates curl git maven openjdk-17-jdk-headless
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD" && bash .ci/run

  # The jars for Windows and macOS are built on Linux, as a release's are.
  laptop-kit:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container: debian:bookworm
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates curl git maven openjdk-17-jdk-headless
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/install cmake g++ llvm ninja-build python3
      - run: micromamba create -y -p /opt/zig -c conda-forge zig=0.15
      - run: mvn -B -ntp -Dquick -DskipTests -Plaptops -Dzig=/opt/zig/bin/zig -pl cli,integrations/spark -am package
      - run: scripts/check-laptop-libraries && scripts/pack-laptop-kit
      - uses: actions/upload-artifact@v4
        with:
          name: laptop-kit
          path: target/laptop-kit
          retention-days: 1

  laptop:
    needs: laptop-kit
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest, macos-15-intel]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - uses: actions/download-artifact@v4
        with:
          name: laptop-kit
      - run: bash scripts/check-laptop
        shell: bash

  build-on-macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - run: brew install cmake googletest highway maven ninja
      - run: ./narrowcast allreduce examples/gradients/rank-*.safetensors --type e4m3b15 --op avg --out average.safetensors
      - run: ./cppbuild.sh -DNARROWCAST_TESTS=ON && target/native/native_tests --gtest_brief=1
