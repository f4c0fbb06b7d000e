#!/usr/bin/env python3
"""Times the operations along a tensor beside PyTorch, ml_dtypes and CUB, and prints the ratios.

It calls the C ABI, so that both sides work on the same memory, by turns, under one clock.
"""

import argparse
import ctypes
import os
import pathlib
import re
import statistics
import subprocess
import tempfile
import time
from typing import Callable, NamedTuple

import ml_dtypes
import torch

TYPE_IDS = {torch.int64: 7, torch.bfloat16: 10, torch.float32: 11, torch.float8_e4m3fn: 22}
SUM, MAX, ACCUMULATE_EXACT = 0, 3, 2
INCLUSIVE = ASCENDING = 0
DESCENDING = 1


class Buffer(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("count", ctypes.c_int64),
        ("type", ctypes.c_int32),
        ("device", ctypes.c_int32),
    ]


class ReduceOptions(ctypes.Structure):
    _fields_ = [("size", ctypes.c_uint64), ("op", ctypes.c_int32), ("accumulate", ctypes.c_int32)]


class Row(NamedTuple):
    work: str
    ours: Callable
    peer_name: str
    peer: Callable
    before: Callable = lambda: None  # Untimed: restores what a sort in place changed.
    weight: float = 1  # Our bytes over the peer's, where rates are compared.


def binder(library):
    """Returns a function that binds an ABI function to tensors and the default stream."""
    library.ncast_last_error.restype = ctypes.c_char_p

    def convert(argument):
        if not isinstance(argument, torch.Tensor):
            return argument
        device = argument.device.index if argument.is_cuda else -1
        return ctypes.byref(
            Buffer(argument.data_ptr(), argument.numel(), TYPE_IDS[argument.dtype], device)
        )

    def bind(name, *arguments):
        converted = [convert(argument) for argument in arguments]

        def call(_kept_alive=arguments):
            if getattr(library, "ncast_" + name)(*converted, None) != 0:
                raise RuntimeError(library.ncast_last_error().decode())

        return call

    return bind


def cub_sort(keys, output):
    with tempfile.TemporaryDirectory() as folder:
        source, built = pathlib.Path(__file__).with_name("cub_sort.cu"), folder + "/cub_sort.so"
        flags = ["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *flags, source, "-o", built], check=True)
        sort = ctypes.CDLL(built).sort_bfloat16
    size = ctypes.c_size_t()

    def run(storage):
        pointers = [ctypes.c_void_p(address) for address in (keys.data_ptr(), output.data_ptr())]
        if sort(ctypes.c_void_p(storage), ctypes.byref(size), *pointers, keys.numel()) != 0:
            raise RuntimeError("CUB's sort failed")

    run(None)
    storage = torch.empty(size.value, dtype=torch.uint8, device=keys.device)
    return lambda: run(storage.data_ptr())


def rows(bind, device, count):
    def empty(size, dtype):
        return torch.zeros(size, dtype=dtype, device=device)

    floats = torch.randn(count, device=device)
    x, y = floats.bfloat16(), floats.flip(0).bfloat16()
    out, wide = torch.zeros_like(x), torch.zeros_like(floats)
    one, index, bins = empty(1, torch.float32), empty(1, torch.int64), empty(256, torch.int64)
    edges = (ctypes.c_double * 2)(-4, 4)
    total, sort = bind("fold", x, None, one, None), bind("sort", out, None, ASCENDING)
    binned = floats if x.is_cuda else x  # PyTorch has no histc of bfloat16 on a GPU.

    def restore():
        out.copy_(x)

    yield Row("sum", total, "PyTorch", x.sum)
    yield Row("sum", total, "a copy's rate", restore, weight=0.5)
    yield Row("inclusive sum scan", bind("scan", x, out, INCLUSIVE, None),
              "PyTorch", lambda: torch.cumsum(x, 0, out=out))
    if x.is_cuda:
        yield Row("sort keys", sort, "CUB", cub_sort(x, out), restore)
    else:
        array = out.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        yield Row("sort keys", sort, "ml_dtypes", array.sort, restore)
    yield Row("histogram, 256 bins", bind("histogram", x, edges, 2, bins),
              f"PyTorch, {binned.dtype}".replace("torch.", ""), lambda: binned.histc(256, -4, 4))

    exact = ctypes.byref(ReduceOptions(ctypes.sizeof(ReduceOptions), SUM, ACCUMULATE_EXACT))
    yield Row("exact sum", bind("fold", x, None, one, exact), "PyTorch's plain sum", x.sum)
    yield Row("sum of e4m3fn", bind("fold", x.to(torch.float8_e4m3fn), None, one, None),
              "a copy's rate", restore, weight=0.25)
    for columns in (16, 4096):
        matrix = x.view(-1, columns)
        sums = empty(len(matrix), torch.bfloat16)
        yield Row(f"sum of rows of {columns}", bind("fold", x, None, sums, None),
                  "PyTorch", lambda: torch.sum(matrix, 1, out=sums))
    yield Row("argmax", bind("locate", x, None, index, MAX), "PyTorch", x.argmax)
    yield Row("dot", bind("dot", x, y, one), "PyTorch", lambda: x.dot(y))
    yield Row("norm", bind("norm", x, one), "PyTorch", x.norm)
    yield Row("axpy", bind("elementwise", ctypes.c_double(0.5), x, SUM, y, out, None),
              "PyTorch", lambda: torch.add(y, x, alpha=0.5, out=out))
    yield Row("top 100", bind("argsort", x, empty(100, x.dtype), empty(100, torch.int64), DESCENDING),
              "PyTorch", lambda: x.topk(100))
    yield Row("histogram of float32", bind("histogram", floats, edges, 2, bins),
              "PyTorch", lambda: floats.histc(256, -4, 4))
    part = count // 16
    yield Row("argsort of a sixteenth", bind("argsort", x[:part], None, empty(part, torch.int64), ASCENDING),
              "PyTorch", lambda: x[:part].argsort(stable=True))
    yield Row("sort a sixteenth, float32", bind("sort", wide[:part], None, ASCENDING),
              "PyTorch", wide[:part].sort, lambda: wide[:part].copy_(floats[:part]))


def milliseconds(action, before, on_gpu):
    before()
    if not on_gpu:
        start = time.perf_counter()
        action()
        return 1e3 * (time.perf_counter() - start)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.empty(1 << 26, device="cuda").sum()  # Leaves the cache with nothing to reuse or write back.
    torch.cuda._sleep(1_000_000)  # Lets the host queue the work before the clock starts.
    start.record()
    action()
    end.record()
    end.synchronize()
    return start.elapsed_time(end)


def measure(row, on_gpu, seconds=1.0, most_turns=15):
    """Returns the medians of our times and the peer's."""
    deadline = time.monotonic() + seconds
    turns = []
    while len(turns) < most_turns and (len(turns) < 1 + on_gpu or time.monotonic() < deadline):
        turns.append([milliseconds(side, row.before, on_gpu) for side in (row.ours, row.peer)])
    return [statistics.median(times) for times in zip(*(turns[1:] or turns))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="libnarrowcast.so, under target/native/lib")
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("rows", nargs="?", default="", help="a pattern that picks rows")
    arguments = parser.parse_args()
    os.environ["NARROWCAST_THREADS"] = "1"
    torch.set_num_threads(1)
    torch.manual_seed(1)
    on_gpu = arguments.device == "cuda"
    bind = binder(ctypes.CDLL(os.path.abspath(arguments.library)))
    print(f"PyTorch {torch.__version__}, ml_dtypes {ml_dtypes.__version__}\n")
    print("| Work | Time | Peer | Its time | Ratio |\n| --- | --- | --- | --- | --- |")
    for row in rows(bind, arguments.device, 1 << (28 if on_gpu else 26)):
        if re.search(arguments.rows, row.work):
            ours, peer = measure(row, on_gpu)
            print(f"| {row.work} | {ours:.3g} ms | {row.peer_name} | {peer:.4g} ms "
                  f"| {row.weight * peer / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
