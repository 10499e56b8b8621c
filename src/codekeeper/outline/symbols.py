"""A symbol, and the compact table that holds a file's symbols."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, overload


class Symbol(NamedTuple):
    """Lines count from 1 and include the last. `text[start:end]` is the symbol's source."""

    name: str
    first_line: int
    last_line: int
    start: int
    end: int


class SymbolTable(Sequence[Symbol]):
    """Symbols held by column, so that a million of them cross a pipe and sit in a cache without a million records."""

    def __init__(self, names: list[str], *columns: Iterable[int], unparsed_line: int = 0) -> None:
        self.names = names
        # From this line on, symbols may be missing or cut short. 0 if nothing is known to be.
        self.unparsed_line = unparsed_line
        self._columns = [array("I", column) for column in columns]

    @classmethod
    def of(cls, symbols: Sequence[Symbol]) -> "SymbolTable":
        if isinstance(symbols, SymbolTable):
            return symbols
        return cls([symbol.name for symbol in symbols], *zip(*(symbol[1:] for symbol in symbols), strict=True))

    @classmethod
    def from_bytes(cls, names: bytes, numbers: bytes) -> "SymbolTable":
        flat = array("I", numbers)
        count = len(flat) // 4
        columns = (flat[n * count : (n + 1) * count] for n in range(4))
        return cls(names.decode().split("\n")[:count], *columns, unparsed_line=flat[-1])

    def to_bytes(self) -> tuple[bytes, bytes]:
        return "\n".join(self.names).encode(), b"".join([*self._columns, array("I", [self.unparsed_line])])

    @cached_property
    def repeats(self) -> dict[str, list[int]]:
        """For each name that several symbols share, their indexes."""
        repeats: dict[str, list[int]] = {name: [] for name, count in Counter(self.names).items() if count > 1}
        for index, name in enumerate(self.names):
            if name in repeats:
                repeats[name].append(index)
        return repeats

    @cached_property
    def numbered(self) -> frozenset[str]:
        """The names that could be mistaken for `name #2`."""
        return frozenset(name for name in self.names if " #" in name)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Symbol]:
        return map(Symbol._make, zip(self.names, *self._columns, strict=True))

    @overload
    def __getitem__(self, index: int) -> Symbol: ...
    @overload
    def __getitem__(self, index: slice) -> list[Symbol]: ...
    def __getitem__(self, index: int | slice) -> Symbol | list[Symbol]:
        if isinstance(index, slice):
            return [self[n] for n in range(len(self))[index]]
        return Symbol(self.names[index], *[column[index] for column in self._columns])
