"""Times Narrowcast in turns with its peers, and prints one table of ratios.

A ratio is how many times as fast we are; against a copy, in bytes read and written per second.
The raw results and the charts go to --out. docs/performance.md has the method.
"""

import argparse
import platform
import re
import signal
import sys
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from . import cluster_rows, default_rows, kernel_rows, process_rows, tables
from .measure import FAILED, Referee
from .results import Results, read_folder
from .rows import Row
from .workshop import BENCHMARKS, CORES, Workshop, cpu_field


def all_rows() -> list[Row]:
    return [*kernel_rows.rows(), *default_rows.rows(), *process_rows.rows(), *cluster_rows.rows()]


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text} is no regular expression: {error}") from error


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks/run", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", type=pattern, help="patterns that pick rows, such as '^cast.*e5m2'")
    add("--list", action="store_true", help="print the rows' names, and measure nothing")
    add("--quick", action="store_true", help="only lines with a target, and 3 turns of each")
    add("--machine", help="this machine's name in the results; by default its processor's")
    add("--out", type=Path, default=BENCHMARKS / "target/results", help="the folder for results")
    add(
        "--publish",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="measure nothing; merge these results into benchmarks/results, and rewrite the docs",
    )
    homes = sorted(str(home) for home in Path("/usr/lib/jvm").glob("*-25-*"))
    add("--java25", metavar="HOME", default=next(iter(homes), None), help="JDK 25's folder")
    return parser.parse_args()


def quick(rows: list[Row]) -> list[Row]:
    trimmed = (
        replace(row, versus=tuple(v for v in row.versus if v.target is not None)) for row in rows
    )
    return [replace(row, turns=min(row.turns, 3)) for row in trimmed if row.versus]


def measure(rows: list[Row], arguments: argparse.Namespace) -> Results:
    """Saves after each row, so that a run that is cut short loses little."""
    processor = cpu_field("model name") or platform.machine()
    results = Results(arguments.machine or processor)
    start = time.monotonic()
    with Workshop(arguments.java25) as workshop:
        referee = Referee(workshop)
        results.versions = referee.versions
        results.versions.add(f"{processor}, {len(CORES)} cores")
        try:
            for index, (row, samples) in enumerate(referee.measure(rows), 1):
                results.rows[row.name] = samples
                results.merge_into(arguments.out)
                progress = f"{time.monotonic() - start:4.0f} s  {index}/{len(rows)}"
                print(progress, row.name, file=sys.stderr)
        except KeyboardInterrupt:
            print("Stopped.", file=sys.stderr)
    return results


def draw(results: Path, images: Path) -> None:
    if find_spec("matplotlib") is None:
        print("The charts are missing: needs matplotlib in Python (NARROWCAST_PYTHON)")
        return
    from . import charts

    charts.draw_all(read_folder(results), images)


def publish(rows: list[Row], files: list[Path]) -> None:
    from . import page

    for file in files:
        Results.read(file).merge_into(page.RESULTS)
    for path in page.PAGES:
        path.write_text(page.filled(path.read_text(), rows, read_folder(page.RESULTS)))
    draw(page.RESULTS, page.IMAGES)


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments = parse_arguments()
    rows = all_rows()
    if arguments.publish is not None:
        publish(rows, arguments.publish)
        return 0
    if arguments.quick:
        rows = quick(rows)
    if arguments.rows:
        rows = [row for row in rows if any(wanted.search(row.name) for wanted in arguments.rows)]
    if not rows:
        print("No row matches; --list prints their names.", file=sys.stderr)
        return 2
    if arguments.list:
        print(*(row.name for row in rows), sep="\n")
        return 0
    results = measure(rows, arguments)
    print(tables.report(rows, results))
    print("The raw results are in", results.merge_into(arguments.out))
    draw(arguments.out, arguments.out)
    outcomes = [outcome for samples in results.rows.values() for outcome in samples.values()]
    has_failed = any(isinstance(text, str) and text.startswith(FAILED) for text in outcomes)
    return 1 if has_failed or len(results.rows) < len(rows) else 0


if __name__ == "__main__":
    sys.exit(main())
