"""The changes between two commits. Each file is listed once, and the answers' patches rejoin with nothing between."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from codekeeper.answers.budget import Json, cut, fitting_end, size
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.repo_files import short_path
from codekeeper.answers.request import Place, Request, invalid_cursor
from codekeeper.git import Change, Patch, Snapshot
from codekeeper.text.content import Content, ContentCache


class _CachedPatch(Content):
    def __init__(self, patch: Patch) -> None:
        super().__init__(patch.text)
        self.patch = patch


@dataclass(frozen=True)
class Patches:
    """A place is the index of a change, and how many characters of its patch have been sent."""

    request: Request
    about: Json
    pin: str
    head: Snapshot
    changes: Sequence[Change]
    contents: ContentCache

    def answer(self, deadline: float) -> Json:
        first, offset = self.request.place(int, int) or (0, 0)
        if offset and (first >= len(self.changes) or offset >= len(self._patch(first).text)):
            raise invalid_cursor()
        stopped_at: Place | None = None

        def items() -> Iterator[Item]:
            nonlocal stopped_at
            yield from (self._item(index, offset) for index in range(first, len(self.changes))[:1])
            for index in range(first + 1, len(self.changes)):
                if time.monotonic() >= deadline:
                    stopped_at = (index, 0)
                    return
                yield self._item(index, 0)

        answer = fill(self.request, items(), self._shape, pin=self.pin, stopped_at=lambda: stopped_at)
        return answer if size(answer) <= self.request.budget else self._piece(first, offset)

    def _shape(self, rows: list[Any], more: bool) -> Json:
        files, patch = [file for file, _ in rows if file], "".join(text for _, text in rows)
        return self.about | {"total": len(self.changes), "files": files, "patch": patch, "truncated": False}

    def _item(self, index: int, offset: int) -> Item:
        # More than this cannot fit, so a piece of a long patch costs no more than the piece.
        text = self._patch(index).text[offset : offset + self.request.budget]
        return Item((None if offset else self._file(index), text), (index, offset))

    def _piece(self, index: int, offset: int) -> Json:
        """Of a patch that is too long to go alone. It ends at a line's end where it can."""
        text = self._patch(index).text
        file = None if offset else self._file(index)
        if file and size(file) > self.request.budget // 4:
            file |= {key: short_path(file[key]) for key in ("path", "old_path") if key in file}

        def answer(piece: str, stop: int) -> Json:
            return self._shape([(file, piece)], True) | cut() | {"next": self.request.next(self.pin, (index, stop))}

        room = self.request.budget - size(answer("", len(text)))
        stop = max(offset + 1, fitting_end(text, offset, len(text) - 1, room))
        stop = text.rfind("\n", offset, stop) + 1 or stop
        return answer(text[offset:stop], stop)

    def _file(self, index: int) -> Json:
        change, patch = self.changes[index], self._patch(index)
        row = {"path": change.path, "status": change.status, "additions": patch.additions, "deletions": patch.deletions}
        renamed = {"old_path": change.paths[0]} if change.status == "renamed" else {}
        omitted = {"omitted": patch.omitted} if patch.omitted else {}
        return row | renamed | omitted | ({"lossy": True} if patch.lossy else {})

    def _patch(self, index: int) -> Patch:
        change = self.changes[index]
        if isinstance(cached := self.contents.get(change), _CachedPatch):
            return cached.patch
        patch = self.head.patch(change)
        self.contents.put(change, _CachedPatch(patch))
        return patch
