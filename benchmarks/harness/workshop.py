"""What contenders need before they start: Java, the samples, compiled peers and networks."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from .network import Network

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


def gpu_count() -> int:
    listing = subprocess.run(["nvidia-smi", "--list-gpus"], check=True, capture_output=True)
    return len(listing.stdout.splitlines())


def cpu_field(name: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def available_memory() -> int:
    lines = Path("/proc/meminfo").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith("MemAvailable"))


def java(home: str | None = None) -> str:
    home = home or os.environ.get("JAVA_HOME")
    return f"{home}/bin/java" if home else "java"


class Workshop(ExitStack):
    """Makes each thing when it is first asked for, and removes them all on exit."""

    def __init__(self, java25: str | None) -> None:
        super().__init__()
        self.java25 = java25
        self._networks: dict[tuple[int, str | None], Network] = {}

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

    def network(self, hosts: int, rate: str | None = None) -> Network:
        if (hosts, rate) not in self._networks:
            require(shutil.which("ip") and shutil.which("tc"), "iproute2")
            prefix = f"narrowcast-bench-{os.getpid()}-{len(self._networks)}-"
            try:
                self._networks[hosts, rate] = self.enter_context(Network(prefix, hosts, rate))
            except subprocess.CalledProcessError as refusal:
                raise Missing("needs the privilege to make network namespaces") from refusal
        return self._networks[hosts, rate]
