"""A model of an allreduce's time, fitted to the rows of the group `ranks`.

    time = steps * latency + messages * overhead + bytes / bandwidth

Messages and bytes are those that one rank sends.
"""

from dataclasses import dataclass
from itertools import combinations, product
from math import ceil, log2
from statistics import median
from typing import NamedTuple

import numpy

from .process_rows import MODEL_BYTES, MODEL_RANKS, MODEL_TRANSPORTS, scaling_out
from .results import Results
from .rows import KIB, MIB, OURS, size_name
from .tables import duration, markdown, number

PROJECTED_RANKS = (2, 8, 32, 128, 512, 1024)
PROJECTED_BYTES = (4 * KIB, MIB, 64 * MIB, 1024 * MIB)

# The network of the projection is assumed, not measured.
NETWORK_LATENCY = 25e-6
NETWORK_BANDWIDTH = 25e9 / 8


class Counts(NamedTuple):
    steps: float
    messages: float
    sent: float


def one_owner(ranks: int, size: int) -> Counts:
    """Our design, as collective/algorithms.cc chooses between `allpairs` and `rsag`."""
    peers = ranks - 1
    if size * peers <= 64 * KIB:
        return Counts(1, peers, peers * size)
    frame = min(256 * KIB, max(4 * KIB, 2 * MIB >> ceil(log2(peers))))  # As transport/port.cc.
    return Counts(2, 2 * peers * ceil(size / ranks / frame), 2 * peers * size / ranks)


def trees(ranks: int, size: int) -> list[Counts]:
    """Recursive doubling, and halving then doubling. Both round a partial sum at each step."""
    depth = ceil(log2(ranks))
    halving = 2 * size * (ranks - 1) / ranks
    return [
        Counts(depth, depth * ceil(size / (256 * KIB)), depth * size),
        Counts(2 * depth, max(2 * depth, halving / (256 * KIB)), halving),
    ]


class Costs(NamedTuple):
    """Seconds for each of the `Counts`."""

    step: float
    message: float
    byte: float

    def time(self, counts: Counts) -> float:
        return sum(cost * count for cost, count in zip(self, counts))


@dataclass(frozen=True)
class Fit:
    name: str
    transport: str
    measured: dict[tuple[int, int], float]  # Seconds, by ranks and bytes.
    costs: Costs

    def predict(self, ranks: int, size: int) -> float:
        return self.costs.time(one_owner(ranks, size))


def least_relative_squares(measured: dict[tuple[int, int], float]) -> Costs:
    """No cost may be negative, so it tries each subset of them."""
    terms = numpy.array([one_owner(*point) for point in measured])
    terms /= numpy.array([*measured.values()])[:, None]
    candidates = []
    for used in (list(subset) for n in (1, 2, 3) for subset in combinations(range(3), n)):
        costs = numpy.zeros(3)
        costs[used] = numpy.linalg.lstsq(terms[:, used], numpy.ones(len(terms)), rcond=None)[0]
        if min(costs) >= 0:
            candidates.append((sum((terms @ costs - 1) ** 2), Costs(*map(float, costs))))
    return min(candidates)[1]


def fits(machines: list[Results]) -> list[Fit]:
    """Steps and messages can be told apart only where several numbers of ranks were measured."""
    found = []
    for results, transport in product(machines, MODEL_TRANSPORTS):
        measured = {
            point: median(turns)
            for point in product(MODEL_RANKS, MODEL_BYTES)
            if (turns := results.turns(scaling_out(transport, *point).name, OURS))
        }
        if len({ranks for ranks, _ in measured}) > 1:
            name = f"{results.machine}, {transport}"
            found.append(Fit(name, transport, measured, least_relative_squares(measured)))
    return found


def fit_table(machines: list[Results]) -> str:
    table = [["Fitted to", "Points", "Latency", "Overhead", "Bandwidth", "Median error", "Worst"]]
    for fit in fits(machines):
        errors = {point: fit.predict(*point) / time - 1 for point, time in fit.measured.items()}
        ranks, size = max(errors, key=lambda point: abs(errors[point]))
        step, message, byte = fit.costs
        costs = duration(step), duration(message), f"{number(1e-9 / byte)} GB/s"
        typical = f"{median(abs(error) for error in errors.values()):.0%}"
        worst = f"{errors[ranks, size]:+.0%}, {ranks} ranks and {size_name(size)}"
        table.append([fit.name, str(len(errors)), *costs, typical, worst])
    return markdown(table)


def projection_table(machines: list[Results]) -> str:
    """Our time on the assumed network, with TCP's fitted overhead, and over the better tree's."""
    overhead = next(fit.costs.message for fit in fits(machines) if fit.transport == "tcp")
    costs = Costs(NETWORK_LATENCY, overhead, 1 / NETWORK_BANDWIDTH)
    table = [["Ranks (a model)", *map(size_name, PROJECTED_BYTES)]]
    for ranks in PROJECTED_RANKS:
        table.append([str(ranks)])
        for size in PROJECTED_BYTES:
            ours, tree = costs.time(one_owner(ranks, size)), min(
                map(costs.time, trees(ranks, size))
            )
            table[-1].append(f"{duration(ours)} ({ours / tree:.1f}x)")
    return markdown(table)
