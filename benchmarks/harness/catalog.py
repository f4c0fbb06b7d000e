"""Every row, with its peers and its targets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from .lineup import Convert, GpuRanks, Kernels, Library, Load, Ranks, Spark
from .rows import OURS, Kind, Row, Side, Versus
from .workshop import CORES

KIB, MIB = 1 << 10, 1 << 20
IN_CACHE, ON_CPU, ON_GPU = 1 << 15, 1 << 26, 1 << 28
SWEEP = [1 << power for power in (4, 8, 12, 15, 18, 20, 22, 24, 26, 28)]
WAYS = (2, 4, 8, 16, 32, 64)
ACCUMULATORS = ("wide", "exact", "float64", "float16", "auto")
MODEL_RANKS = (2, 4, 8, 16)
MODEL_BYTES = (8, 4 * KIB, 64 * KIB, MIB, 16 * MIB)
FP8 = "e4m3fn e5m2 e4m3b15 e4m3b15fn e4m3fnuz e5m2fnuz e4m3b11fnuz e4m3ieee e3m4".split()


def width(type_name: str) -> int:
    return {"float32": 4, "float16": 2, "bfloat16": 2}.get(type_name, 1)


def size_name(size: int) -> str:
    unit, name = next(pair for pair in ((MIB, "MiB"), (KIB, "KiB"), (1, "B")) if size >= pair[0])
    return f"{size // unit} {name}"


@dataclass(frozen=True)
class Work:
    """A job for one process, from which its row and its peers are made."""

    title: str
    words: str
    moves: float  # The bytes that it must read and write for each element.
    count: int = ON_CPU
    device: str = "cpu"
    data: str = "normal"
    threads: int = 1

    def of(self, count: int) -> "Work":
        return replace(self, count=count)

    def on(self, device: str) -> "Work":
        return replace(self, device=device, count=ON_GPU if device == "cuda" else ON_CPU)

    def job(self, prefix: str = "") -> str:
        data = "small" if self.data == "normal" and "b15" in self.words else self.data
        return f"{self.device} {data} {self.count} {prefix}{self.words}"

    def side(self, label: str = OURS, jvm: Kernels = Kernels(), quantity: str = "seconds") -> Side:
        contender = replace(jvm, device=self.device, threads=self.threads)
        return Side(label, contender, self.job(), quantity)

    def row(self, group: str, *versus: Versus, ours: Side | None = None) -> Row:
        title = f"{self.title}, 2^{self.count.bit_length() - 1}"
        prefix = "gpu " if self.device == "cuda" else ""
        return Row(prefix + group, title, ours or self.side(), versus)

    def copy(self, target: float | None = None, count: int | None = None) -> Versus:
        """A copy of float32, by default as many, compared by bytes read and written per second."""
        copy = replace(self, words="copy", data="normal", count=count or self.count)
        label = "device copy" if self.device == "cuda" else "memcpy"
        return Versus(copy.side(label), target, weight=self.moves * self.count / (8 * copy.count))

    def torch(self, target: float | None = None, label: str = "PyTorch", how: str = "") -> Versus:
        library = Library("torch", self.device, self.threads)
        return Versus(Side(label, library, self.job(how)), target)

    def library(self, name: str, label: str, target: float | None = None) -> Versus:
        return Versus(Side(label, Library(name, self.device), self.job()), target)

    def java(self, label: str, target: float | None = None, java25: bool = False) -> Versus:
        return Versus(Side(label, Kernels(java25=java25), self.job("java ")), target)


def cast(source: str, target: str) -> Work:
    return Work(f"{source} to {target}", f"cast {source} {target}", width(source) + width(target))


def sum_of(ways: int, type_name: str, accumulator: str = "wide") -> Work:
    title = f"{ways}-way {type_name} sum, {accumulator}"
    return Work(title, f"sum {ways} {type_name} {accumulator}", (ways + 1) * width(type_name))


def scaling(verb: str, scheme: str) -> Work:
    return Work(f"{verb} {scheme}", f"{verb} {scheme}", 4.5 if scheme == "mxfp4" else 5)


NARROW, WIDEN, SUM = cast("float32", "e4m3fn"), cast("e4m3fn", "float32"), sum_of(8, "e4m3fn")
SWEPT = (NARROW, WIDEN, SUM)


def casts(device: str) -> Iterator[Row]:
    for name in (*FP8, "float16", "bfloat16"):
        for work in (cast("float32", name), cast(name, "float32")):
            yield work.on(device).row("cast", work.on(device).copy(0.9))
    for work in (cast("bfloat16", "e4m3fn"), cast("e4m3fn", "bfloat16")):
        yield work.on(device).row("cast", work.on(device).copy())


def cpu_peers() -> Iterator[Row]:
    for count, over_torch, over_table in ((IN_CACHE, 4, 7), (ON_CPU, 2.5, 2)):
        for name in ("e4m3fn", "e5m2"):
            work = cast("float32", name).of(count)
            yield work.row("peers", work.torch(over_torch), work.library("ml_dtypes", "ml_dtypes"))
        work = WIDEN.of(count)
        table = work.java("Java table", over_table)
        yield work.row("peers", table, work.torch(), work.library("ml_dtypes", "ml_dtypes"))
        work = cast("float32", "float16").of(count)
        yield work.row("peers", work.torch(1), work.java("Float.floatToFloat16", java25=True))
        work = cast("float16", "float32").of(count)
        yield work.row("peers", work.torch(), work.java("Float.float16ToFloat", java25=True))
        work = cast("float32", "bfloat16").of(count)
        yield work.row("peers", work.torch(1))
    yield SUM.row("peers", SUM.torch(50))
    work = sum_of(8, "e4m3b15")
    yield work.row("peers", work.java("Java tables", 7))


def gpu_peers() -> Iterator[Row]:
    for plain, target in ((NARROW, None), (WIDEN, 2), (cast("e4m3fn", "bfloat16"), 3.5)):
        work = plain.on("cuda")
        yield work.row("peers", work.torch(target), work.torch(None, "torch.compile", "compiled "))
    work = SUM.on("cuda")
    stack = work.torch(8, "torch.compile of a stack", "compiled stack ")
    chain = work.torch(8, "torch.compile of a chain", "compiled chain ")
    yield work.row("peers", work.torch(), stack, chain)


def sums(device: str) -> Iterator[Row]:
    targets = {
        "cpu": {"e4m3b15": 0.8, "e4m3b15fn": 0.7, "e5m2": 0.7},
        "cuda": {"e4m3b15": 0.9, "e4m3b15fn": 1.0},
    }[device]
    for name in ("e4m3b15", "e4m3b15fn", "e5m2", "bfloat16", "float32"):
        work = sum_of(8, name).on(device)
        yield work.row("sum", work.copy(targets.get(name)))
    for name, most in (("e4m3fn", 1.3), ("float32", 4)):
        wide = sum_of(8, name).on(device).side("the wide sum")
        yield sum_of(8, name, "exact").on(device).row("sum", Versus(wide, most, Kind.COST))


def many_ways(ways: int, accumulator: str, device: str) -> Work:
    """The inputs come to the same size for any number of them."""
    work = sum_of(ways, "e4m3fn", accumulator).on(device)
    return work.of(work.count * 8 // ways)


def ways(device: str) -> Iterator[Row]:
    for accumulator in ACCUMULATORS:
        for count in WAYS:
            work = many_ways(count, accumulator, device)
            target = 0.7 if accumulator == "wide" and device == "cpu" else None
            yield replace(work.row("ways", work.copy(target, work.on(device).count)), turns=5)


def scaled(device: str) -> Iterator[Row]:
    for scheme in ("e4m3fn/128", "int8/128", "e4m3fn/128x128", "e4m3fn/row", "mxfp8", "mxfp4"):
        target = (0.8 if device == "cuda" else 0.7) if scheme.endswith("/128") else None
        for verb in ("quantize", "dequantize"):
            work = scaling(verb, scheme).on(device)
            yield work.row("scale", work.copy(target))


def along(device: str) -> Iterator[Row]:
    on_gpu = device == "cuda"

    def work(title: str, words: str, moves: float = 0) -> Work:
        return Work(title, words, moves).on(device)

    total = work("sum", "total bfloat16 wide", 2)
    yield total.row(
        "along", total.torch(None if on_gpu else 1), total.copy(0.9 if on_gpu else None)
    )
    scan = work("inclusive sum scan", "scan bfloat16")
    yield scan.row("along", scan.torch(2))
    sort = work("sort", "sort bfloat16")
    bins = work("histogram, 256 bins", "histogram bfloat16")
    wide_bins = work("histogram of float32", "histogram float32")
    if on_gpu:
        yield sort.row("along", sort.library("cub", "CUB", 3))
        yield bins.row("along", wide_bins.torch(3, "PyTorch, of float32"))
    else:
        short_sort = sort.java("Arrays.sort(short[])", 1)
        yield sort.row("along", short_sort, sort.library("ml_dtypes", "ml_dtypes", 30))
        yield bins.row("along", bins.torch(15))
    exact, narrow = work("exact sum", "total bfloat16 exact"), work(
        "sum of e4m3fn", "total e4m3fn wide", 1
    )
    yield exact.row("along", exact.torch(None, "PyTorch's plain sum"))
    yield narrow.row("along", narrow.copy())
    for other in (
        wide_bins,
        work("sums of rows of 16", "row-sums bfloat16 16"),
        work("sums of rows of 4096", "row-sums bfloat16 4096"),
        work("top 100", "top bfloat16 100"),
        *(work(name, name + " bfloat16") for name in ("argmax", "dot", "norm", "axpy")),
        work("argsort", "argsort bfloat16").of(total.count // 16),
        work("sort of float32", "sort float32").of(total.count // 16),
    ):
        yield other.row("along", other.torch())


def calls() -> Iterator[Row]:
    """What Java adds: a call's fixed cost, garbage, arrays on the heap, and loading."""
    for work in (NARROW.of(16), SUM.of(16)):
        jvm = Kernels(reserved_for=work.words)
        empty = Side("empty JNI call", Kernels(reserved_for="nothing"), "cpu normal 1 empty-call")
        cost = Versus(empty, 5 if work.words == NARROW.words else None, Kind.COST)
        yield work.row("call", cost, ours=work.side(jvm=jvm))
        garbage = work.side(jvm=jvm, quantity="garbage")
        work = replace(work, title="garbage of " + work.title)
        yield work.row("call", Versus(None, 0, Kind.BYTES), ours=garbage)
    for count, target in ((IN_CACHE, None), (ON_CPU, 0.9)):
        for work, title in (
            (NARROW, "float[] to e4m3fn byte[]"),
            (WIDEN, "e4m3fn byte[] to float[]"),
        ):
            heap = replace(work, title=title, words="heap-" + work.words, count=count)
            yield heap.row("call", Versus(work.of(count).side("off the heap"), target))
    load = Side(OURS, Load(), "load")
    yield Row("call", "loading, warm cache", load, (Versus(None, 0.3, Kind.SECONDS),), turns=5)


def tenfold() -> Iterator[Row]:
    sort = Work("sort bfloat16", "sort bfloat16", 0)
    for work in (NARROW, SUM, scaling("quantize", "e4m3fn/128"), sort):
        small, large = work.of(ON_CPU), work.of(10 * ON_CPU)
        title, peer = f"{work.title}, 10 x 2^26", "2^26 elements"
        # The resident memory of a JVM moves by a few pages by itself.
        scratch = Versus(small.side(peer, quantity="scratch"), MIB, Kind.BYTES)
        yield Row("tenfold", "scratch of " + title, large.side(quantity="scratch"), (scratch,), 1)
        yield Row("tenfold", title, large.side(), (Versus(small.side(peer), 11, Kind.COST),))


def avx2() -> Iterator[Row]:
    bfloat16 = cast("float32", "bfloat16")
    for plain in (*SWEPT, bfloat16, scaling("quantize", "e4m3fn/128")):
        for work in (plain.of(IN_CACHE), plain):
            wider = Versus(work.side("AVX-512", Kernels(target="avx512")), 0.6)
            yield work.row("avx2", wider, ours=work.side(jvm=Kernels(target="avx2")))


def gradients() -> Iterator[Row]:
    for plain in (*SWEPT, sum_of(8, "e4m3b15"), scaling("quantize", "e4m3fn/128")):
        work = replace(plain, data="gradients")
        normal = Versus(plain.side("normal data"))
        yield work.row("gradients", normal, *([work.torch()] if plain in SWEPT else []))


def sweep(group: str, device: str, threads: int) -> Iterator[Row]:
    for count in SWEEP:
        for plain in SWEPT:
            work = replace(plain, count=count, device=device, threads=threads)
            is_too_slow = plain is SUM and device == "cpu" and count > 1 << 24
            peers = ([work.copy()] if threads == 1 else []) + (
                [] if is_too_slow else [work.torch()]
            )
            yield replace(work.row(group, *peers or [Versus(None, kind=Kind.SECONDS)]), turns=5)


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
    places = {"shm": "shared memory", "tcp": "TCP", "link": "1 Gbit/s"}
    places["crowded"] = "4 ranks on 2 cores"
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
        ("link", 64 * MIB, "float32 int8/128", {"mpi": 3.5}),
    ]
    for transport, size, how, targets in cases:
        ours = allreduce(transport, 4 if transport == "crowded" else 2, size, how or "float32")
        what = "2^24 of e4m3b15" if how == "e4m3b15" else size_name(size)
        wire = f", wire {how.split()[1]}" if " " in how else ""
        versus = tuple(Versus(allreduce_peer(ours, peer), at) for peer, at in targets.items())
        yield Row("allreduce", f"{places[transport]}, {what}{wire}", ours, versus, turns=15)


def scaling_out(transport: str, ranks: int, size: int) -> Row:
    """A point that the cost model is fitted to."""
    ours, title = (
        allreduce(transport, ranks, size),
        f"{transport}, {ranks} ranks, {size_name(size)}",
    )
    return Row("ranks", title, ours, (Versus(allreduce_peer(ours, "mpi")),), turns=5)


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


def spark() -> Iterator[Row]:
    for power in (20, 24):

        def way(name: str, label: str = OURS) -> Side:
            return Side(label, Spark(), f"{name} {1 << power}")

        versus = (
            Versus(way("broadcast", "broadcast and treeAggregate"), 60),
            Versus(way("lean-broadcast", "the same, empty zero")),
            Versus(way("socket", "Java NIO"), 2),
            Versus(way("tensor", "allReduce(Tensor)")),
            Versus(way("copy", "System.arraycopy"), kind=Kind.COST),
        )
        yield Row("spark", f"allReduce(float[]), 2^{power}", way("array"), versus, turns=4)
        tree = Versus(way("lean-tree", "treeAggregate, empty zero"))
        least = Versus(way("empty-job", "sumFloats of one float"), kind=Kind.COST)
        yield Row("spark", f"sumFloats, 2^{power}", way("sum-floats"), (tree, least), turns=4)
    cancel, limit = Side(OURS, Spark(), "cancel"), Versus(None, 2, Kind.SECONDS)
    yield Row("spark", "from a cancellation to the next job's end", cancel, (limit,), turns=1)


def files() -> Iterator[Row]:
    for to in ("e4m3fn/128x128", "e4m3fn", "e4m3fn/tensor", "mxfp4"):
        has_target = to == "e4m3fn/128x128"
        convert, turns = Convert(to), 5 if has_target else 2
        time = Versus(Side("cp", convert, "cp"), 1.5 if has_target else None, Kind.COST)
        memory = Versus(None, 512 * MIB if has_target else None, Kind.BYTES)
        yield Row("files", f"convert to {to}", Side(OURS, convert, "convert"), (time,), turns)
        yield Row("files", f"memory for {to}", Side(OURS, convert, "memory"), (memory,), turns)


def all_rows() -> list[Row]:
    rows: list[Row] = []
    for device, peers in (("cpu", cpu_peers), ("cuda", gpu_peers)):
        rows += [*casts(device), *peers(), *sums(device), *ways(device), *scaled(device)]
        rows += [*along(device), *sweep("sweep", device, 1)]
    rows += [*sweep("threads", "cpu", len(CORES)), *gradients(), *calls(), *tenfold(), *avx2()]
    rows += [*allreduces(), *gpu_allreduces()]
    rows += [
        scaling_out(transport, ranks, size)
        for transport in ("shm", "tcp")
        for ranks in MODEL_RANKS
        for size in MODEL_BYTES
    ]
    return [*rows, *spark(), *files()]
