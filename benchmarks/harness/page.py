"""Fills the generated blocks of docs/performance.md and results/README.md from the stored results.

A block lies between `<!-- generated: NAME -->` and `<!-- end -->`. NAME is `machines`, or a
pattern for the names of the rows to show, which `grid ` or `brief ` may precede. A brief table
shows each row's first peer, unless ` against ` and a pattern for the peers' names follow.
"""

import re

from . import tables
from .results import Results
from .rows import Row
from .workshop import BENCHMARKS, ROOT

RESULTS = BENCHMARKS / "results"
PAGES = (ROOT / "docs/performance.md", RESULTS / "README.md")
IMAGES = ROOT / "docs/images"
BLOCK = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(text: str, rows: list[Row], machines: list[Results]) -> str:
    def block(name: str) -> str:
        if name == "machines":
            return machine_table(rows, machines)
        form = name.partition(" ")[0]
        pattern, _, peers = re.sub("^(grid|brief) ", "", name).partition(" against ")
        shown = [row for row in rows if re.search(pattern, row.name)]
        if form == "brief":
            return tables.brief(shown, machines, peers)
        return (tables.grid if form == "grid" else tables.side_by_side)(shown, machines)

    return BLOCK.sub(lambda match: f"{match[1]}{block(match[2])}\n{match[3]}", text)


def machine_table(rows: list[Row], machines: list[Results]) -> str:
    table = [["Machine", "As it describes itself", "Result"]]
    for results in machines:
        versions = "; ".join(sorted(results.versions))
        table.append([results.machine, versions, tables.tally(tables.lines_of(rows, results))])
    return tables.markdown(table)
