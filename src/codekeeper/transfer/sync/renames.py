"""This module finds the files that were renamed on disk: by their bytes, or as git does, by similar text."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from codekeeper.transfer.sync.folder import ChangedOnDisk, original_of
from codekeeper.transfer.sync.progress import OnDisk, SyncedFile
from codekeeper.transfer.sync.protocol import StoreEntry
from codekeeper.transfer.sync.state import Base

# Git's threshold.
SIMILAR = 0.5
# A piece that more files than this have tells nothing about which of them a file came from.
COMMON_PIECE_FILES = 50
CANDIDATES = 5

_PIECE = re.compile(rb"[^\n]{0,63}\n|[^\n]{64}")
# For the hash of each line, or part of a long line, how many bytes of a text it makes up.
_Pieces = Counter[int]
# Yields the bytes that each of these versions has on disk, or None where it is no text or cannot be read.
TextReader = Callable[[Sequence[StoreEntry]], Iterator[bytes | None]]


@dataclass(frozen=True)
class Renames:
    """This says what became of the files that are no longer as agreed."""

    # For each renamed file, the name that it has now.
    moves: dict[str, str]
    # The names at which another file has taken the place of one that was not found elsewhere.
    replaced: set[str]


def find_renames(files: Sequence[SyncedFile], read_texts: TextReader) -> Renames:
    """Pair the files that left their names with those that arrived at others."""
    bases = {file.name: file.base for file in files if file.base and (file.is_missing or file.is_edited_on_disk)}
    # What the store has just got under the same name is no renamed file.
    arrived_in_store = {(file.name, file.entry.sha256) for file in files if file.entry and not file.base}
    arrivals = {
        file.name: file.disk
        for file in files
        if file.disk and file.is_edited_on_disk and (file.name, file.disk.sha256) not in arrived_in_store
    }
    # Nor is the conflict copy that an interrupted sync made of a file that is still there.
    copies = {name for name in arrivals.keys() - bases.keys() if original_of(name) in arrivals}
    arrivals = {name: disk for name, disk in arrivals.items() if name not in copies}
    if not (bases and arrivals):
        return Renames({}, set())
    return _RenameSearch(bases, arrivals, read_texts).run()


def have_nothing_in_common(one: bytes, other: bytes) -> bool:
    """Tell whether two texts share no line that has anything in it."""
    lines = set(map(bytes.strip, one.splitlines())) - {b""}
    return bool(lines) and lines.isdisjoint(map(bytes.strip, other.splitlines()))


class _RenameSearch:
    """A search pairs the bases whose names no longer have their bytes with the files whose bytes are new."""

    def __init__(self, bases: dict[str, Base], arrivals: dict[str, OnDisk], read_texts: TextReader) -> None:
        self._bases = bases
        self._arrivals = arrivals
        self._read_texts = read_texts
        self._by_inode = {disk.inode: name for name, disk in arrivals.items()}
        self._moves: dict[str, str] = {}

    def run(self) -> Renames:
        """Pair equal files, then similar ones, and return the moves that this gives."""
        displaced = self._displaced()
        leavers = [name for name in self._bases if name not in self._arrivals or name in displaced]
        targets = [name for name in self._arrivals if name not in self._bases or name in displaced]
        self._pair_equal(leavers, targets)
        self._pair_similar(*self._unpaired(leavers, targets))
        paired = set(self._moves)
        self._drop_moves_onto_others()
        originals = {(base.inode, base.disk_sha256) for base in self._bases.values()}
        moved_here = {name for name, disk in self._arrivals.items() if (disk.inode, disk.sha256) in originals}
        replaced = (paired | moved_here) & (self._bases.keys() - self._moves.keys())
        return Renames(self._moves, replaced)

    def _displaced(self) -> set[str]:
        """Return the names that hold another file now, and not an edit of their own.

        An inode alone proves nothing, since a disk soon gives that of a replaced file to the next new one.
        """
        hashes = {disk.sha256 for disk in self._arrivals.values()}
        displaced = set()
        doubtful = []
        for name in self._bases.keys() & self._arrivals.keys():
            base = self._bases[name]
            heir = self._heir(name)
            if heir and self._arrivals[heir].sha256 == base.disk_sha256:
                displaced.add(name)
            elif heir or base.disk_sha256 in hashes:
                doubtful.append(name)
        for name, before in self._agreed_pieces(doubtful):
            here = self._pieces_on_disk(name)
            heir = self._heir(name)
            is_rewritten = (before & here).total() < SIMILAR * before.total()
            there: _Pieces = Counter()
            if heir and heir not in self._bases:
                there = self._pieces_on_disk(heir)
            if is_rewritten or _similarity(before, there) > _similarity(before, here):
                displaced.add(name)
        return displaced

    def _heir(self, name: str) -> str | None:
        """Return the other name that has this file's inode now."""
        heir = self._by_inode.get(self._bases[name].inode)
        if heir is None or not self._may_move(name, heir):
            return None
        return heir

    def _may_move(self, old: str, new: str) -> bool:
        """Rule out a backup such as `a.md.bak`, which an editor leaves beside the file that it has saved."""
        return not (old in self._arrivals and new.startswith(old))

    def _unpaired(self, leavers: list[str], targets: list[str]) -> tuple[list[str], list[str]]:
        taken = set(self._moves.values())
        return [name for name in leavers if name not in self._moves], [name for name in targets if name not in taken]

    def _pair_equal(self, leavers: list[str], targets: list[str]) -> None:
        """Pair files with the same bytes. Among several, the inode decides, then the name's last part, then order."""
        likenesses: list[Callable[[str, str | None], object]] = [
            lambda _name, inode: inode,
            lambda name, _inode: name.rpartition("/")[2],
            lambda _name, _inode: None,
        ]
        for likeness in likenesses:
            leavers, targets = self._unpaired(leavers, targets)
            free = defaultdict[tuple[str, object], list[str]](list)
            for name in reversed(targets):
                disk = self._arrivals[name]
                free[disk.sha256, likeness(name, disk.inode)].append(name)
            for name in leavers:
                base = self._bases[name]
                alike = free[base.disk_sha256, likeness(name, base.inode)]
                if alike and self._may_move(name, alike[-1]):
                    self._moves[name] = alike.pop()

    def _pair_similar(self, leavers: list[str], targets: list[str]) -> None:
        """Pair files that share at least half of their text, the most similar first."""
        if not (leavers and targets):
            return
        agreed = dict(self._agreed_pieces(leavers))
        holders = defaultdict[int, list[str]](list)
        for name, pieces in agreed.items():
            for piece in pieces:
                holders[piece].append(name)
        by_inode = {self._bases[name].inode: name for name in agreed}
        ranked = []
        for new in targets:
            pieces = self._pieces_on_disk(new)
            shared = Counter[str]()
            for piece in pieces.keys() & holders.keys():
                if len(holders[piece]) <= COMMON_PIECE_FILES:
                    shared.update(dict.fromkeys(holders[piece], pieces[piece]))
            same_inode = by_inode.get(self._arrivals[new].inode)
            for old in filter(None, {same_inode, *dict(shared.most_common(CANDIDATES))}):
                score = _similarity(agreed[old], pieces)
                if score >= SIMILAR and self._may_move(old, new):
                    ranked.append((-score, old != same_inode, old, new))
        taken = set()
        for *_, old, new in sorted(ranked):
            if old not in self._moves and new not in taken:
                self._moves[old] = new
                taken.add(new)

    def _drop_moves_onto_others(self) -> None:
        """Drop each move to a name whose own file went nowhere. That file is taken to have been written over."""
        came_from = {new: old for old, new in self._moves.items()}
        for name in self._bases.keys() - self._moves.keys():
            while name in came_from:
                name = came_from.pop(name)
                del self._moves[name]

    def _agreed_pieces(self, names: list[str]) -> Iterator[tuple[str, _Pieces]]:
        texts = self._read_texts([self._bases[name].entry for name in names])
        for name, text in zip(names, texts, strict=True):
            if text:
                yield name, _pieces(text)

    def _pieces_on_disk(self, name: str) -> _Pieces:
        # A file that cannot be read now is dealt with when it is to be uploaded.
        with suppress(ChangedOnDisk, OSError):
            return _pieces(self._arrivals[name].read())
        return Counter()


def _pieces(text: bytes) -> _Pieces:
    lines = text.replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n"
    return Counter({hash(piece): len(piece) * count for piece, count in Counter(_PIECE.findall(lines)).items()})


def _similarity(one: _Pieces, other: _Pieces) -> float:
    return (one & other).total() / max(one.total(), other.total(), 1)
