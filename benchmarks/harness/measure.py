"""Gives the sides of each row their turns."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress

from .contenders import Contender, Server, Session
from .results import Samples
from .rows import Row, Side
from .workshop import Missing, Workshop

FAILED = "failed: "

# A server whose turns of one row add up to this takes no more than it must.
PATIENCE_SECONDS = 1.0


class Referee:
    """Starts each contender before its first row, and ends it after its last."""

    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._sessions: dict[Contender, Session] = {}
        self.versions: set[str] = set()
        workshop.callback(self._keep_only, [])

    def measure(self, rows: list[Row]) -> Iterator[tuple[Row, Samples]]:
        for index, row in enumerate(rows):
            self._keep_only(rows[index:])
            yield row, self._take_turns(row)

    def _keep_only(self, rows: list[Row]) -> None:
        """Ends the contenders that none of the rows has, and frees what the first does not use."""
        wanted = {side.contender for row in rows for side in row.sides}
        for contender, session in list(self._sessions.items()):
            if contender in wanted:
                session.keep_only({s.job for s in rows[0].sides if s.contender == contender})
            else:
                self._end(contender)

    def _end(self, contender: Contender) -> None:
        if contender in self._sessions:
            with suppress(BrokenPipeError):  # It has died already.
                self._sessions.pop(contender).close()

    def _session(self, contender: Contender) -> Session:
        if contender not in self._sessions:
            self._sessions[contender] = contender.start(self._workshop)
            self.versions.add(self._sessions[contender].versions)
        return self._sessions[contender]

    def _take_turns(self, row: Row) -> Samples:
        samples: Samples = {}
        turns = {side: self._turns_of(side) for side in row.sides}
        # The first round only warms up, so that no side's first turn follows another's set-up.
        for _ in range(1 + row.turns):
            for side in row.sides:
                so_far = samples.setdefault(side.label, [])
                if isinstance(so_far, str):
                    continue
                try:
                    so_far += [float(f"{figure:.4g}") for figure in next(turns[side], [])]
                except Missing as missing:
                    samples[side.label] = str(missing)
                except (OSError, subprocess.SubprocessError) as failure:
                    samples[side.label] = FAILED + str(failure)
                    self._end(side.contender)
                if isinstance(samples[row.ours.label], str):
                    return {row.ours.label: samples[row.ours.label]}
        return samples

    def _turns_of(self, side: Side) -> Iterator[list[float]]:
        session = self._session(side.contender)
        first = session.warm_up(side.job, side.quantity) or 0
        is_long = first > PATIENCE_SECONDS / 2  # Such a call needed no warming, so it counts.
        yield [first] if is_long else []
        taken, spent = int(is_long), first
        fewest = 3 if first < 3 * PATIENCE_SECONDS else 1
        while taken < fewest or spent < PATIENCE_SECONDS or not isinstance(session, Server):
            start = time.monotonic()
            figure = self._session(side.contender).turn(side.job, side.quantity)
            taken, spent = taken + 1, spent + time.monotonic() - start
            yield [figure]
