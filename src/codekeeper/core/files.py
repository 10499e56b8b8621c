"""Saved files: finding one, reading it, and listing them. `edits` changes them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple, Self

from codekeeper import limits
from codekeeper.core.access import Actor, looking, reading, space_of_pattern, spaces
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import (
    File,
    FileFilter,
    count_files,
    file_at_version,
    files_by_change,
    files_by_name,
    find_by_key,
    find_file,
    find_renamed,
    find_trashed,
    names_of,
    recent_names,
)
from codekeeper.store.content.sources import Encoding, encoding_of
from codekeeper.store.content.versions import Pending, Version, damaged_version, load_bytes, load_content
from codekeeper.store.database import Reader
from codekeeper.text.content import Content
from codekeeper.text.decoding import encode
from codekeeper.text.match.globs import FilePattern
from codekeeper.text.media import Attachment
from codekeeper.text.names import CONTROL_CHARACTERS, SHARED, clean_name, similar_names, storable

_KEY = re.compile(r"[0-9a-f]{16}")

_ID = re.compile(r"([0-9a-f]{16})([0-9a-f]{8})")


@dataclass(frozen=True)
class Labels:
    """What is said about a file. None leaves a label as it is.

    Only the import of a backup builds these directly, to keep a description of any length.
    """

    language: str | None = None
    description: str | None = None
    tags: tuple[str, ...] | None = None

    @classmethod
    def parse(
        cls, *, language: str | None = None, description: str | None = None, tags: Iterable[str] | None = None
    ) -> Self:
        if description is not None and len(description) > limits.DESCRIPTION_CHARS:
            raise Refusal(
                "description_too_long",
                "Shorten the description.",
                max_chars=limits.DESCRIPTION_CHARS,
                actual_chars=len(description),
            )
        language = _word("language", language or "", limits.LANGUAGE_CHARS).lower() or None
        return cls(language, description, None if tags is None else _tags(tags))


NO_LABELS = Labels()


class Position(NamedTuple):
    """Where a listing goes on: the event that fixed its order, how many files matched then, and a file's last event."""

    as_of: int
    total: int
    event: int


@dataclass(frozen=True)
class Listing:
    as_of: int
    total: int
    files: list[File]

    def position(self, file: File) -> Position:
        return Position(self.as_of, self.total, file.last_event)


def find(actor: Actor, name: str, version: int | None = None) -> File | None:
    with reading(actor, name) as reader:
        file = find_file(reader, name)
        return file_at_version(reader, file, version) if file and version else file


def get(actor: Actor, name: str, *, code: str = "not_found", trashed_too: bool = False) -> File:
    """The live file of that name. The refusal says what may have been meant."""
    with reading(actor, name) as reader:
        if file := find_file(reader, name) or (find_trashed(reader, name) if trashed_too else None):
            return file
        raise missing_file(reader, name, code)


def by_key(actor: Actor, key: str) -> File | None:
    """Live or trashed, at its newest version."""
    return looking(actor, lambda reader: find_by_key(reader, key)) if _KEY.fullmatch(key) else None


def by_id(actor: Actor, file_id: str, version: int | None = None) -> File | None:
    """Live or trashed, at `version` or else at the version that the id names."""
    if (parts := _ID.fullmatch(file_id.strip().lower())) is None:
        return None

    def find(reader: Reader) -> File | None:
        file = find_by_key(reader, parts[1])
        return file and file_at_version(reader, file, version or int(parts[2], 16))

    return looking(actor, find)


def at_version(actor: Actor, newest: File, number: int | None) -> File:
    """With no number, the file itself."""
    if number is None:
        return newest
    with reading(actor) as reader:
        return require_version(reader, newest, number)


def text(actor: Actor, file: File) -> Content:
    with reading(actor) as reader:
        return content_of(reader, file)


def stored_bytes(actor: Actor, file: File) -> bytes:
    """Those that its hash is of: UTF-8, or an attachment's own."""
    return original_bytes(actor, file) if file.media_type else text(actor, file).data


def original_bytes(actor: Actor, file: File) -> bytes:
    """In the encoding that it was imported or uploaded in. Refuses if that cannot hold the text any more."""
    with reading(actor) as reader:
        if file.media_type:
            return attachment_of(reader, file).data
        content, encoding = content_of(reader, file), encoding_of(reader, file)
    return content.data if encoding == Encoding() else encode(content.text, encoding.name, encoding.bom)


def download(actor: Actor, file: File) -> bytes:
    """Its original bytes, or UTF-8 once its encoding cannot hold the text."""
    try:
        return original_bytes(actor, file)
    except Refusal:
        return text(actor, file).data


def latest(
    actor: Actor,
    limit: int,
    wanted: FileFilter | None = None,
    *,
    skip: int = 0,
    start: Position | None = None,
    file_pattern: str | None = None,
    among: Container[str] | None = None,
) -> Listing:
    """Last changed first. From a `start`, in the order that they had when the listing began."""
    wanted = wanted or FileFilter()
    with reading(actor, space_of_pattern(actor, file_pattern, wanted.prefix)) as reader:
        as_of, total = start[:2] if start else count_files(reader, wanted)
        if file_pattern or among is not None:
            every = files_by_change(
                reader, wanted, as_of=as_of, start=start.event if start else as_of, limit=limits.VERSIONS
            )
            matches = _matcher(file_pattern, among)
            chosen = [file for file in every if matches(file.name)]
            return Listing(as_of, total if start else len(chosen), chosen[skip : skip + limit])
        listed = files_by_change(
            reader, wanted, as_of=as_of, start=start.event if start else as_of, limit=limit, skip=skip
        )
    return Listing(as_of, total, listed)


def count(actor: Actor, wanted: FileFilter) -> int:
    with reading(actor, wanted.prefix) as reader:
        return count_files(reader, wanted)[1]


def by_name(
    actor: Actor, wanted: FileFilter, file_pattern: str | None = None, among: Container[str] | None = None
) -> list[File]:
    matches = _matcher(file_pattern, among)
    with reading(actor, space_of_pattern(actor, file_pattern, wanted.prefix)) as reader:
        return [file for file in files_by_name(reader, wanted) if matches(file.name)]


def tree(
    actor: Actor,
    wanted: FileFilter,
    *,
    file_pattern: str | None = None,
    depth: int = 0,
    among: Container[str] | None = None,
) -> Counter[str]:
    """Names in order and relative to the prefix, each with its number of files.

    What lies deeper than `depth` is folded into its folder, whose name ends in a slash.
    """
    is_all_shared = wanted.prefix in (SHARED, SHARED.rstrip("/"))
    names: Iterable[str] = ()
    for space in spaces(actor) if is_all_shared else [space_of_pattern(actor, file_pattern, wanted.prefix)]:
        with reading(actor, space) as reader:
            names = chain(names, names_of(reader, wanted))
    names = filter(_matcher(file_pattern, among), names)
    skipped = len(unicodedata.normalize("NFC", wanted.prefix or ""))
    # A prefix without its slash leaves that at the start.
    folded = re.compile(rf"/?(?:[^/]+/){{{depth}}}|.*" if depth else ".*", re.DOTALL)
    return Counter(found[0] for name in names if (found := folded.match(name, skipped)))


def latest_names(actor: Actor, limit: int) -> list[str]:
    """Of the files last changed. The spaces take turns."""
    each = []
    for space in spaces(actor):
        with reading(actor, space) as reader:
            each.append(recent_names(reader, limit))
    return list(filter(None, chain(*zip_longest(*each))))[:limit]


def names_like(actor: Actor, typed: str) -> list[str]:
    """The names in every space that hold `typed`, in any case.

    First come those that start with it, then those whose last part does, and among equals the shortest.
    """
    wanted = storable(typed).casefold()
    found = []
    for space in spaces(actor):
        with reading(actor, space) as reader:
            found += [
                (folded, name) for name in names_of(reader, FileFilter()) if wanted in (folded := name.casefold())
            ]

    def rank(pair: tuple[str, str]) -> tuple[bool, bool, int]:
        return not pair[0].startswith(wanted), not pair[0].rpartition("/")[2].startswith(wanted), len(pair[0])

    return [name for _, name in sorted(found, key=rank)]


def missing_file(reader: Reader, name: str, code: str = "not_found") -> Refusal:
    if find_trashed(reader, name):
        return Refusal(code, "That file is in the trash.", "restore_file", in_trash=True)
    if moved := find_renamed(reader, name):
        return Refusal(code, f"That file was renamed to {moved.name}.", renamed_to=moved.name)
    if count_files(reader, FileFilter(f"{clean_name(name)}/"))[1]:
        return Refusal(code, "That is a folder. To move or delete all of it, end its name with /.")
    near = similar_names(clean_name(name), recent_names(reader))
    return Refusal(code, "No saved file has that name.", "list_files", **({"suggestions": near} if near else {}))


def missing_id() -> Refusal:
    return Refusal("not_found", "No saved file has that id.", "list_files")


def current(reader: Reader, file: File, *, trashed_too: bool = False) -> File:
    """A file that was found earlier, as it is now."""
    found = find_by_key(reader, file.key)
    if found is None:
        raise missing_id()
    if found.deleted_at and not trashed_too:
        raise Refusal("in_trash", "This file is in the trash. Restore it first.")
    return found


def require_version(reader: Reader, file: File, number: int) -> File:
    if old := file_at_version(reader, file, number):
        return old
    raise Refusal("version_not_found", f"The file has versions 1 to {file.version}.", latest_version=file.version)


def content_of(reader: Reader, file: File | Version, pending: Pending | None = None) -> Content:
    """Refuses an attachment."""
    if file.media_type:
        raise not_text(file.media_type)
    key, number = (file.key, file.version) if isinstance(file, File) else (file.subject, file.number)
    if content := load_content(reader, key, number, file.sha256, pending or {}):
        return content
    raise damaged_version(number)


def attachment_of(reader: Reader, file: File, pending: Pending | None = None) -> Attachment:
    if not file.media_type or (data := load_bytes(reader, file.key, file.version, pending or {})) is None:
        raise damaged_version(file.version)
    return Attachment(data, file.media_type)


def not_text(media_type: str) -> Refusal:
    return Refusal("not_text", "This is an attachment, not text. It can only be replaced whole.", media_type=media_type)


def _matcher(file_pattern: str | None, among: Container[str] | None) -> Callable[[str], bool]:
    """Whether a name matches the pattern and is among those names, where either is given."""
    matches: Callable[[str], bool] = FilePattern(file_pattern).matches if file_pattern else bool
    return matches if among is None else lambda name: name in among and matches(name)


def _tags(tags: Iterable[str]) -> tuple[str, ...]:
    cleaned = tuple(dict.fromkeys(filter(None, (_word("tags", tag, limits.TAG_CHARS) for tag in tags))))
    if len(cleaned) > limits.TAGS:
        raise _invalid("tags", f"A file has at most {limits.TAGS} tags.")
    return cleaned


def _word(argument: str, word: str, max_chars: int) -> str:
    word = word.strip()
    if len(word) > max_chars or CONTROL_CHARACTERS.search(word):
        raise _invalid(argument, f"In {argument}, use at most {max_chars} characters and no control character.")
    return unicodedata.normalize("NFC", word)


def _invalid(argument: str, message: str) -> Refusal:
    return Refusal("invalid_arguments", message, problems=[{"loc": [argument], "msg": message}])
