"""These functions show a repository, its files and the changes between two commits in answers."""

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
    """Return a path as it is, or if it is long an abbreviation that the tools take in its place."""
    if size(path) <= ECHOED_BYTES:
        return path
    return abbreviated("/".join(part for part in path.split("/") if part not in ("", ".")))


def short_ref(at: Revision) -> str:
    """Return a revision's ref, or its commit if the ref is too long to repeat."""
    if size(at.ref) > ECHOED_BYTES:
        return at.commit
    return at.ref


def revision(at: Revision) -> Json:
    """Return the keys that say which ref was read, and which commit that was."""
    return {"ref": short_ref(at), "resolved_commit": at.commit}


def repo_file_meta(file: FileAtRevision) -> Json:
    """Return a repository file's path, revision and size, and its type unless it is a plain file."""
    meta = {"path": file.entry.path} | revision(file.revision) | {"size": file.size.real}
    if file.entry.kind != "file":
        meta["type"] = file.entry.kind
    return meta


@dataclass(frozen=True)
class RepoFileEnvelope:
    """This is the envelope of a repository's file. It is `lossy` if some bytes could not be decoded."""

    meta: Json
    lossy: bool
    is_published: bool

    def text(self, content: str, line_range: Json | None = None) -> Json:
        """Return the file and its text, with the range of lines if that is only a part."""
        answer = self.view("ok") | {"content": content}
        if line_range:
            answer["range"] = line_range
        return answer

    def view(self, status: str) -> Json:
        """Return the status and the file without its text."""
        return {"ok": True, "status": status, "file": self.meta} | _lossiness(self.lossy, LOSSY_HINT)

    def too_large(self) -> Json:
        """Return the file, and for a published page also the tool that reads it by section."""
        if self.is_published:
            return {"file": self.meta, "read_with": DOCS_GET_SECTION}
        return {"file": self.meta}


@dataclass(frozen=True)
class PageEnvelope:
    """This is the envelope of a published page, whose keys are all at the top of the answer."""

    about: Json
    lossy: bool

    def text(self, content: str, line_range: Json | None = None) -> Json:
        """Return the page with a range of its lines."""
        return self.view("ok") | {"content": content, "range": line_range}

    def view(self, status: str) -> Json:
        """Return the keys that name the page. Its answers have no status."""
        return {"ok": True} | self.about | _lossiness(self.lossy, "Bytes that are not UTF-8 show as U+FFFD.")

    def too_large(self) -> Json:
        """Return the keys that name the page."""
        return self.about


class PageDocument(Document):
    """This is the document of a published page, which `docs_get_section` reads."""

    def next(self, request: Request, **mode: Any) -> Json:
        """Return a read in another mode. Its tool has no `toc`: that is what it answers when no mode is sent."""
        return super().next(request, **mode | {"toc": None})


def repo_row(mirrored: Mirrored) -> Json:
    """Describe a repository, and how its last sync went."""
    repo = mirrored.repo
    status = mirrored.status
    row = {
        "repo_name": repo.name,
        "repo_url": mirrored.url,
        "default_branch": status.default_branch,
        "last_sync_time": timestamp(status.synced_at) if status.synced_at else None,
        "last_synced_sha": status.head,
        "total_files": status.total_files,
        "sync_status": status.state,
    }
    if repo.docs_folder is not None:
        row["docs_folder"] = repo.docs_folder or "."
    if status.error:
        row["sync_error"] = status.error
    return row


@dataclass(frozen=True)
class Patches:
    """This pages the changes between two commits.

    Each file is listed once, and the answers' patches rejoin with nothing between them.

    A place is the index of a change, and how many characters of its patch have been sent.
    """

    request: Request
    about: Json
    pin: str
    changes: Sequence[FileChange]
    patch_of: Callable[[FileChange], Patch]
    counts_only: bool = False

    def answer(self, deadline: float) -> Json:
        """Return as many files and patches as fit before the deadline, or a piece of one that is too long."""
        first, offset = self.request.place(int, int) or (0, 0)
        if offset and (first >= len(self.changes) or offset >= len(self._patch(first).text)):
            raise invalid_cursor()

        def items() -> Iterator[Item]:
            # The first comes however late it is, so that every answer makes progress.
            if first < len(self.changes):
                yield self._item(first, offset)
            for index in range(first + 1, len(self.changes)):
                if time.monotonic() >= deadline:
                    yield OutOfTime(None, (index, 0))
                    return
                yield self._item(index, 0)

        answer = fill(self.request, items(), self._shape, pin=self.pin)
        if self.request.fits(answer):
            return answer
        return self._piece(first, offset)

    def _shape(self, rows: list[Any], more: bool) -> Json:
        answer = self.about | {"total": len(self.changes), "files": [file for file, _ in rows if file]}
        if not self.counts_only:
            answer["patch"] = "".join(text for _, text in rows)
        return answer | {"truncated": False}

    def _item(self, index: int, offset: int) -> Item:
        """Return an item whose row is a file and its patch. A patch that goes on from an offset has no file."""
        if self.counts_only:
            return Item((self._file(index), ""), (index, 0), lambda: [(_with_short_paths(self._file(index)), "")])
        # More than this cannot fit, so a piece of a long patch costs no more than the piece.
        text = self._patch(index).text[offset : offset + self.request.budget]
        file = self._file(index) if offset == 0 else None
        return Item((file, text), (index, offset))

    def _piece(self, index: int, offset: int) -> Json:
        """Answer with a piece of a patch that is too long to go alone. It ends at a line's end where it can."""
        text = self._patch(index).text
        file = self._file(index) if offset == 0 else None
        if file and size(file) > self.request.budget // 4:
            file = _with_short_paths(file)

        def answer(piece: str, stop: int) -> Json:
            return self._shape([(file, piece)], True) | cut() | {"next": self.request.next(self.pin, (index, stop))}

        room = self.request.budget - size(answer("", len(text)))
        stop = max(offset + 1, fitting_end(text, offset, len(text) - 1, room))
        stop = text.rfind("\n", offset, stop) + 1 or stop
        return answer(text[offset:stop], stop)

    def _file(self, index: int) -> Json:
        change = self.changes[index]
        patch = self._patch(index)
        row = {"path": change.path, "status": change.status, "additions": patch.additions, "deletions": patch.deletions}
        if change.status == "renamed":
            row["old_path"] = change.paths[0]
        if patch.omitted:
            row["omitted"] = patch.omitted
        if patch.lossy:
            row["lossy"] = True
        return row

    def _patch(self, index: int) -> Patch:
        return self.patch_of(self.changes[index])


def _with_short_paths(file: Json) -> Json:
    return file | {key: short_path(file[key]) for key in ("path", "old_path") if key in file}


def _lossiness(lossy: bool, hint: str) -> Json:
    return {"lossy": True, "hint": hint} if lossy else {}
