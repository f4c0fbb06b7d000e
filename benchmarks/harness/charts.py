"""Draws the charts of docs/performance.md. A chart with no results is left out."""

from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .kernel_rows import ACCUMULATORS, SWEEP, SWEPT, WAYS, many_ways, sweep_point
from .results import Results
from .rows import OURS
from .tables import Line
from .work import Work

Point = tuple[float, float]

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
COLORS = (BLUE, "#009e73", "#cc79a7", "#e69f00", ORANGE)
STYLE = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e5e5e5",
    "lines.markersize": 3.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "narrowcast",  # The same results give the same file.
}


def draw_all(machines: list[Results], folder: Path) -> None:
    charts: dict[str, Callable[[list[Results]], Any]] = {
        "speed-by-size": speed_by_size,
        "sum-by-inputs": sum_by_inputs,
    }
    with matplotlib.rc_context(STYLE):
        for name, chart in charts.items():
            if figure := chart(machines):
                figure.savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})


def places(machines: list[Results], group: str) -> list[tuple[str, Results, str]]:
    """Returns a title, the results and the device wherever rows of the group were measured."""
    return [
        (f"{results.machine}: {unit}", results, device)
        for device, unit, prefix in (("cpu", "CPU", ""), ("cuda", "GPU", "gpu "))
        for results in machines
        if any(row.startswith(prefix + group) and results.turns(row, OURS) for row in results.rows)
    ]


def panels(rows: int, columns: int, **sharing: Any) -> tuple[Any, Any]:
    figure = Figure(figsize=(10, 0.7 + 2.5 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def plot(axes: Any, points: Iterable[Point], style: str, color: str, label: str = "") -> None:
    if columns := list(zip(*points)):
        axes.plot(*columns, style, color=color, label=label)


def finish(figure: Any, title: str) -> Any:
    """Adds the title, and one legend for all panels."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles))
        axes.minorticks_off()
        axes.yaxis.set_major_formatter("{x:g}")
    figure.suptitle(title)
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=6, frameon=False)
    return figure


def rates(results: Results, work: Work, label: str, on_all_threads: bool = False) -> list[Point]:
    """Gigabytes read and written in a second, by the count of elements."""
    moves = work.moves if label in (OURS, "PyTorch") else 8
    turns = (results.turns(sweep_point(work.of(n), on_all_threads).name, label) for n in SWEEP)
    return [(n, moves * n / median(times) / 1e9) for n, times in zip(SWEEP, turns) if times]


def speed_by_size(machines: list[Results]) -> Any:
    if not (where := places(machines, "sweep")):
        return None
    figure, grid = panels(len(where), len(SWEPT), sharex=True, sharey="row")
    for (place, results, device), row_of_axes in zip(where, grid):
        row_of_axes[0].set_ylabel(f"{place}\nGB/s read and written")
        for plain, axes in zip(SWEPT, row_of_axes):
            work = plain.on(device)
            copy = "device copy" if device == "cuda" else "memcpy"
            plot(axes, rates(results, work, copy), ":", GREY, "a copy of float32")
            for label, color in ((OURS, BLUE), ("PyTorch", ORANGE)):
                plot(axes, rates(results, work, label), "o-", color, label)
                if device == "cpu":
                    threaded = rates(results, work, label, on_all_threads=True)
                    plot(axes, threaded, "--", color, label + ", all threads")
            axes.set(xscale="log", yscale="log")
    powers = range(4, 29, 4)
    for work, top, bottom in zip(SWEPT, grid[0], grid[-1]):
        top.set_title(work.title)
        bottom.set_xticks([1 << power for power in powers], [f"2^{power}" for power in powers])
        bottom.set_xlabel("elements")
    return finish(figure, "Speed by size (higher is better)")


def sum_by_inputs(machines: list[Results]) -> Any:
    if not (where := places(machines, "ways")):
        return None
    figure, (row_of_axes,) = panels(1, len(where), sharey=True)
    for (place, results, device), axes in zip(where, row_of_axes):
        styles = ("o-", "x--", "s-", "o-", "x--")  # Some lines lie on one another.
        for accumulator, style, color in zip(ACCUMULATORS, styles, COLORS):
            rows = {ways: many_ways(ways, accumulator, device) for ways in WAYS}
            figures = {n: Line(row, row.versus[0], results).figures for n, row in rows.items()}
            points = [(ways, median(turns)) for ways, turns in figures.items() if turns]
            plot(axes, points, style, color, accumulator)
        axes.set(title=place, xscale="log", xlabel="inputs")
        axes.set_xticks(WAYS, map(str, WAYS))
    row_of_axes[0].set(ylabel="share of a copy's rate", ylim=(0, None))
    return finish(figure, "A sum of e4m3fn, by its accumulator (higher is better)")
