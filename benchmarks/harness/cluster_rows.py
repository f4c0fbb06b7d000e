"""The rows of allreduce between hosts, and among hundreds of ranks."""

from collections.abc import Iterator

from .cluster_lineup import MPI_TUNINGS, Cluster, ManyRanks, ThreadCluster
from .failures import LAST_EVENTS, Failures
from .lineup import Ranks
from .network import Layout
from .rows import KIB, MIB, OURS, Kind, Row, Side, Versus, size_name

COUNT = 1 << 22
GIGABIT = "1gbit"


def job(how: str = "float32", count: int = COUNT) -> str:
    data = "fp8-gradients" if how == "e4m3fn" else "gradients"
    return f"cpu {data} {count} allreduce {how}"


def mpi_label(tuning: str) -> str:
    return f"Open MPI, {tuning}" if tuning else "Open MPI"


def bytes_sent(layout: Layout) -> Iterator[Row]:
    def row(column: str, side: Side, target: float | None = None) -> Row:
        versus = (Versus(None, target, Kind.RATIO),)
        return Row("sent", f"{layout}, {column}", side, versus, 1, (str(layout), column))

    for name, target in (("float32", 1.25), ("bfloat16", 1.25), ("e4m3fn", 1.6)):
        yield row(name, Side(OURS, ThreadCluster(layout), job(name), "sent"), target)
    yield row("Gloo", Side("Gloo", Cluster("gloo", layout), job(), "sent"))
    for tuning in ("", "han"):
        label = mpi_label(tuning)
        yield row(label, Side(label, Cluster("mpi", layout, tuning=tuning), job(), "sent"))


def slow_link() -> Iterator[Row]:
    layout = Layout(2, 4)
    gloo = Side("Gloo", Cluster("gloo", layout, GIGABIT), job())
    mpi = {
        tuning: Side(mpi_label(tuning), Cluster("mpi", layout, GIGABIT, tuning), job())
        for tuning in MPI_TUNINGS
    }
    for wire, over_gloo, over_best in (("", 1.4, 0.85), ("int8/128", None, 3.3)):
        ours = Side(OURS, Cluster("narrowcast", layout, GIGABIT), job(f"float32 {wire}".strip()))
        best = Versus(mpi[""], over_best, tunings=tuple(mpi.values()))
        versus = (Versus(gloo, over_gloo), Versus(mpi[""]), Versus(mpi["han"]), best)
        yield Row("1 Gbit/s", f"{layout}, 16 MiB" + (wire and f", wire {wire}"), ours, versus)

    pair, count = Layout(2, 1), 16 * MIB
    ours = Side(OURS, Cluster("narrowcast", pair, GIGABIT), job("float32 int8/128", count))
    peer = Side("Open MPI", Cluster("mpi", pair, GIGABIT), job(count=count))
    yield Row("1 Gbit/s", f"{pair}, 64 MiB, wire int8/128", ours, (Versus(peer, 3.5),))


def encryption() -> Iterator[Row]:
    pair, size = Layout(2, 1), 64 * MIB
    one_way = f"cpu gradients {size // 4} broadcast float32"

    def side(label: str, layout: Layout, work: str, encrypt: str, rate: str | None = None) -> Side:
        return Side(label, Cluster("narrowcast", layout, rate, encrypt=encrypt), work)

    plain = Versus(Side("plain TCP", Ranks("narrowcast", "tcp", 2), one_way))
    for name, encrypt, target in (("TLS", "on", 1.5e9), ("checksums", "off", None)):
        rate = Versus(None, target, Kind.RATE, size)
        loopback = Side(OURS, Ranks("narrowcast", "tcp", 2, encrypt), one_way)
        yield Row("encryption", f"one link on loopback, {name}", loopback, (rate, plain), 15)
        between = side(OURS, pair, one_way, encrypt)
        yield Row("encryption", f"one link between hosts, {name}", between, (rate,), 15)
    for title, layout, work, limit, target in (
        ("16 MiB at 1 Gbit/s", Layout(2, 4), job(), GIGABIT, 0.98),
        ("16 MiB", pair, job(), None, None),
        ("4 KiB", pair, job(count=KIB), None, None),
    ):
        versus = (Versus(side("checksums", layout, work, "off", limit), target),)
        ours = side(OURS, layout, work, "auto", limit)
        yield Row("encryption", f"allreduce, {layout}, {title}", ours, versus)


def failures() -> Iterator[Row]:
    def row(title: str, layout: Layout, event: str, moment: str, promise: float) -> Row:
        last = event if event in LAST_EVENTS else "kill"
        ours = Side(OURS, Failures(layout, last), f"{event} {moment}")
        limit = (Versus(None, promise, Kind.SECONDS),)
        return Row("failure", f"{title}, {layout}", ours, limit, 2 if promise > 1 else 3)

    for layout in (Layout(1, 16), Layout(4, 4)):
        yield row("an abort", layout, "abort", "failed", 0.2)
        yield row("an interrupt", layout, "interrupt", "failed", 0.2)
        yield row("a disagreement", layout, "disagree", "failed", 1)
        yield row("a kill", layout, "kill", "failed", 1)
        yield row("from a kill to the next sum", layout, "kill", "summed", 1)
    layout = Layout(4, 4)
    yield row("a close", layout, "close", "failed", 1)
    yield row("a vanished host", layout, "vanish", "failed", 15)
    yield row("from a vanished host to the next sum", layout, "vanish", "summed", 17)
    yield row("a cut in one direction", layout, "mute", "failed", 15)


def many_ranks() -> Iterator[Row]:
    def row(title: str, side: Side, kind: Kind, target: float | None = None, turns: int = 1) -> Row:
        return Row("many ranks", title, side, (Versus(None, target, kind),), turns)

    # A process shows only the mean of its ranks, so the ends of the order have their own.
    middle = (range(first, first + 33) for first in range(1, 199, 33))
    over_tcp = ManyRanks((range(1), *middle, range(199, 200)), "tcp")
    descriptors = Side(OURS, over_tcp, job(count=MIB // 4), "descriptors")
    yield row("200 over TCP, a rank's descriptors", descriptors, Kind.COUNT, 48)

    groups = tuple(range(first, first + 128) for first in range(0, 1024, 128))
    thousand, name = ManyRanks(groups, ranks_per_id=8, gibibytes=16), "1,024 as 128 hosts of 8"
    small, large = (job(count=size // 4) for size in (4 * KIB, 2 * MIB))
    yield row(f"{name}, joining", Side(OURS, thousand, small, "joining"), Kind.SECONDS)
    for size, work in ((4 * KIB, small), (2 * MIB, large)):
        title = f"{name}, a sum of {size_name(size)}"
        yield row(title, Side(OURS, thousand, work), Kind.SECONDS, turns=3)
    resident = Side(OURS, thousand, large, "resident")
    yield row(f"{name}, a rank's resident memory", resident, Kind.BYTES, 16 * MIB)


def rows() -> Iterator[Row]:
    for hosts in (2, 4, 8):
        for layout in (*(Layout(hosts, each) for each in (1, 2, 4, 8)), Layout(hosts, 8, True)):
            yield from bytes_sent(layout)
    yield from (*slow_link(), *encryption(), *failures(), *many_ranks())
