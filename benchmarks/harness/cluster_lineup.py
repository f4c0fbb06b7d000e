"""The contenders that span several hosts, or have more ranks than one process each would allow."""

from dataclasses import dataclass

from .contenders import Contender, Server, Session
from .lineup import MPIRUN, PACKAGE, allreduce_program
from .network import INTERFACE, SUBNET, SWITCH, Layout, Network
from .work import width
from .workshop import BENCHMARKS, Workshop, available_memory, java, require

_FORCED = "--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm"
_ALGORITHMS = "basic_linear nonoverlapping recursive_doubling ring segmented_ring rabenseifner"
MPI_TUNINGS = {
    "": "",
    "han": "--mca coll_han_priority 100",
    "han, simple": "--mca coll_han_priority 100 --mca coll_han_use_simple_allreduce 1",
    **{name: f"{_FORCED} {name}" for name in _ALGORITHMS.split()},
}


class _Metered(Server):
    """Adds the quantity `sent`: the busiest host's bytes in one call, over the least possible."""

    def __init__(
        self,
        commands: list[list[str]],
        workshop: Workshop,
        processes: int,
        network: Network,
        layout: Layout,
    ) -> None:
        super().__init__(commands, workshop.folder, processes)
        self._network = network
        self._layout = layout

    def turn(self, job: str, quantity: str) -> float:
        if quantity != "sent":
            return super().turn(job, quantity)
        before = self._network.sent()
        self._ask(f"seconds 1 {job}")
        most = max(now - then for now, then in zip(self._network.sent(), before))
        _device, _data, count, _verb, type_name = job.split()
        return most / self._layout.least_sent(int(count) * width(type_name))


@dataclass(frozen=True)
class Cluster(Contender):
    """A process for each rank of `narrowcast`, `mpi` or `gloo`, which mpirun starts on its host."""

    library: str
    layout: Layout
    rate: str | None = None
    tuning: str = ""
    encrypt: str = "auto"

    def start(self, workshop: Workshop) -> Session:
        program = allreduce_program(workshop, self.library, INTERFACE)
        network = workshop.network(self.layout.hosts, self.rate)
        hosts = ",".join(f"{address}:{self.layout.ranks_each}" for address in network.addresses)
        options = (
            f"-np {self.layout.size} --host {hosts} --bind-to none --mca mpi_yield_when_idle 1"
            f" --map-by {'node' if self.layout.is_scattered else 'slot'}"
            f" --mca plm_rsh_no_tree_spawn 1 --mca oob_tcp_if_include {SUBNET}"
            f" --mca btl self,vader,tcp --mca btl_tcp_if_include {INTERFACE}"
            f" -x NARROWCAST_RENDEZVOUS={network.addresses[0]}:29500 -x NARROWCAST_TOKEN=bench"
            f" -x NARROWCAST_ENCRYPT={self.encrypt} {MPI_TUNINGS[self.tuning]}"
        )
        agent = ["--mca", "plm_rsh_agent", f"{BENCHMARKS}/harness/enter-host {network.prefix}"]
        command = [*network.enter(SWITCH), *MPIRUN, *agent, *options.split(), *program]
        return _Metered([command], workshop, self.layout.size, network, self.layout)


def _thread_ranks(ranks: range, size: int, address: str, ranks_per_id: int = 0) -> list[str]:
    jvm = [java(), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xms16m", "-Xmx256m"]
    arguments = ["{socket}", address, str(size), str(ranks_per_id), *map(str, ranks)]
    return [*jvm, PACKAGE + "ThreadRanksServer", *arguments]


@dataclass(frozen=True)
class ThreadCluster(Contender):
    """Narrowcast with one JVM on each host, whose threads are the host's ranks."""

    layout: Layout

    def start(self, workshop: Workshop) -> Session:
        network = workshop.network(self.layout.hosts)
        commands = [
            network.enter(address)
            + _thread_ranks(self.layout.ranks_of(host), self.layout.size, address)
            for host, address in enumerate(network.addresses)
        ]
        return _Metered(commands, workshop, len(commands), network, self.layout)


@dataclass(frozen=True)
class ManyRanks(Contender):
    """Ranks on loopback, as threads of a JVM for each of `groups`.

    If `ranks_per_id` is not 0, so many neighbours have one host id.
    """

    groups: tuple[range, ...]
    transport: str = "auto"
    ranks_per_id: int = 0
    gibibytes: int = 4

    def start(self, workshop: Workshop) -> Session:
        require(available_memory() > self.gibibytes << 30, f"{self.gibibytes} GiB of free memory")
        size = sum(map(len, self.groups))
        commands = [
            ["env", f"NARROWCAST_TRANSPORT={self.transport}"]
            + _thread_ranks(group, size, "127.0.0.1", self.ranks_per_id)
            for group in self.groups
        ]
        return Server(commands, workshop.folder, len(commands))
