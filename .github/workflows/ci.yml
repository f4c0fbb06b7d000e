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
