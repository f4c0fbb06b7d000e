"""The rows that time several processes: allreduce, Spark and the CLI."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from .lineup import Convert, GpuRanks, LogisticRegression, Ranks, Spark
from .rows import KIB, MIB, OURS, Kind, Row, Side, Versus, size_name


def allreduce(transport: str, ranks: int, size: int, how: str = "float32") -> Side:
    data = "small" if "b15" in how else "normal"
    return Side(
        OURS, Ranks("narrowcast", transport, ranks), f"cpu {data} {size // 4} allreduce {how}"
    )


def allreduce_peer(ours: Side, library: str) -> Side:
    """The same count of float32."""
    assert isinstance(ours.contender, Ranks)
    job = " ".join([*ours.job.split()[:4], "float32"])
    label = {"mpi": "Open MPI", "gloo": "Gloo", "narrowcast": "no wire"}[library]
    return Side(label, replace(ours.contender, library=library), job)


def allreduces() -> Iterator[Row]:
    places = {"shm": "shared memory", "tcp": "TCP", "crowded": "4 ranks on 2 cores"}
    cases: list[tuple[str, int, str, dict[str, float | None]]] = [
        ("shm", 8, "", {"mpi": 0.67}),
        ("shm", 4 * KIB, "", {"mpi": 1}),
        ("shm", MIB, "", {"mpi": 1}),
        ("shm", 64 * MIB, "", {"mpi": 1.5}),
        ("shm", 64 * MIB, "e4m3b15", {"mpi": 5}),
        ("shm", 64 * MIB, "float32 bf16", {"narrowcast": None}),
        ("shm", 64 * MIB, "float32 int8/128", {"narrowcast": None}),
        ("crowded", 4 * KIB, "", {"mpi": 1}),
        ("crowded", MIB, "", {"mpi": 1}),
        ("tcp", MIB, "", {"mpi": 1, "gloo": 1}),
        ("tcp", 64 * MIB, "", {"mpi": 1, "gloo": 1}),
        ("tcp", 64 * MIB, "float32 bf16", {"narrowcast": None}),
        ("tcp", 64 * MIB, "float32 int8/128", {"narrowcast": None}),
    ]
    for transport, size, how, targets in cases:
        ours = allreduce(transport, 4 if transport == "crowded" else 2, size, how or "float32")
        what = "2^24 of e4m3b15" if how == "e4m3b15" else size_name(size)
        wire = f", wire {how.split()[1]}" if " " in how else ""
        versus = tuple(Versus(allreduce_peer(ours, peer), at) for peer, at in targets.items())
        yield Row("allreduce", f"{places[transport]}, {what}{wire}", ours, versus, turns=15)


def more_ranks() -> Iterator[Row]:
    for transport, ranks, size in product(("shm", "tcp"), (2, 8, 12, 16), (4 * KIB, 16 * MIB)):
        ours = allreduce(transport, ranks, size)
        target = 1 if transport == "tcp" and ranks >= 8 and size == 4 * KIB else None
        versus = (Versus(allreduce_peer(ours, "mpi"), target),)
        yield Row("ranks", f"{transport}, {ranks} ranks, {size_name(size)}", ours, versus, turns=15)


def gpu_allreduces() -> Iterator[Row]:
    streams = GpuRanks("-np 8 --threads -d e4m3b15 -b 4K -e 256M -f 16 -w 20 -n 100")
    for size, target in ((4 * KIB, 2), (MIB, None), (16 * MIB, None), (256 * MIB, 0.8)):
        if size <= MIB:
            versus = Versus(
                Side("one-element kernel", streams, f"launch {size}"), target, Kind.COST
            )
        else:
            versus = Versus(Side("device copy", streams, f"copy {size}"), target)
        ours = Side(OURS, streams, f"time {size}")
        yield Row("gpu allreduce", f"8 streams, e4m3b15, {size_name(size)}", ours, (versus,), 3)
    sizes = "-b 4K -e 64M -f 16384 -n 10"
    processes, nccl = GpuRanks("-np 2 " + sizes), GpuRanks(sizes + " --algorithm nccl", True)
    for size in (4 * KIB, 64 * MIB):
        ours, peer = Side(OURS, processes, f"time {size}"), Side("NCCL", nccl, f"time {size}")
        title = f"2 processes, float32, {size_name(size)}"
        yield Row("gpu allreduce", title, ours, (Versus(peer, 1),), turns=2)


def spark_fit() -> Iterator[Row]:
    ours, mllib = (Side(name, LogisticRegression(), name) for name in (OURS, "MLlib"))
    yield Row("spark fit", "logistic regression, 2^20 features", ours, (Versus(mllib, 3),), turns=2)


def spark_sums() -> Iterator[Row]:
    sizes = ((2, 10, 1), (200, 10, 1), (2, 20, 1), (2, 24, 3), (200, 20, 3))
    for partitions, power, target in sizes:
        ours, tree, empty = (
            Side(label, Spark("sums"), f"{way} {partitions} {1 << power}")
            for way, label in (("sum", OURS), ("tree", "treeAggregate"), ("empty", "an empty job"))
        )
        versus = (Versus(tree, target), Versus(empty, kind=Kind.COST))
        yield Row("spark sum", f"{partitions} partitions of 2^{power}", ours, versus, turns=4)


def spark_searches() -> Iterator[Row]:
    for way, title, target in (
        ("e4m3", "dot product, e4m3/row", 4),
        ("int8", "dot product, int8/row", 4),
        ("cosine", "cosine, e4m3/row", None),
        ("distance", "distance, e4m3/row", None),
    ):
        ours = Side(OURS, Spark("search"), f"{way} {way}")
        udf = Side("a UDF on floats", Spark("search"), f"udf {way}")
        scan = Side("a bare scan", Spark("search"), f"scan {way}")
        versus = (Versus(udf, target), Versus(scan, kind=Kind.COST))
        yield Row("spark search", title, ours, versus, turns=4)


def spark() -> Iterator[Row]:
    for power in (20, 24):

        def way(name: str, label: str = OURS) -> Side:
            return Side(label, Spark("iterations"), f"{name} {1 << power}")

        versus = (
            Versus(way("broadcast", "broadcast and treeAggregate"), 60),
            Versus(way("lean-broadcast", "the same, empty zero")),
            Versus(way("socket", "Java NIO"), 2),
            Versus(way("tensor", "allReduce(Tensor)")),
            Versus(way("copy", "System.arraycopy"), kind=Kind.COST),
        )
        yield Row("spark", f"allReduce(float[]), 2^{power}", way("array"), versus, turns=4)
    cancel, limit = Side(OURS, Spark("iterations"), "cancel"), Versus(None, 2, Kind.SECONDS)
    yield Row("spark", "from a cancellation to the next job's end", cancel, (limit,), turns=1)


def files() -> Iterator[Row]:
    both_ways = ("e4m3fn/128x128", "mxfp4", "nvfp4")
    one_way = ("e4m3fn", "e4m3fn/tensor", "e4m3fn/row", "mxfp8")
    cases = {f"to {to}": Convert("bfloat16", to) for to in (*both_ways, *one_way)}
    cases |= {f"from {source}": Convert(source, "bfloat16") for source in both_ways}
    for title, convert in cases.items():
        time = Versus(Side("cp", convert, "cp"), 1.5, Kind.COST)
        memory = Versus(None, 512 * MIB, Kind.BYTES)
        yield Row("files", f"convert {title}", Side(OURS, convert, "convert"), (time,), turns=5)
        yield Row("files", f"memory {title}", Side(OURS, convert, "memory"), (memory,), turns=5)


def rows() -> Iterator[Row]:
    yield from (*allreduces(), *gpu_allreduces(), *more_ranks(), *spark(), *files())
    yield from (*spark_fit(), *spark_sums(), *spark_searches())
