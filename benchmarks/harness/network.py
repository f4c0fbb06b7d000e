"""Hosts on one machine: network namespaces, each with a cable to one bridge."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

INTERFACE = "wire"
SUBNET = "10.77.0.0/24"
SWITCH = "10.77.0.254"


@dataclass(frozen=True)
class Layout:
    """Scattered ranks are dealt to the hosts in turn, so that no two neighbours share one."""

    hosts: int
    ranks_each: int
    is_scattered: bool = False

    @property
    def size(self) -> int:
        return self.hosts * self.ranks_each

    def ranks_of(self, host: int) -> range:
        if self.is_scattered:
            return range(host, self.size, self.hosts)
        return range(host * self.ranks_each, (host + 1) * self.ranks_each)

    def least_sent(self, buffer_bytes: int) -> float:
        """What each host sends in a ring of the hosts, which no allreduce of raw values beats."""
        return 2 * (self.hosts - 1) / self.hosts * buffer_bytes

    def __str__(self) -> str:
        hosts = "1 host" if self.hosts == 1 else f"{self.hosts} hosts"
        return f"{hosts} of {self.ranks_each}" + ", scattered" * self.is_scattered


class Network(ExitStack):
    """A namespace is named `prefix` and its address. The bridge has one too, for launchers.

    `rate`, in tc's words, limits what each host sends. The machine's own network is not touched.
    """

    def __init__(self, prefix: str, hosts: int, rate: str | None) -> None:
        super().__init__()
        self.prefix = prefix
        self.addresses = [f"10.77.0.{host + 1}" for host in range(hosts)]
        switch = prefix + SWITCH
        with ExitStack() as stack:
            for address in (SWITCH, *self.addresses):
                space = prefix + address
                _run(f"ip netns add {space}")
                stack.callback(_run, f"ip netns delete {space}")
                if address == SWITCH:
                    _run(f"ip -n {space} link add {INTERFACE} type bridge")
                else:
                    port = "port" + address.rpartition(".")[2]
                    cable = f"type veth peer name {port} netns {switch}"
                    _run(f"ip -n {space} link add {INTERFACE} {cable}")
                    _run(f"ip -n {switch} link set {port} master {INTERFACE} up")
                    if rate:
                        limit = f"tbf rate {rate} burst 256kb latency 10ms"
                        _run(f"tc -n {space} qdisc add dev {INTERFACE} root {limit}")
                _run(f"ip -n {space} address add {address}/24 dev {INTERFACE}")
                _run(f"ip -n {space} link set {INTERFACE} up")
                _run(f"ip -n {space} link set lo up")
            self.push(stack.pop_all())

    def enter(self, address: str) -> list[str]:
        """Returns the start of a command that runs there."""
        return ["ip", "netns", "exec", self.prefix + address]

    @contextmanager
    def cut(self, address: str, is_one_way: bool) -> Iterator[None]:
        """Drops what the host sends, and unless `is_one_way` what it is sent, with no error."""
        devices = [(address, INTERFACE), (SWITCH, "port" + address.rpartition(".")[2])]
        with ExitStack() as stack:
            for place, device in devices[: 1 if is_one_way else 2]:
                qdisc = f"tc -n {self.prefix}{place} qdisc {{}} dev {device} root pfifo limit 0"
                _run(qdisc.format("add"))
                stack.callback(_run, qdisc.format("delete"))
            yield

    def sent(self) -> list[int]:
        """Returns the bytes that each host's interface has sent, with their headers."""
        replies = (
            _run(f"ip -n {self.prefix}{address} -json -statistics link show {INTERFACE}")
            for address in self.addresses
        )
        return [json.loads(reply)[0]["stats64"]["tx"]["bytes"] for reply in replies]


def _run(command: str) -> bytes:
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE).stdout
