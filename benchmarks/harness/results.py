"""A machine's raw results, as a JSON file with a line for each row."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

# For each side's label: a number for each turn, or why there are none.
Samples = dict[str, list[float] | str]


@dataclass
class Results:
    machine: str
    versions: set[str] = field(default_factory=set)
    rows: dict[str, Samples] = field(default_factory=dict)

    @staticmethod
    def read(file: Path) -> "Results":
        stored = json.loads(file.read_text())
        return Results(stored["machine"], set(stored["versions"]), stored["rows"])

    def turns(self, row: str, label: str) -> list[float]:
        samples = self.rows.get(row, {}).get(label, [])
        return [] if isinstance(samples, str) else samples

    def merge_into(self, folder: Path) -> Path:
        """Replaces these rows in the folder's file for this machine, and keeps its others."""
        file = folder / (re.sub(r"\W+", "-", self.machine.lower()).strip("-") + ".json")
        old = Results.read(file) if file.exists() else Results(self.machine)
        versions = json.dumps(sorted((old.versions | self.versions) - {""}))
        rows = ",\n".join(
            f"{json.dumps(name)}: {json.dumps(samples)}"
            for name, samples in sorted((old.rows | self.rows).items())
        )
        head = f'"machine": {json.dumps(self.machine)},\n"versions": {versions}'
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(f'{{{head},\n"rows": {{\n{rows}\n}}}}\n')
        return file


def read_folder(folder: Path) -> list[Results]:
    return [Results.read(file) for file in sorted(folder.glob("*.json"))]
