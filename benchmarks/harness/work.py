"""Work for one process, and the shorthand that makes rows and peers of it."""

from dataclasses import dataclass, replace

from .lineup import Kernels, Library
from .rows import OURS, Row, Side, Versus

IN_CACHE, ON_CPU, ON_GPU = 1 << 15, 1 << 26, 1 << 28


def width(type_name: str) -> int:
    return {"float64": 8, "float32": 4, "float16": 2, "bfloat16": 2}.get(type_name, 1)


@dataclass(frozen=True)
class Work:
    """A job for one process, from which its row and its peers are made."""

    title: str
    words: str
    moves: float  # The bytes that it must read and write for each element.
    count: int = ON_CPU
    device: str = "cpu"
    data: str = "normal"
    threads: int = 1

    def of(self, count: int) -> "Work":
        return replace(self, count=count)

    def on(self, device: str) -> "Work":
        return replace(self, device=device, count=ON_GPU if device == "cuda" else ON_CPU)

    def job(self, prefix: str = "") -> str:
        data = "small" if self.data == "normal" and "b15" in self.words else self.data
        return f"{self.device} {data} {self.count} {prefix}{self.words}"

    def side(self, label: str = OURS, jvm: Kernels = Kernels(), quantity: str = "seconds") -> Side:
        contender = replace(jvm, device=self.device, threads=self.threads)
        return Side(label, contender, self.job(), quantity)

    def row(self, group: str, *versus: Versus, ours: Side | None = None) -> Row:
        title = f"{self.title}, 2^{self.count.bit_length() - 1}"
        prefix = "gpu " if self.device == "cuda" else ""
        return Row(prefix + group, title, ours or self.side(), versus)

    def copy(self, target: float | None = None, count: int | None = None) -> Versus:
        """A copy of float32, by default as many, compared by bytes read and written per second."""
        copy = replace(self, words="copy", data="normal", count=count or self.count)
        label = "device copy" if self.device == "cuda" else "memcpy"
        return Versus(copy.side(label), target, weight=self.moves * self.count / (8 * copy.count))

    def torch(self, target: float | None = None, label: str = "PyTorch", how: str = "") -> Versus:
        library = Library("torch", self.device, self.threads)
        return Versus(Side(label, library, self.job(how)), target)

    def library(self, name: str, label: str, target: float | None = None) -> Versus:
        return Versus(Side(label, Library(name, self.device), self.job()), target)

    def java(self, label: str, target: float | None = None, java25: bool = False) -> Versus:
        return Versus(Side(label, Kernels(java25=java25), self.job("java ")), target)


def cast(source: str, target: str) -> Work:
    return Work(f"{source} to {target}", f"cast {source} {target}", width(source) + width(target))


def sum_of(ways: int, type_name: str, accumulator: str = "wide") -> Work:
    title = f"{ways}-way {type_name} sum, {accumulator}"
    return Work(title, f"sum {ways} {type_name} {accumulator}", (ways + 1) * width(type_name))


def scaling(verb: str, scheme: str) -> Work:
    code_bytes = {"mxfp4": 0.5, "nvfp4": 0.5, "mxfp6-e2m3": 0.75}.get(scheme, 1)
    return Work(f"{verb} {scheme}", f"{verb} {scheme}", 4 + code_bytes)
