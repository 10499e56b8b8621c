"""A symbol, the compact table of a file's symbols, and finding one by the name that a caller typed."""

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple, overload

from codekeeper.outline.spans import SpanRole
from codekeeper.refusal import Refusal


class Symbol(NamedTuple):
    """Lines count from 1 and include the last. `text[start:end]` is the symbol's source."""

    name: str
    first_line: int
    last_line: int
    start: int
    end: int


class Unparsed(NamedTuple):
    """`text[start:end]`, which starts on `line`, is a syntax error or beyond the grammar. Empty for a missing token."""

    line: int
    start: int
    end: int


class Regions:
    """Where a text is code, a comment or string, or the name in a definition."""

    def __init__(self, starts: Iterable[int] = (), roles: bytes = b"") -> None:
        self._starts = array("I", starts)
        self._roles = roles

    @classmethod
    def from_bytes(cls, data: bytes) -> "Regions":
        count = len(data) // 5
        return cls(array("I", data[count:]), data[:count])

    def to_bytes(self) -> bytes:
        return self._roles + self._starts.tobytes()

    def __len__(self) -> int:
        return len(self._roles)

    def at(self, offset: int) -> SpanRole:
        return SpanRole(self._roles[bisect_right(self._starts, offset) - 1])


class SymbolTable(Sequence[Symbol]):
    """Symbols held by column, so that a million of them cross a pipe and sit in a cache without a million records."""

    def __init__(
        self,
        names: list[str],
        *columns: Iterable[int],
        unparsed: Sequence[Unparsed] = (),
        regions: Regions | None = None,
    ) -> None:
        self.names = names
        self.unparsed = unparsed
        self.regions = regions or Regions()
        self._columns = [array("I", column) for column in columns]

    @classmethod
    def of(cls, symbols: Sequence[Symbol]) -> "SymbolTable":
        if isinstance(symbols, SymbolTable):
            return symbols
        return cls([symbol.name for symbol in symbols], *zip(*(symbol[1:] for symbol in symbols), strict=True))

    @classmethod
    def from_bytes(cls, names: bytes, numbers: bytes, unparsed: bytes, regions: bytes) -> "SymbolTable":
        flat, errors = array("I", numbers), array("I", unparsed)
        count = len(flat) // 4
        columns = (flat[n * count : (n + 1) * count] for n in range(4))
        stretches = list(map(Unparsed, errors[::3], errors[1::3], errors[2::3]))
        return cls(
            names.decode().split("\n")[:count], *columns, unparsed=stretches, regions=Regions.from_bytes(regions)
        )

    def to_bytes(self) -> tuple[bytes, bytes, bytes, bytes]:
        errors = array("I", chain.from_iterable(self.unparsed))
        return "\n".join(self.names).encode(), b"".join(self._columns), errors.tobytes(), self.regions.to_bytes()

    def enclosing(self, offset: int) -> Symbol | None:
        """The innermost symbol that holds this character."""
        _, _, starts, ends = self._columns
        earlier = reversed(range(bisect_right(starts, offset)))
        return next((self[index] for index in earlier if ends[index] > offset), None)

    @property
    def unparsed_line(self) -> int:
        """The line from which symbols may be missing or cut short, or 0."""
        return self.unparsed[0].line if self.unparsed else 0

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


_NUMBERED = re.compile(r"(.*) #([0-9]{1,18})", re.DOTALL)
_SUGGESTIONS = 5
_COMPARED_CHARS = 100


def find_symbol(symbols: Sequence[Symbol], requested: str) -> Symbol:
    """The one symbol that has this full name or dotted tail. `name #2` is the second of several."""
    table = SymbolTable.of(symbols)
    numbered = None if requested in table.names else _NUMBERED.fullmatch(requested)
    if numbered:
        namesakes = _matching(table.names, numbered[1])
        if 1 <= int(numbered[2]) <= len(namesakes):
            return table[namesakes[int(numbered[2]) - 1]]
    found = _matching(table.names, requested)
    if len(found) == 1:
        return table[found[0]]
    if found:
        hint = "Several symbols match. Send one candidate's name, with ` #2` after it for the second of that name."
        raise Refusal("ambiguous_symbol", hint, candidates=[table[index] for index in found])
    hint = "Send one of the suggestions, or list the symbols with outline=true."
    raise Refusal("symbol_not_found", hint, suggestions=_suggestions(table, numbered[1] if numbered else requested))


def all_named(table: SymbolTable, requested: str, *, loosely: bool) -> list[Symbol]:
    """Every symbol that has this full name or dotted tail: as it is spelt, or `loosely`, in any case or quotes."""
    if requested not in table.names and (numbered := _NUMBERED.fullmatch(requested)):
        return all_named(table, numbered[1], loosely=loosely)[int(numbered[2]) - 1 : int(numbered[2])]
    names, wanted = (map(_fold, table.names), _fold(requested)) if loosely else (table.names, requested)
    tail = f".{wanted}"
    return [table[index] for index, name in enumerate(names) if name == wanted or name.endswith(tail)]


def address(symbols: Sequence[Symbol], symbol: Symbol) -> str:
    """The text that `find_symbol` resolves to this symbol. For many calls, pass a `SymbolTable`."""
    table = SymbolTable.of(symbols)
    namesakes = table.repeats.get(symbol.name)
    if namesakes is None:
        return symbol.name
    place = bisect_left(namesakes, symbol.start, key=lambda index: table[index].start)
    while table[namesakes[place]] != symbol:
        place += 1
    number = str(place + 1)
    # A symbol that is really called `name #2` keeps that address, and this one becomes `name #02`.
    while f"{symbol.name} #{number}" in table.numbered:
        number = f"0{number}"
    return f"{symbol.name} #{number}"


def _matching(names: list[str], requested: str) -> list[int]:
    return _whole_or_tail(names, requested) or _whole_or_tail([_fold(name) for name in names], _fold(requested))


def _whole_or_tail(names: list[str], requested: str) -> list[int]:
    if requested in names:
        return [index for index, name in enumerate(names) if name == requested]
    tail = f".{requested}"
    return [index for index, name in enumerate(names) if name.endswith(tail)]


def _fold(name: str) -> str:
    """Overlook case, Unicode form, outer space, the quotes round a key, and `::` for a dot."""
    return unicodedata.normalize("NFC", name.casefold().strip()).replace('"', "").replace("::", ".")


def _suggestions(table: SymbolTable, requested: str) -> list[str]:
    """Names that hold the request, shortest first, and then those whose last parts are nearly it."""
    from rapidfuzz import fuzz, process

    wanted = _fold(requested)[-_COMPARED_CHARS:]
    names = list(dict.fromkeys(table.names))
    folded = [_fold(name) for name in names]
    holding = sorted((index for index, name in enumerate(folded) if wanted in name), key=lambda n: len(names[n]))
    parts = wanted.count(".") + 1
    tails = [".".join(name[-_COMPARED_CHARS:].split(".")[-parts:]) for name in folded]
    near = process.extract(wanted, tails, scorer=fuzz.ratio, limit=_SUGGESTIONS, score_cutoff=60)
    best = dict.fromkeys([*holding[:_SUGGESTIONS], *(index for _, _, index in near)])
    return [address(table, table[table.names.index(names[index])]) for index in best][:_SUGGESTIONS]
