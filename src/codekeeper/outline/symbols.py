"""This module keeps a file's symbols in a compact table, and finds one by the name that a caller typed."""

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

# A region takes one byte for its role and four for its start.
REGION_BYTES = 5
# A symbol has its two lines and its two offsets.
_COLUMNS = 4


class Symbol(NamedTuple):
    """A symbol is a definition or a key, whose source is `text[start:end]`. Lines count from 1 and include the last."""

    name: str
    first_line: int
    last_line: int
    start: int
    end: int


class Unparsed(NamedTuple):
    """An unparsed part, `text[start:end]`, is a syntax error or beyond the grammar. A missing token is an empty one."""

    line: int
    start: int
    end: int


class Regions:
    """The regions of a text say where it is code, a comment or string, or the name in a definition."""

    def __init__(self, starts: Iterable[int] = (), roles: bytes = b"") -> None:
        self._starts = array("I", starts)
        self._roles = roles

    @classmethod
    def from_bytes(cls, data: bytes) -> "Regions":
        """Read what `to_bytes` wrote."""
        count = len(data) // REGION_BYTES
        return cls(array("I", data[count:]), data[:count])

    def to_bytes(self) -> bytes:
        """Return all the roles and then all the starts, to send to another process."""
        return self._roles + self._starts.tobytes()

    def __len__(self) -> int:
        return len(self._roles)

    def at(self, offset: int) -> SpanRole:
        """Return the role of the character at this offset."""
        return SpanRole(self._roles[bisect_right(self._starts, offset) - 1])


class SymbolTable(Sequence[Symbol]):
    """This table holds symbols by column, so that a million cross a pipe and sit in a cache as a few objects."""

    def __init__(
        self,
        names: list[str],
        *columns: Iterable[int],
        unparsed: Sequence[Unparsed] = (),
        regions: Regions | None = None,
    ) -> None:
        """Make a table. `columns` are the numbers of the symbols, in the order of the fields of `Symbol`."""
        self.names = names
        self.unparsed = unparsed
        self.regions = regions or Regions()
        self._columns = [array("I", column) for column in columns]

    @classmethod
    def of(cls, symbols: Sequence[Symbol]) -> "SymbolTable":
        """Return these symbols as a table, without a copy if they are one already."""
        if isinstance(symbols, SymbolTable):
            return symbols
        return cls([symbol.name for symbol in symbols], *zip(*(symbol[1:] for symbol in symbols), strict=True))

    @classmethod
    def from_bytes(cls, names: bytes, numbers: bytes, unparsed: bytes, regions: bytes) -> "SymbolTable":
        """Read what `to_bytes` wrote."""
        flat = array("I", numbers)
        count = len(flat) // _COLUMNS
        columns = (flat[column * count : (column + 1) * count] for column in range(_COLUMNS))
        error_numbers = array("I", unparsed)
        errors = list(map(Unparsed, error_numbers[::3], error_numbers[1::3], error_numbers[2::3]))
        return cls(names.decode().split("\n")[:count], *columns, unparsed=errors, regions=Regions.from_bytes(regions))

    def to_bytes(self) -> tuple[bytes, bytes, bytes, bytes]:
        """Return the names, the numbers, the unparsed parts and the regions, to send to another process."""
        errors = array("I", chain.from_iterable(self.unparsed))
        return "\n".join(self.names).encode(), b"".join(self._columns), errors.tobytes(), self.regions.to_bytes()

    def enclosing(self, offset: int) -> Symbol | None:
        """Return the innermost symbol that holds this character."""
        _, _, starts, ends = self._columns
        earlier = reversed(range(bisect_right(starts, offset)))
        return next((self[index] for index in earlier if ends[index] > offset), None)

    @property
    def unparsed_line(self) -> int:
        """Return the line from which symbols may be missing or cut short, or 0."""
        return self.unparsed[0].line if self.unparsed else 0

    @cached_property
    def repeats(self) -> dict[str, list[int]]:
        """Return, for each name that several symbols share, their indexes."""
        repeats: dict[str, list[int]] = {name: [] for name, count in Counter(self.names).items() if count > 1}
        for index, name in enumerate(self.names):
            if name in repeats:
                repeats[name].append(index)
        return repeats

    @cached_property
    def numbered(self) -> frozenset[str]:
        """Return the names that could be mistaken for `name #2`."""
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
_MIN_SUGGESTED_SCORE = 60
_COMPARED_CHARS = 100


def find_symbol(symbols: Sequence[Symbol], requested: str) -> Symbol:
    """Return the one symbol that has this full name or dotted tail. `name #2` is the second of several."""
    table = SymbolTable.of(symbols)
    name, number = _split_number(table, requested)
    if number is not None:
        namesakes = _matching(table.names, name)
        if 1 <= number <= len(namesakes):
            return table[namesakes[number - 1]]
    found = _matching(table.names, requested)
    if len(found) == 1:
        return table[found[0]]
    if found:
        hint = "Several symbols match. Send one candidate's name, with ` #2` after it for the second of that name."
        raise Refusal("ambiguous_symbol", hint, candidates=[table[index] for index in found])
    hint = "Send one of the suggestions, or list the symbols with outline=true."
    raise Refusal("symbol_not_found", hint, suggestions=_suggestions(table, name))


def all_named(table: SymbolTable, requested: str, *, loosely: bool) -> list[Symbol]:
    """Return every symbol with this full name or dotted tail: as it is spelt, or `loosely`, in any case or quotes."""
    wanted, number = _split_number(table, requested)
    if number is not None:
        return all_named(table, wanted, loosely=loosely)[number - 1 : number]
    names: Iterable[str] = table.names
    if loosely:
        names = map(_fold, names)
        wanted = _fold(wanted)
    tail = f".{wanted}"
    return [table[index] for index, name in enumerate(names) if name == wanted or name.endswith(tail)]


def address(symbols: Sequence[Symbol], symbol: Symbol) -> str:
    """Return the text that `find_symbol` resolves to this symbol. For many calls, pass a `SymbolTable`."""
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


def _split_number(table: SymbolTable, requested: str) -> tuple[str, int | None]:
    """Split `name #2` into its name and its number, unless a symbol is really called so."""
    numbered = _NUMBERED.fullmatch(requested)
    if numbered is None or requested in table.names:
        return requested, None
    return numbered[1], int(numbered[2])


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
    """Return the names that hold the request, shortest first, and then those whose last parts are nearly it."""
    from rapidfuzz import fuzz, process

    wanted = _fold(requested)[-_COMPARED_CHARS:]
    names = list(dict.fromkeys(table.names))
    folded = [_fold(name) for name in names]
    holding = sorted((index for index, name in enumerate(folded) if wanted in name), key=lambda n: len(names[n]))
    parts = wanted.count(".") + 1
    tails = [".".join(name[-_COMPARED_CHARS:].split(".")[-parts:]) for name in folded]
    near = process.extract(wanted, tails, scorer=fuzz.ratio, limit=_SUGGESTIONS, score_cutoff=_MIN_SUGGESTED_SCORE)
    ranked = holding[:_SUGGESTIONS] + [index for _, _, index in near]
    best = [names[index] for index in dict.fromkeys(ranked)][:_SUGGESTIONS]
    return [address(table, table[table.names.index(name)]) for name in best]
