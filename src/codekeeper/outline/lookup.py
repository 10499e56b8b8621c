"""From the name that a caller typed to a symbol, and back."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence

from codekeeper.outline.symbols import Symbol, SymbolTable
from codekeeper.refusal import Refusal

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
