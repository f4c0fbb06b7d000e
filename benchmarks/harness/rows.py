"""What a row of the table is: our work, its peers, and how their times become a figure."""

from dataclasses import dataclass
from enum import Enum, auto

from .contenders import Contender

OURS = "Narrowcast"
KIB, MIB = 1 << 10, 1 << 20


def size_name(count: float) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if abs(count) >= unit:
            return f"{count / unit:.0f} {name}"
    return f"{count:.0f} B"


@dataclass(frozen=True)
class Side:
    """One contender's part in a row."""

    label: str
    contender: Contender
    job: str
    quantity: str = "seconds"


class Kind(Enum):
    SPEED = auto()  # The peer's time over ours.
    RATE = auto()  # The weight, in bytes, over our time. The targets of these two are floors.
    COST = auto()  # Our time over the peer's.
    SECONDS = auto()  # Our time alone.
    BYTES = auto()  # Our bytes, less the peer's if there is one.
    RATIO = auto()  # A ratio that the contender works out.
    COUNT = auto()


@dataclass(frozen=True)
class Versus:
    """One line of the table. `weight` is our bytes over the peer's, where rates are compared.

    Where the peer runs in several `tunings`, the fastest of them counts.
    """

    peer: Side | None
    target: float | None = None
    kind: Kind = Kind.SPEED
    weight: float = 1
    tunings: tuple[Side, ...] = ()

    @property
    def sides(self) -> tuple[Side, ...]:
        return self.tunings or ((self.peer,) if self.peer else ())

    def figures(self, ours: list[float], theirs: list[float]) -> list[float]:
        """Returns a figure for each turn that both sides took."""
        if self.kind is Kind.RATE:
            return [self.weight / our for our in ours]
        if self.peer is None:
            return ours
        if self.kind is Kind.SPEED:
            return [self.weight * their / our for our, their in zip(ours, theirs)]
        if self.kind is Kind.COST:
            return [our / their for our, their in zip(ours, theirs)]
        return [our - their for our, their in zip(ours, theirs)]

    @property
    def is_floor(self) -> bool:
        return self.kind in (Kind.SPEED, Kind.RATE)

    def is_met_by(self, figure: float) -> bool:
        if self.target is None:
            return True
        return figure >= self.target if self.is_floor else figure <= self.target


@dataclass(frozen=True)
class Row:
    """`cell` names a line and a column, for a row that the page shows in a grid."""

    group: str
    title: str
    ours: Side
    versus: tuple[Versus, ...]
    turns: int = 9
    cell: tuple[str, str] = ("", "")

    @property
    def name(self) -> str:
        return f"{self.group}: {self.title}"

    @property
    def sides(self) -> list[Side]:
        return [self.ours, *dict.fromkeys(side for versus in self.versus for side in versus.sides)]
