"""The contenders, and the command that starts each."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec

from .contenders import Contender, Program, Server, Session
from .workshop import (
    BENCHMARKS,
    CORES,
    ROOT,
    Workshop,
    cpu_field,
    gpu_count,
    java,
    require,
    require_gpu,
)

PACKAGE = "org.narrowcast.benchmarks."
MPIRUN = ["mpirun", "--oversubscribe", "--allow-run-as-root"]


@dataclass(frozen=True)
class Kernels(Contender):
    """A JVM, for Narrowcast and for the peers in plain Java."""

    device: str = "cpu"
    threads: int = 1
    target: str = ""
    java25: bool = False
    reserved_for: str = ""  # A JVM of its own, where other work would spoil the JIT's profile.

    def start(self, workshop: Workshop) -> Session:
        command = ["env", f"NARROWCAST_THREADS={self.threads}"]
        if self.device == "cuda":
            require_gpu()
        if self.target:
            require("avx512bw" in cpu_field("flags"), "AVX-512")
            command.append(f"NARROWCAST_CPU_TARGET={self.target}")
        if self.java25:
            require(workshop.java25, "JDK 25 (--java25)")
            command += [java(workshop.java25), "--sun-misc-unsafe-memory-access=allow"]
        else:
            command.append(java())
        command += ["--enable-native-access=ALL-UNNAMED", "-Xmx4g", "-XX:+UseTransparentHugePages"]
        command += ["-Djmh.ignoreLock=true", "-Djmh.blackhole.autoDetect=false"]
        command += [PACKAGE + "KernelServer", "{socket}", self.device]
        return Server([command], workshop.folder, jit=True)


@dataclass(frozen=True)
class Library(Contender):
    """A Python process, for `torch`, `ml_dtypes` or `cub`."""

    name: str
    device: str = "cpu"
    threads: int = 1

    def start(self, workshop: Workshop) -> Session:
        module = "torch" if self.name == "cub" else self.name
        require(find_spec(module), f"{module} in Python (NARROWCAST_PYTHON)")
        require(self.name != "cub" or shutil.which("nvcc"), "nvcc")
        if self.device == "cuda":
            require_gpu()
        # Huge pages, as ours; and idle threads that sleep before our turn starts.
        settings = [f"OMP_NUM_THREADS={self.threads}", "THP_MEM_ALLOC_ENABLE=1", "KMP_BLOCKTIME=1"]
        script = str(BENCHMARKS / "peers/tensor_libraries.py")
        command = ["env", *settings, sys.executable, script, "{socket}", self.name]
        return Server([command], workshop.folder)


def allreduce_program(workshop: Workshop, library: str, interface: str) -> list[str]:
    """The command of one rank, for mpirun to start."""
    require(shutil.which("mpirun"), "openmpi-bin")
    if library == "narrowcast":
        return [java(), "-XX:+UseSerialGC", PACKAGE + "AllReduceServer", "{socket}"]
    return [str(workshop.allreduce_peer(library)), "{socket}", interface]


@dataclass(frozen=True)
class Ranks(Contender):
    """Processes of `narrowcast`, `mpi` or `gloo`. mpirun starts all three, to bind them alike."""

    library: str
    transport: str  # shm, tcp, or crowded: shared memory on two cores.
    ranks: int
    encrypt: str = "auto"

    def start(self, workshop: Workshop) -> Session:
        cores = 2 if self.transport == "crowded" else self.ranks
        require(cores <= len(CORES), "a core for each rank")
        command = [*self._launcher(), *allreduce_program(workshop, self.library, "lo")]
        return Server([command], workshop.folder, self.ranks, jit=self.library == "narrowcast")

    def _launcher(self) -> list[str]:
        mpirun = " ".join([*MPIRUN, "-np", str(self.ranks)])
        shared, tcp = "--mca btl self,vader", "--mca btl self,tcp --mca btl_tcp_if_include"
        if self.library == "gloo":  # It has a thread for the network, which needs room.
            mpirun += " --bind-to none"
        if self.transport == "shm":
            return f"{mpirun} {shared}".split()
        if self.transport == "tcp":
            variables = f"-x NARROWCAST_TRANSPORT=tcp -x NARROWCAST_ENCRYPT={self.encrypt}"
            return f"{mpirun} {tcp} lo {variables}".split()
        yielding = "--bind-to none --mca mpi_yield_when_idle 1"
        return f"taskset -c {CORES[0]},{CORES[1]} {mpirun} {shared} {yielding}".split()


@dataclass(frozen=True)
class GpuRanks(Contender):
    """`narrowcast bench allreduce` on a GPU. Its figures are `time|copy|launch BYTES`."""

    options: str
    needs_nccl: bool = False

    def start(self, workshop: Workshop) -> Session:
        require_gpu()
        require(
            not self.needs_nccl or "NARROWCAST_NCCL_LIBRARY" in os.environ,
            "NARROWCAST_NCCL_LIBRARY",
        )
        cli = [java(), "org.narrowcast.cli.Main"]
        bench = [*cli, *f"bench allreduce --device cuda --json {self.options}".split()]
        if not self.needs_nccl:
            return _BenchProgram(bench)
        if gpu_count() > 1:
            return _BenchProgram([*bench, "-np", "2"])
        # NCCL accepts two ranks on one GPU only if it takes them for two hosts.
        apart = "NCCL_HOSTID=rank$NARROWCAST_RANK NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1"
        return _BenchProgram(
            [*cli, "run", "-np", "2", "--", "sh", "-c", f'{apart} exec "$@"', "rank", *bench]
        )


class _BenchProgram(Program):
    def parse(self, output: str) -> Iterator[tuple[str, float]]:
        for result in json.loads(output)["results"]:
            for name in ("time", "copy", "launch"):
                yield f"{name} {result['size']}", result[name + "_us"] / 1e6


@dataclass(frozen=True)
class Load(Contender):
    def start(self, workshop: Workshop) -> Session:
        program = Program([java(), PACKAGE + "LoadTime"])
        program.turn("load", "seconds")  # Fills the cache of native libraries.
        return program


@dataclass(frozen=True)
class Convert(Contender):
    source: str
    to: str

    def start(self, workshop: Workshop) -> Session:
        require(shutil.disk_usage(workshop.folder).free > 14 << 30, "14 GiB in TMPDIR")
        folder = str(workshop.folder)
        return Program([java(), PACKAGE + "ConvertSpeed", folder, self.source, self.to])


@dataclass(frozen=True)
class Spark(Contender):
    part: str

    def start(self, workshop: Workshop) -> Session:
        return Program(spark_job("benchmarks/spark", self.part))


class Fits(Program):
    """Reads the seconds from the example's table."""

    def parse(self, output: str) -> Iterator[tuple[str, float]]:
        for name, seconds, _ in map(str.split, output.splitlines()[1:]):
            yield name, float(seconds)


@dataclass(frozen=True)
class LogisticRegression(Contender):
    def start(self, workshop: Workshop) -> Session:
        return Fits(spark_job("examples/logistic-regression"))


def spark_job(*arguments: str) -> list[str]:
    script = ROOT / "scripts/run-spark-job"
    require(script.exists(), "a checkout and Maven, for Spark")
    return [str(script), *arguments]
