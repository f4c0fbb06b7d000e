"""Makes a job of `FailingRank` processes fail, and times how soon its ranks know and carry on."""

import subprocess
import time
from collections import defaultdict, deque
from contextlib import ExitStack
from dataclasses import dataclass
from threading import Timer

from .contenders import ANSWER_SECONDS, Contender, Session
from .lineup import PACKAGE
from .network import Layout, Network
from .workshop import Workshop, java

# Every rank outlives the others, so one job serves them all before its last event.
HARMLESS_EVENTS = ("abort", "interrupt", "disagree")
LAST_EVENTS = ("kill", "close", "vanish", "mute")


@dataclass(frozen=True)
class Failures(Contender):
    """A job is `EVENT MOMENT`: the seconds until the last rank has `failed`, or has `summed` again.

    An event befalls rank 0, which held the rendezvous and would lead the shrink, or its host.
    """

    layout: Layout
    last_event: str

    def start(self, workshop: Workshop) -> Session:
        return _Jobs(self, workshop.network(self.layout.hosts))


class _Jobs(Session):
    """Runs another job whenever a figure's turns are used up."""

    def __init__(self, failures: Failures, network: Network) -> None:
        super().__init__()
        self._failures = failures
        self._network = network
        self._figures: dict[str, deque[float]] = defaultdict(deque)

    def turn(self, job: str, quantity: str) -> float:
        if not self._figures[job]:
            with ExitStack() as stack:
                self._run_job(stack)
        return self._figures[job].popleft()

    def _run_job(self, stack: ExitStack) -> None:
        layout, last_event = self._failures.layout, self._failures.last_event
        ranks = [self._start(rank, stack) for rank in range(layout.size)]
        _latest(ranks, "summed")
        for event in (*HARMLESS_EVENTS, last_event):
            time.sleep(0.2)
            survivors = ranks if event in HARMLESS_EVENTS else ranks[1:]
            if event in ("vanish", "mute"):
                stack.enter_context(self._network.cut(self._network.addresses[0], event == "mute"))
                survivors = ranks[layout.ranks_each :]
            start = time.time()
            if event == "kill":
                ranks[0].kill()
            elif event in (*HARMLESS_EVENTS, "close"):
                print(event, file=ranks[0].stdin, flush=True)
                start = _latest(ranks[:1], "began")
            for moment in ("failed", "summed"):
                self._figures[f"{event} {moment}"].append(_latest(survivors, moment) - start)

    def _start(self, rank: int, stack: ExitStack) -> "subprocess.Popen[str]":
        layout, addresses = self._failures.layout, self._network.addresses
        variables = (
            f"NARROWCAST_RANK={rank} NARROWCAST_SIZE={layout.size} NARROWCAST_TOKEN=bench"
            f" NARROWCAST_RENDEZVOUS={addresses[0]}:29501"
        )
        jvm = [java(), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", PACKAGE + "FailingRank"]
        host = self._network.enter(addresses[rank // layout.ranks_each])
        command = [*host, "env", *variables.split(), *jvm]
        process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(process.kill)
        deadline = Timer(ANSWER_SECONDS, process.kill)
        deadline.start()
        stack.callback(deadline.cancel)
        return process


def _latest(ranks: "list[subprocess.Popen[str]]", moment: str) -> float:
    """Reads the time at which each rank reached a moment."""
    lines = [rank.stdout.readline().split() if rank.stdout else [] for rank in ranks]
    if any(line[:1] != [moment] for line in lines):
        raise ChildProcessError(f"not every rank has {moment}: {lines}")
    return max(float(line[1]) for line in lines)
