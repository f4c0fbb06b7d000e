"""Fills the generated blocks of docs/performance.md from the stored results.

A block lies between `<!-- generated: NAME -->` and `<!-- end -->`. NAME is `machines`,
or a pattern for the names of the rows to show, which `grid ` may precede.
"""

import re

from . import tables
from .results import Results
from .rows import Row
from .workshop import BENCHMARKS, ROOT

PAGE = ROOT / "docs/performance.md"
RESULTS = BENCHMARKS / "results"
BLOCK = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(text: str, rows: list[Row], machines: list[Results]) -> str:
    def block(name: str) -> str:
        if name == "machines":
            return machine_table(rows, machines)
        table = tables.grid if name.startswith("grid ") else tables.side_by_side
        pattern = name.removeprefix("grid ")
        return table([row for row in rows if re.search(pattern, row.name)], machines)

    return BLOCK.sub(lambda match: f"{match[1]}{block(match[2])}\n{match[3]}", text)


def machine_table(rows: list[Row], machines: list[Results]) -> str:
    table = [["Machine", "As it describes itself", "Result"]]
    for results in machines:
        versions = "; ".join(sorted(results.versions))
        table.append([results.machine, versions, tables.tally(tables.lines_of(rows, results))])
    return tables.markdown(table)
