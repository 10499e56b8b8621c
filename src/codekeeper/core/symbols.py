"""This module finds a symbol's definitions and references, across a repository or across saved files."""

import re
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

from codekeeper import limits
from codekeeper.core.actors import Actor
from codekeeper.core.repos import RepoRef, Revision, snapshot_at
from codekeeper.core.search import saved_texts
from codekeeper.outline import Outliner, Symbol, SymbolTable, address
from codekeeper.outline.symbols import all_named
from codekeeper.outline.uses import IdentifierUses, Use, identifier_of
from codekeeper.refusal import Refusal
from codekeeper.search import Loader
from codekeeper.search.text_index import TextSet, blob_loader
from codekeeper.text.match.deadlines import check_deadline, timeout
from codekeeper.text.match.query import Matcher


class Stage(IntEnum):
    """A stage is one pass over the files that hold the name. The stages are in the order of their results."""

    DEFINITIONS = 0
    LOOSE_DEFINITIONS = 1
    REFERENCES = 2
    NOT_PARSED = 3


class SymbolPosition(NamedTuple):
    """A position is a place in the results of a search, from which a later page can go on."""

    stage: int = Stage.DEFINITIONS
    path: str = ""
    # The index of a definition among those in its file, or the line of a reference.
    number: int = 0
    # Whether a definition was found before this place.
    is_defined: bool = False


@dataclass(frozen=True)
class Definition:
    """A definition is a symbol of that name, with the address by which it can be read from its file."""

    address: str
    symbol: Symbol
    signature: str


@dataclass(frozen=True)
class NotParsed:
    """This marks a file that holds the name but could not be parsed, so that it may hide more."""

    reason: str


Finding = Definition | Use | NotParsed


@dataclass(frozen=True)
class _FileWithName:
    """This is a file whose text holds the name. That text is read only to parse it or to quote it."""

    path: str
    content_hash: str
    read: Callable[[], bytes]

    def text(self) -> str:
        """Read the file, with a replacement for any byte that is not UTF-8."""
        return self.read().decode(errors="replace")


class SymbolSearch:
    """This is one search for one name, which `in_files` or `in_repo` begins."""

    def __init__(
        self,
        outliner: Outliner,
        scopes: Sequence[tuple[TextSet[Any], Loader]],
        name: str,
        spelt_out: Callable[[str], str] = str,
    ) -> None:
        # A cursor may hold an abbreviation of a repository's path, and this gives the whole.
        self._spelt_out = spelt_out
        self._outliner = outliner
        self._scopes = scopes
        self._name = name
        self._identifier = identifier_of(name)
        self._deadline = time.monotonic() + limits.DEADLINE_SECONDS
        self._position = SymbolPosition()
        self.has_files = any(scope.names for scope, _ in scopes)
        # Where the findings ended for lack of time, if they did.
        self.stopped_at: SymbolPosition | None = None

    def findings(self, start: SymbolPosition, *, references: bool) -> Iterator[tuple[SymbolPosition, Finding]]:
        """Yield each finding with the `start` that makes it come first. Files are parsed only as this is read."""
        start = start._replace(path=self._spelt_out(start.path))
        self._position = start
        try:
            files = self._holders(case_sensitive=True)
            yield from self._definitions(Stage.DEFINITIONS, files)
            if self._is_due(Stage.LOOSE_DEFINITIONS):
                yield from self._definitions(Stage.LOOSE_DEFINITIONS, self._holders(case_sensitive=False))
            if references:
                yield from self._references(files)
            yield from self._not_parsed(files)
        except Refusal as refusal:
            if refusal.code != "timeout":
                raise
            if self._position == start:
                hint = "The search ran out of time. Try again, as the first is the slowest; or send a file_pattern."
                raise Refusal("timeout", hint) from None
            self.stopped_at = self._position

    def _holders(self, *, case_sensitive: bool) -> list[_FileWithName]:
        """List by path the files that hold the identifier's last word. An outline respells what is between words."""
        word = (re.findall(r"\w+", self._identifier) or [self._identifier])[-1]
        is_whole = word.replace("_", "a").isalnum() and not self._identifier.endswith("…")
        matcher = Matcher(word, case_sensitive=case_sensitive, whole_word=is_whole, in_escapes=True)
        files = []
        for scope, load in self._scopes:
            (found,) = scope.selection.containing([matcher], load, self._deadline)
            for index in found:
                read = partial(scope.selection.text, index, load)
                files.append(_FileWithName(scope.names[index], scope.blobs[index].hex(), read))
        return sorted(files, key=lambda file: file.path)

    def _table(self, file: _FileWithName) -> SymbolTable | NotParsed:
        try:
            return self._outliner.with_regions(file.path, file.text, file.content_hash)
        except Refusal as refusal:
            if refusal.code != "no_outline":
                raise
            # A later stage might parse the file, and then nothing would say that this one had passed it over.
            if refusal.details["reason"] == "busy":
                raise timeout() from None
            return NotParsed(refusal.details["reason"])

    def _is_due(self, stage: Stage) -> bool:
        """Tell whether a stage has yet to finish. Loose definitions are sought only where there is no exact one."""
        at = self._position
        if at.stage == stage:
            return True
        if stage is Stage.LOOSE_DEFINITIONS and at.is_defined:
            return False
        return at.stage < stage

    def _walk(self, stage: Stage, files: list[_FileWithName]) -> Iterator[_FileWithName]:
        """Yield the files that this stage has yet to read, and keep the position at each."""
        if not self._is_due(stage):
            return
        first = ""
        if self._position.stage == stage:
            first = self._position.path
        for file in files[bisect_left(files, first, key=lambda file: file.path) :]:
            if (stage, file.path) != self._position[:2]:
                self._position = SymbolPosition(stage, file.path, 0, self._position.is_defined)
                check_deadline(self._deadline)
            yield file

    def _definitions(self, stage: Stage, files: list[_FileWithName]) -> Iterator[tuple[SymbolPosition, Finding]]:
        for file in self._walk(stage, files):
            table = self._table(file)
            if isinstance(table, NotParsed):
                continue
            symbols = all_named(table, self._name, loosely=stage is Stage.LOOSE_DEFINITIONS)
            if not symbols:
                continue
            text = file.text()
            for number in range(self._position.number, len(symbols)):
                self._position = SymbolPosition(stage, file.path, number, is_defined=True)
                symbol = symbols[number]
                signature = IdentifierUses(identifier_of(symbol.name), file.path, text, table).signature(symbol)
                yield self._position, Definition(address(table, symbol), symbol, signature)

    def _references(self, files: list[_FileWithName]) -> Iterator[tuple[SymbolPosition, Finding]]:
        for file in self._walk(Stage.REFERENCES, files):
            table = self._table(file)
            if isinstance(table, SymbolTable):
                for use in IdentifierUses(self._identifier, file.path, file.text(), table).uses(self._position.number):
                    yield self._position._replace(number=use.line), use

    def _not_parsed(self, files: list[_FileWithName]) -> Iterator[tuple[SymbolPosition, Finding]]:
        for file in self._walk(Stage.NOT_PARSED, files):
            table = self._table(file)
            if isinstance(table, NotParsed):
                yield self._position, table
            elif table.unparsed:
                uses = IdentifierUses(self._identifier, file.path, file.text(), table)
                if uses.is_beside_an_error():
                    yield self._position, NotParsed("syntax_error")


@contextmanager
def in_files(actor: Actor, name: str, *, file_pattern: str | None = None) -> Iterator[SymbolSearch]:
    """Begin a search of all the saved files that the actor may read."""
    with saved_texts(actor, file_pattern) as parts:
        yield SymbolSearch(actor.runtime.outliner, parts, name)


@contextmanager
def in_repo(
    actor: Actor, name: str, place: RepoRef, *, file_pattern: str | None = None, include_vendored: bool = False
) -> Iterator[tuple[Revision, SymbolSearch]]:
    """Begin a search of a repository's files, and give the revision that it is of."""
    with snapshot_at(actor, place) as snapshot:
        texts = actor.runtime.indexes.of_repo(place.repo.id).files(snapshot, file_pattern, include_vendored)
        search = SymbolSearch(actor.runtime.outliner, [(texts, blob_loader(snapshot))], name, snapshot.spelt_out)
        yield Revision.of(snapshot), search
