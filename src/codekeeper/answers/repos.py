"""A repository, its files and the changes between two commits, as answers show them."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from codekeeper.answers.budget import Json, cut, fitting_end, size, timestamp
from codekeeper.answers.document import Document
from codekeeper.answers.paging import Item, OutOfTime, fill
from codekeeper.answers.request import Request, invalid_cursor
from codekeeper.core.records import FileChange, Patch, abbreviated
from codekeeper.core.repo_files import FileAtRevision
from codekeeper.core.repos import Mirrored, Revision

GET_REPO_FILE = "codekeeper_get_repo_file"
DOCS_GET_SECTION = "codekeeper_docs_get_section"
LOSSY_HINT = "Bytes that this encoding cannot read show as U+FFFD. Send the file's own as encoding, such as cp1255."
NO_FILE_HINT = "file_pattern selects no file here. Globs work as in ripgrep: *.py,*.md or src/**/*.ts or !*.test.ts."

# A longer path or ref is not repeated in `next`: an abbreviation, or the commit, says as much.
ECHOED_BYTES = 256


def short_path(path: str) -> str:
    if size(path) <= ECHOED_BYTES:
        return path
    return abbreviated("/".join(part for part in path.split("/") if part not in ("", ".")))


def short_ref(at: Revision) -> str:
    return at.ref if size(at.ref) <= ECHOED_BYTES else at.commit


def revision(at: Revision) -> Json:
    return {"ref": short_ref(at), "resolved_commit": at.commit}


def repo_file_meta(file: FileAtRevision) -> Json:
    meta = {"path": file.entry.path} | revision(file.revision) | {"size": file.size.real}
    if file.entry.kind != "file":
        meta["type"] = file.entry.kind
    return meta


@dataclass(frozen=True)
class RepoFileEnvelope:
    meta: Json
    lossy: bool
    is_published: bool

    def text(self, content: str, line_range: Json | None = None) -> Json:
        return self.view("ok") | {"content": content} | ({"range": line_range} if line_range else {})

    def view(self, status: str) -> Json:
        return {"ok": True, "status": status, "file": self.meta} | _lossiness(self.lossy, LOSSY_HINT)

    def too_large(self) -> Json:
        return {"file": self.meta} | ({"read_with": DOCS_GET_SECTION} if self.is_published else {})


@dataclass(frozen=True)
class PageEnvelope:
    """That of a published page, whose keys are all at the top."""

    about: Json
    lossy: bool

    def text(self, content: str, line_range: Json | None = None) -> Json:
        return self.view("ok") | {"content": content, "range": line_range}

    def view(self, status: str) -> Json:
        return {"ok": True} | self.about | _lossiness(self.lossy, "Bytes that are not UTF-8 show as U+FFFD.")

    def too_large(self) -> Json:
        return self.about


class PageDocument(Document):
    def next(self, request: Request, **mode: Any) -> Json:
        """Its tool has no `toc`: that is what it answers when no other mode is sent."""
        return super().next(request, **mode | {"toc": None})


def repo_row(mirrored: Mirrored) -> Json:
    repo, status = mirrored.repo, mirrored.status
    row = {
        "repo_name": repo.name,
        "repo_url": mirrored.url,
        "default_branch": status.default_branch,
        "last_sync_time": status.synced_at and timestamp(status.synced_at),
        "last_synced_sha": status.head,
        "total_files": status.total_files,
        "sync_status": status.state,
    }
    docs = {} if repo.docs_folder is None else {"docs_folder": repo.docs_folder or "."}
    return row | docs | ({"sync_error": status.error} if status.error else {})


@dataclass(frozen=True)
class Patches:
    """Each file is listed once, and the answers' patches rejoin with nothing between them.

    A place is the index of a change, and how many characters of its patch have been sent.
    """

    request: Request
    about: Json
    pin: str
    changes: Sequence[FileChange]
    patch_of: Callable[[FileChange], Patch]
    counts_only: bool = False

    def answer(self, deadline: float) -> Json:
        first, offset = self.request.place(int, int) or (0, 0)
        if offset and (first >= len(self.changes) or offset >= len(self._patch(first).text)):
            raise invalid_cursor()

        def items() -> Iterator[Item]:
            yield from (self._item(index, offset) for index in range(first, len(self.changes))[:1])
            for index in range(first + 1, len(self.changes)):
                if time.monotonic() >= deadline:
                    yield OutOfTime(None, (index, 0))
                    return
                yield self._item(index, 0)

        answer = fill(self.request, items(), self._shape, pin=self.pin)
        return answer if self.request.fits(answer) else self._piece(first, offset)

    def _shape(self, rows: list[Any], more: bool) -> Json:
        files, patch = [file for file, _ in rows if file], "".join(text for _, text in rows)
        text = {} if self.counts_only else {"patch": patch}
        return self.about | {"total": len(self.changes), "files": files} | text | {"truncated": False}

    def _item(self, index: int, offset: int) -> Item:
        if self.counts_only:
            return Item((self._file(index), ""), (index, 0), lambda: [(_with_short_paths(self._file(index)), "")])
        # More than this cannot fit, so a piece of a long patch costs no more than the piece.
        text = self._patch(index).text[offset : offset + self.request.budget]
        return Item((None if offset else self._file(index), text), (index, offset))

    def _piece(self, index: int, offset: int) -> Json:
        """Of a patch that is too long to go alone. It ends at a line's end where it can."""
        text = self._patch(index).text
        file = None if offset else self._file(index)
        if file and size(file) > self.request.budget // 4:
            file = _with_short_paths(file)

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
        return self.patch_of(self.changes[index])


def _with_short_paths(file: Json) -> Json:
    return file | {key: short_path(file[key]) for key in ("path", "old_path") if key in file}


def _lossiness(lossy: bool, hint: str) -> Json:
    return {"lossy": True, "hint": hint} if lossy else {}
