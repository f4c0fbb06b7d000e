"""What contenders need before they start: Java, the samples, compiled peers and a slow link."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1]
ROOT = BENCHMARKS.parent
CORES = sorted(os.sched_getaffinity(0))


class Missing(Exception):
    """This machine lacks something; the text says what."""


def require(is_present: object, what: str) -> None:
    if not is_present:
        raise Missing("needs " + what)


def require_gpu() -> None:
    require(Path("/dev/nvidiactl").exists(), "a GPU")


def cpu_field(name: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def java(home: str | None = None) -> str:
    home = home or os.environ.get("JAVA_HOME")
    return f"{home}/bin/java" if home else "java"


class Workshop(ExitStack):
    """Makes each thing when it is first asked for, and removes them all on exit."""

    def __init__(self, java25: str | None) -> None:
        super().__init__()
        self.java25 = java25

    @cached_property
    def folder(self) -> Path:
        """A temporary folder, with the samples in it."""
        folder = self.enter_context(tempfile.TemporaryDirectory(prefix="narrowcast-bench-"))
        gradients = str(ROOT / "examples/gradients")
        subprocess.run([java(), "org.narrowcast.benchmarks.Samples", gradients, folder], check=True)
        return Path(folder)

    def allreduce_peer(self, library: str) -> Path:
        require(shutil.which("mpicxx"), "libopenmpi-dev")
        flags = ["-std=c++17", "-O3", "-march=native", "-DOMPI_SKIP_MPICXX"]
        if library == "gloo":
            require(Path("/usr/include/gloo").exists(), "libgloo-dev")
            flags += ["-DWITH_GLOO", "-lgloo"]
        source, program = BENCHMARKS / "peers/allreduce.cc", self.folder / library
        if not program.exists():
            subprocess.run(["mpicxx", str(source), *flags, "-o", str(program)], check=True)
        return program

    @cached_property
    def link(self) -> str:
        """Network namespaces PREFIX0 and PREFIX1, joined by `wire` at 1 Gbit/s; returns PREFIX."""
        require(os.geteuid() == 0 and shutil.which("tc"), "root and iproute2")
        prefix = f"narrowcast-bench-{os.getpid()}-"

        def run(command: str) -> None:
            subprocess.run(command.split(), check=True)

        for rank in (0, 1):
            run(f"ip netns add {prefix}{rank}")
            self.callback(run, f"ip netns delete {prefix}{rank}")
        run(f"ip link add wire netns {prefix}0 type veth peer name wire netns {prefix}1")
        for rank in (0, 1):
            space = f"-n {prefix}{rank}"
            run(f"ip {space} address add 10.77.0.{rank + 1}/24 dev wire")
            run(f"ip {space} link set lo up")
            run(f"ip {space} link set wire up")
            run(f"tc {space} qdisc add dev wire root tbf rate 1gbit burst 256kb latency 10ms")
        return prefix
