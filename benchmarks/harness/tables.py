"""Turns results into Markdown tables."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import product
from math import inf
from statistics import median

from .results import Results
from .rows import Kind, Row, Side, Versus, size_name


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def duration(seconds: float) -> str:
    for unit, name in ((1, "s"), (1e-3, "ms"), (1e-6, "us")):
        if seconds >= unit:
            return f"{number(seconds / unit)} {name}"
    return f"{number(seconds / 1e-9)} ns"


def show(kind: Kind, figure: float) -> str:
    if kind is Kind.RATE:
        return f"{number(figure / 1e9)} GB/s"
    if kind is Kind.COUNT:
        return f"{figure:.0f}"
    return {Kind.SECONDS: duration, Kind.BYTES: size_name}.get(kind, number)(figure)


def peer_name(versus: Versus) -> str:
    if versus.peer is None:
        return ""
    if versus.tunings:
        return versus.peer.label + "'s best"
    return {Kind.COST: "time over ", Kind.BYTES: "more than "}.get(
        versus.kind, ""
    ) + versus.peer.label


def target_name(versus: Versus) -> str:
    if versus.target is None:
        return ""
    is_ratio = versus.kind in (Kind.SPEED, Kind.COST, Kind.RATIO)
    text = f"{versus.target:g}" if is_ratio else show(versus.kind, versus.target)
    return text if versus.is_floor else "at most " + text


@dataclass(frozen=True)
class Line:
    """What one machine gave for one row against one peer."""

    row: Row
    versus: Versus
    results: Results

    @property
    def ours(self) -> list[float]:
        return self.results.turns(self.row.name, self.row.ours.label)

    @property
    def peer(self) -> Side | None:
        """Of several tunings, the one with the least median."""

        def typical(side: Side) -> float:
            return median(self.results.turns(self.row.name, side.label) or [inf])

        return min(self.versus.sides, key=typical) if self.versus.sides else None

    @property
    def theirs(self) -> list[float]:
        return self.results.turns(self.row.name, self.peer.label) if self.peer else []

    @property
    def winner(self) -> str:
        """Words to append that name the fastest tuning."""
        return f": {self.peer.label}" if self.versus.tunings and self.peer and self.theirs else ""

    @property
    def figures(self) -> list[float]:
        return self.versus.figures(self.ours, self.theirs)

    @property
    def absence(self) -> str:
        """Why there are no figures."""
        samples = self.results.rows.get(self.row.name, {})
        reason = samples.get((self.peer if self.ours and self.peer else self.row.ours).label)
        return reason if isinstance(reason, str) else ""

    @property
    def verdict(self) -> str:
        if not self.figures:
            return "missing"
        if self.versus.target is None:
            return ""
        return "met" if self.versus.is_met_by(median(self.figures)) else "MISSED"

    def time(self, turns: list[float]) -> str:
        is_time = self.versus.kind in (Kind.SPEED, Kind.COST)
        return duration(median(turns)) if turns and is_time else ""

    @property
    def figure(self) -> str:
        return show(self.versus.kind, median(self.figures)) if self.figures else ""

    @property
    def marked_figure(self) -> str:
        return f"**{self.figure}**" if self.verdict == "MISSED" else self.figure

    @property
    def spread(self) -> str:
        """The least and the most of the turns."""
        if len(self.figures) < 2:
            return "one turn" if self.figures else ""
        return " to ".join(show(self.versus.kind, end(self.figures)) for end in (min, max))


def lines_of(rows: list[Row], results: Results) -> list[Line]:
    return [Line(row, versus, results) for row in rows for versus in row.versus]


def markdown(table: list[list[str]], is_padded: bool = False) -> str:
    widths = [max(map(len, column)) if is_padded else 0 for column in zip(*table)]
    ruled = [table[0], ["-" * max(width, 3) for width in widths], *table[1:]]
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths)) + " |"
        for cells in ruled
    )


def tally(lines: list[Line]) -> str:
    verdicts = Counter(line.verdict for line in lines)
    return f"{verdicts['met']} targets met, {verdicts['MISSED']} missed"


def report(rows: list[Row], results: Results) -> str:
    """One table of a run. Rows that could not run at all are counted below it."""
    lines = lines_of([row for row in rows if row.name in results.rows], results)
    table = [["Work", "Time", "Peer", "Its time", "Ratio", "Spread", "Target", "Result"]]
    for line in lines:
        if line.ours:
            times = (
                line.time(line.ours),
                peer_name(line.versus) + line.winner,
                line.time(line.theirs),
            )
            result = f"missing ({line.absence})" if line.absence else line.verdict
            target = target_name(line.versus)
            table.append([line.row.name, *times, line.figure, line.spread, target, result])
    absent = Counter(line.absence for line in lines if not line.ours)
    notes = [f"{count} more are missing: {reason}" for reason, count in absent.items()]
    head = [results.machine, *sorted(results.versions - {""})]
    return "\n".join([*head, "", markdown(table, is_padded=True), "", tally(lines), *notes])


def side_by_side(rows: list[Row], machines: list[Results]) -> str:
    """The page's form of the table, with columns for each machine that has any of the rows."""
    present = [m for m in machines if any(line.figures for line in lines_of(rows, m))]
    table = [["Work", "Peer", "Target"]]
    for machine in present:
        table[0] += [machine.machine, "Time"]
    for row in rows:
        for versus in row.versus:
            is_first = versus is row.versus[0]
            cells = [f"`{row.title}`" if "[" in row.title else row.title] if is_first else [""]
            cells += [peer_name(versus), target_name(versus)]
            for line in (Line(row, versus, machine) for machine in present):
                figure = line.marked_figure
                cells.append(f"{figure} ({line.spread}){line.winner}" if figure else "missing")
                cells.append(line.time(line.ours) if is_first else "")
            table.append(cells)
    return markdown(table)


def brief(rows: list[Row], machines: list[Results], peers: str) -> str:
    """Medians alone, against the peers that match the pattern, or without one against the first."""
    pairs = [
        (row, versus)
        for row in rows
        for versus in (row.versus if peers else row.versus[:1])
        if re.search(peers, peer_name(versus))
    ]
    present = [m for m in machines if any(Line(*pair, m).figures for pair in pairs)]
    has_peers = any(peer_name(versus) for _, versus in pairs)
    table = [["Work", *["Against"] * has_peers, *(machine.machine for machine in present)]]
    for row, versus in pairs:
        figures = (Line(row, versus, machine).figure for machine in present)
        table.append([row.title, *[peer_name(versus)] * has_peers, *figures])
    return markdown(table)


def grid(rows: list[Row], machines: list[Results]) -> str:
    """A compact table: each row's median against its first peer, in the cell that the row names.

    The targets have a column, unless they differ within a line: then they are in the heading.
    """
    works, columns = (_targets_by(rows, axis) for axis in (0, 1))
    is_by_work = all(len(targets) <= 1 for targets in works.values())
    headings = (name if is_by_work else ", ".join([name, *columns[name]]) for name in columns)
    table = [["Machine", "Work", *["Target"] * is_by_work, *headings]]
    for machine, work in product(machines, works):
        lines = (Line(row, row.versus[0], machine) for row in rows if row.cell[0] == work)
        figures = {line.row.cell[1]: line.marked_figure for line in lines}
        if any(figures.values()):
            cells = (figures.get(column, "") for column in columns)
            table.append([machine.machine, work, *["".join(works[work])] * is_by_work, *cells])
    return markdown(table) if table[1:] else "These rows have no stored results."


def _targets_by(rows: list[Row], axis: int) -> dict[str, list[str]]:
    """Returns the distinct targets of each line (axis 0) or column (axis 1) of a grid."""
    targets: dict[str, set[str]] = {}
    for row in rows:
        targets.setdefault(row.cell[axis], set()).add(target_name(row.versus[0]))
    return {name: sorted(found - {""}) for name, found in targets.items()}
