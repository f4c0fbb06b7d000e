"""Times PyTorch, ml_dtypes or CUB, for the requests that harness/contenders.py describes.

    python3 tensor_libraries.py SOCKET torch|ml_dtypes|cub

Outputs and temporaries are allocated beforehand wherever the library allows it.
"""

import ctypes
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy

STRIDE = 25_451

Call = Callable[[], object]


class Workload(NamedTuple):
    """A call to time and, if it changes its input, what puts that back."""

    call: Call
    restore: Call | None = None


@dataclass(frozen=True)
class Job:
    folder: Path
    device: str
    data: str
    count: int
    words: tuple[str, ...]

    def period(self, index: int) -> Any:
        """Returns what input `index` repeats, by the rule of Inputs.java."""
        return numpy.roll(numpy.fromfile(self.folder / self.data, "<f4"), -index * STRIDE)


def full_name(type_name: str) -> str:
    return type_name if "float" in type_name else "float8_" + type_name


class MlDtypes:
    def __init__(self) -> None:
        import ml_dtypes

        self.name = f"ml_dtypes {ml_dtypes.__version__}, NumPy {numpy.__version__}"

    def wait(self, job: Job) -> None:
        """NumPy's work is done when a call returns."""

    def prepare(self, job: Job) -> Workload:
        def array(type_name: str) -> Any:
            return numpy.resize(job.period(0).astype(full_name(type_name)), job.count)

        x, out = array(job.words[1]), array(job.words[-1])
        if job.words[0] == "sort":
            return Workload(out.sort, lambda: numpy.copyto(out, x))
        return Workload(lambda: numpy.copyto(out, x, casting="unsafe"))


class PyTorch:
    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.name = f"PyTorch {torch.__version__}"

    def wait(self, job: Job) -> None:
        if job.device == "cuda":
            self.torch.cuda.synchronize()

    def tensor(self, job: Job, type_name: str, index: int = 0) -> Any:
        period = self.torch.from_numpy(job.period(index)[: job.count])
        period = period.to(job.device).to(getattr(self.torch, full_name(type_name)))
        return period.repeat(-(-job.count // len(period)))[: job.count]

    def prepare(self, job: Job) -> Workload:
        match job.words:
            case "cast", source, target:
                x, out = self.tensor(job, source), self.tensor(job, target)
                return Workload(lambda: out.copy_(x))
            case "sum", ways, type_name, "wide":
                return Workload(self.eager_sum(job, int(ways), type_name))
            case "compiled", form, "sum", ways, type_name, "wide":
                return Workload(self.compiled_sum(job, int(ways), type_name, form))
            case "compiled", "cast", source, target:
                x, out = self.tensor(job, source), self.tensor(job, target)
                return Workload(self.compiled(lambda: out.copy_(x)))
        return Workload(self.along(job, self.tensor(job, job.words[1])))

    def compiled(self, call: Call) -> Call:
        self.torch.compiler.reset()
        result: Call = self.torch.compile(call, dynamic=False, fullgraph=True)
        result()
        return result

    def eager_sum(self, job: Job, ways: int, type_name: str) -> Call:
        """PyTorch adds no 8-bit floats, so each input is widened first."""
        first, *others = (self.tensor(job, type_name, i) for i in range(ways))
        total, wide, out = (self.tensor(job, name) for name in ("float32", "float32", type_name))

        def call() -> None:
            total.copy_(first)
            for term in others:
                total.add_(wide.copy_(term))
            out.copy_(total)

        return call

    def compiled_sum(self, job: Job, ways: int, type_name: str, form: str) -> Call:
        terms = [self.tensor(job, type_name, i) for i in range(ways)]
        out = self.tensor(job, type_name)
        if form == "stack":
            stack = self.torch.stack(terms)
            return self.compiled(lambda: out.copy_(stack.float().sum(0)))
        first, *others = terms
        return self.compiled(lambda: out.copy_(sum([x.float() for x in others], first.float())))

    def along(self, job: Job, x: Any) -> Call:
        torch = self.torch
        y, out = self.tensor(job, job.words[1], 1), x.clone()
        match job.words:
            case "total", _, _:
                return lambda: x.sum()
            case "row-sums", _, columns:
                matrix = x.view(-1, int(columns))
                sums = out[: len(matrix)]
                return lambda: torch.sum(matrix, 1, out=sums)
            case "scan", _:
                return lambda: torch.cumsum(x, 0, out=out)
            case "histogram", _:
                return lambda: x.histc(256, -4, 4)
            case "argmax", _:
                return lambda: x.argmax()
            case "argsort" | "sort" as work, _:
                indices = torch.zeros_like(x, dtype=torch.int64)
                return lambda: torch.sort(x, stable=work == "argsort", out=(out, indices))
            case "top", _, k:
                return lambda: x.topk(int(k))
            case "axpy", _:
                return lambda: torch.add(y, x, alpha=0.5, out=out)
            case "dot", _:
                return lambda: x.dot(y).item()
            case "norm", _:
                return lambda: x.norm().item()
        raise ValueError(f"unknown work: {job.words}")


class Cub(PyTorch):
    """CUB's sort of bfloat16, on memory that PyTorch holds."""

    def __init__(self) -> None:
        super().__init__()
        self.name = ""

    def prepare(self, job: Job) -> Workload:
        source, built = Path(__file__).with_name("cub_sort.cu"), job.folder / "cub_sort.so"
        flags = ["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *flags, str(source), "-o", str(built)], check=True)
        sort = ctypes.CDLL(str(built)).sort_bfloat16
        tensors, size = [self.tensor(job, "bfloat16") for _ in range(2)], ctypes.c_size_t()

        def run(storage: int | None) -> None:
            keys = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]
            if sort(ctypes.c_void_p(storage), ctypes.byref(size), *keys, job.count) != 0:
                raise RuntimeError("CUB's sort failed")

        run(None)
        storage = self.torch.empty(size.value, dtype=self.torch.uint8, device=job.device)
        return Workload(lambda: run(storage.data_ptr()))


def seconds_per_call(workload: Workload, calls: int, wait: Call) -> float:
    call, restore = workload
    batches, batch = (calls, 1) if restore else (1, calls)
    seconds = 0.0
    for _ in range(batches):
        if restore:
            restore()
        wait()
        start = time.perf_counter()
        for _ in range(batch):
            call()
        wait()
        seconds += time.perf_counter() - start
    return seconds / calls


def serve(path: Path, library: MlDtypes | PyTorch) -> None:
    jobs: dict[Job, Workload] = {}
    with socket.socket(socket.AF_UNIX) as harness:
        harness.connect(str(path))
        harness.sendall(f"{library.name}\n".encode())
        for line in harness.makefile():
            quantity, calls, device, data, count, *words = line.split()
            job = Job(path.parent, device, data, int(count), tuple(words))
            if quantity == "release":
                del jobs[job]
                reply = 0.0
            else:
                if job not in jobs:
                    jobs[job] = library.prepare(job)
                reply = seconds_per_call(jobs[job], int(calls), lambda: library.wait(job))
            harness.sendall(f"{reply}\n".encode())


if __name__ == "__main__":
    libraries: dict[str, Callable[[], MlDtypes | PyTorch]] = {
        "ml_dtypes": MlDtypes,
        "torch": PyTorch,
        "cub": Cub,
    }
    serve(Path(sys.argv[1]), libraries[sys.argv[2]]())
