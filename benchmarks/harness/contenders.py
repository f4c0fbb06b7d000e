"""The two ways to get figures from another process.

A *server* stays up for many rows, so that a turn costs no start. Each of its processes connects
to a Unix socket, sends a line that names its versions, and then answers each request with a number:

    QUANTITY CALLS DEVICE DATA COUNT WORK...        seconds 40 cpu normal 32768 cast float32 e4m3fn

The quantity is `seconds` or `garbage` for each of the calls, or another that the server
describes. The first request about a job makes its inputs, from the file DATA beside the socket, and
`release` frees them.

A *program* takes its own turns, prints `NAME<tab>NUMBER` for each, and ends.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from .workshop import Workshop

TURN_SECONDS = 0.02
JIT_MATTERS_UP_TO = 1 << 18
ANSWER_SECONDS = 120
PROGRAM_SECONDS = 900

_socket_numbers = count()


class Session(ExitStack, ABC):
    """A contender that is ready for turns."""

    versions = ""

    def warm_up(self, job: str, quantity: str) -> float | None:
        """Readies a job. If the quantity is a time, it may return that of its last call."""
        return None

    @abstractmethod
    def turn(self, job: str, quantity: str) -> float:
        """Measures the job once more."""

    def keep_only(self, jobs: set[str]) -> None:
        """Frees the inputs of all other jobs."""


class Contender(ABC):
    """How to start one. Equal contenders share a session."""

    @abstractmethod
    def start(self, workshop: Workshop) -> Session:
        """Raises Missing if this machine cannot."""


@contextmanager
def running(command: list[str], stdout: int) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a command in a process group of its own, which does not outlive the block for long."""
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=stdout, start_new_session=True
    )
    try:
        yield process
    finally:
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGTERM)
            process.wait()


class Server(Session):
    """The commands have {socket} for the socket's path, and start `processes` that connect."""

    def __init__(
        self, commands: list[list[str]], folder: Path, processes: int = 1, jit: bool = False
    ) -> None:
        super().__init__()
        self._jit = jit
        self._compiled: set[str] = set()
        self._calls: dict[str, int] = {}
        path = str(folder / f"socket-{next(_socket_numbers)}")
        with ExitStack() as stack, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            listener.listen(processes)
            filled = ([word.replace("{socket}", path) for word in words] for words in commands)
            started = [stack.enter_context(running(words, sys.stderr.fileno())) for words in filled]
            peers = [stack.enter_context(_accept(listener, started)) for _ in range(processes)]
            self._ranks = [stack.enter_context(peer.makefile("rw")) for peer in peers]
            self.versions = self._replies()[0]
            self.push(stack.pop_all())

    def warm_up(self, job: str, quantity: str) -> float | None:
        device, data, elements, work = job.split(maxsplit=3)
        if quantity == "scratch":  # Only a first call shows scratch that is kept.
            self.turn(f"{device} {data} {1 << 20} {work}", quantity)  # Loads the code.
            return None
        seconds = self._calibrate(job)
        if self._jit and int(elements) <= JIT_MATTERS_UP_TO and work not in self._compiled:
            self._compiled.add(work)
            for _ in range(8):
                seconds = self._calibrate(job)
                time.sleep(TURN_SECONDS)  # The compiler needs a core, and ranks may fill them all.
        return seconds if quantity == "seconds" else None

    def turn(self, job: str, quantity: str) -> float:
        calls = self._calls.setdefault(job, 1)
        figure = self._ask(f"{quantity} {calls} {job}")
        if quantity == "seconds":
            self._calls[job] = max(1, min(round(TURN_SECONDS / figure), 100 * calls))
        return figure

    def keep_only(self, jobs: set[str]) -> None:
        for job in self._calls.keys() - jobs:
            self._ask(f"release 0 {job}")
            del self._calls[job]

    def _calibrate(self, job: str) -> float:
        """Takes turns until their calls are enough to fill one."""
        while True:
            calls = self._calls.get(job, 1)
            seconds = self.turn(job, "seconds")
            if self._calls[job] <= 2 * calls:
                return seconds

    def _ask(self, request: str) -> float:
        """A collective takes as long as its slowest rank."""
        for rank in self._ranks:
            print(request, file=rank, flush=True)
        return max(map(float, self._replies()))

    def _replies(self) -> list[str]:
        lines = [rank.readline() for rank in self._ranks]
        if not all(lines):
            raise ChildProcessError("the contender ended; its output is above")
        return [line.strip() for line in lines]


def _accept(listener: socket.socket, started: "list[subprocess.Popen[bytes]]") -> socket.socket:
    listener.settimeout(1)
    for _ in range(ANSWER_SECONDS):
        try:
            peer, _address = listener.accept()
        except TimeoutError:
            if any(process.poll() is not None for process in started):
                break
        else:
            peer.settimeout(ANSWER_SECONDS)
            return peer
    raise ChildProcessError("the contender did not start; its output is above")


class Program(Session):
    """Runs the command again whenever a figure's turns are used up."""

    def __init__(self, command: list[str]) -> None:
        super().__init__()
        self._command = command
        self._figures: dict[str, deque[float]] = defaultdict(deque)

    def turn(self, job: str, quantity: str) -> float:
        if not self._figures[job]:
            with running(self._command, subprocess.PIPE) as process:
                output, _ = process.communicate(timeout=PROGRAM_SECONDS)
            if process.returncode != 0:
                raise ChildProcessError(f"the contender ended with status {process.returncode}")
            for name, figure in self.parse(output.decode()):
                self._figures[name].append(figure)
        return self._figures[job].popleft()

    def parse(self, output: str) -> Iterator[tuple[str, float]]:
        for line in output.splitlines():
            name, tab, figure = line.partition("\t")
            if tab:
                yield name, float(figure)
