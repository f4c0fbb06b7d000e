"""The rows that time the default sum, which is rounded once, against `wide()`."""

from collections.abc import Iterator
from dataclasses import replace

from .lineup import GpuRanks, Kernels
from .process_rows import allreduce
from .rows import KIB, MIB, OURS, Kind, Row, Side, Versus, size_name
from .work import Work, sum_of, width

WIDE = "wide()"
DATA = ("gradients", "heavy-tailed")
ALLREDUCE_BYTES = (8, 4 * KIB, 64 * KIB, MIB, 64 * MIB)


def sum_row(
    group: str, work: Work, target: float | None, cell: tuple[str, str], jvm: Kernels = Kernels()
) -> Row:
    wide = replace(work, words=work.words.replace("default", "wide")).side(WIDE, jvm)
    row = work.row(group, Versus(wide, target, Kind.COST), ours=work.side(jvm=jvm))
    return replace(row, turns=5, cell=cell)


def default_sum(ways: int, name: str, data: str, device: str, input_bytes: int) -> Work:
    work = sum_of(ways, name, "default").on(device).of(input_bytes // ways // width(name))
    return replace(work, title=f"{ways}-way {name}, {data}", data=data)


def sums() -> Iterator[Row]:
    floats = ("float16", "bfloat16", "float32", "float64")
    for device, names, target, of_float64, input_bytes in (
        ("cuda", ("e4m3fn", "e5m2", *floats), 1.05, 1.5, 2048 * MIB),
        ("cpu", floats, 1.3, 2, 512 * MIB),
    ):
        for name in names:
            for ways in (2, 8, 64):
                for data in DATA:
                    work = default_sum(ways, name, data, device, input_bytes)
                    limit = of_float64 if name == "float64" else target
                    column = f"{ways}, {'real' if data == 'gradients' else 'heavy'}"
                    yield sum_row("default", work, limit, (name, column))
    for name in floats:
        work = default_sum(8, name, DATA[1], "cpu", 512 * MIB)
        limit = 2 if name == "float64" else 1.3
        yield sum_row("default avx2", work, limit, (name, "AVX2"), Kernels(target="avx2"))
    for name in floats:
        work = default_sum(8, name, DATA[1], "cpu", 256 * KIB)
        yield sum_row("default in cache", work, None, (name, "In cache"))


def allreduces() -> Iterator[Row]:
    for ranks in (2, 8):
        for name in ("bfloat16", "float32"):
            cells = {size: (f"{ranks} ranks, {name}", size_name(size)) for size in ALLREDUCE_BYTES}
            for size, cell in cells.items():
                ours = allreduce("shm", ranks, size * 4 // width(name), name)
                ours = replace(ours, job=ours.job.replace("normal", DATA[1]))
                wide = Versus(Side(WIDE, ours.contender, ours.job + " wide"), 1.15, Kind.COST)
                yield Row("default allreduce", ", ".join(cell), ours, (wide,), 15, cell)
            options = f"-np {ranks} --threads -d {name} -b 8 -e 64M -f 2 -w 20 -n 200"
            streams, wide_streams = GpuRanks(options), GpuRanks(options + " --accumulate wide")
            for size, cell in cells.items():
                wide = Versus(Side(WIDE, wide_streams, f"time {size}"), 1.15, Kind.COST)
                ours = Side(OURS, streams, f"time {size}")
                yield Row("gpu default allreduce", ", ".join(cell), ours, (wide,), 3, cell)


def rows() -> Iterator[Row]:
    yield from (*sums(), *allreduces())
