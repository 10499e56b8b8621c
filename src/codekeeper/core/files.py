"""This module finds a saved file and reads it. `listings` lists files, and `edits` changes them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from codekeeper import limits
from codekeeper.core.access import find_in_any_space, reading
from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.refusal_codes import Code
from codekeeper.store.content.fences import first_visible_version
from codekeeper.store.content.files import (
    File,
    FileFilter,
    count_files,
    file_at_version,
    find_by_key,
    find_file,
    find_renamed,
    find_trashed,
    recent_names,
)
from codekeeper.store.content.notes import Note
from codekeeper.store.content.versions import Pending, Version, load_content, load_exact
from codekeeper.store.database import Reader
from codekeeper.text.content import Content
from codekeeper.text.decoding import UTF8, Encoding, encode
from codekeeper.text.media import Attachment
from codekeeper.text.names import CONTROL_CHARACTERS, clean_name, similar_names

_KEY = re.compile(r"[0-9a-f]{16}")

# A file's key, and then the number of a version.
_ID = re.compile(r"([0-9a-f]{16})([0-9a-f]{8})")


@dataclass(frozen=True)
class Labels:
    """Labels are what is said about a file. None leaves a label as it is.

    Only the import of a backup builds these from unchecked input, to keep a description of any length.
    """

    language: str | None = None
    description: str | None = None
    tags: tuple[str, ...] | None = None

    @classmethod
    def parse(
        cls, *, language: str | None = None, description: str | None = None, tags: Iterable[str] | None = None
    ) -> Self:
        """Check the labels that a caller gave, and return them as they are stored."""
        if description is not None and len(description) > limits.DESCRIPTION_CHARS:
            raise Refusal(
                "description_too_long",
                "Shorten the description.",
                max_chars=limits.DESCRIPTION_CHARS,
                actual_chars=len(description),
            )
        language = _word("language", language or "", limits.LANGUAGE_CHARS).lower() or None
        if tags is None:
            return cls(language, description)
        return cls(language, description, _tags(tags))


NO_LABELS = Labels()


def find(actor: Actor, name: str, version: int | None = None) -> File | None:
    """Return the live file of that name, at `version` or else at its newest. Return None if there is none."""
    with reading(actor, name) as reader:
        file = find_file(reader, name)
        if file and version:
            return file_at_version(reader, file, version)
        return file


def get(actor: Actor, name: str, *, code: Code = "not_found", trashed_too: bool = False) -> File:
    """Return the live file of that name. The refusal says what may have been meant."""
    with reading(actor, name) as reader:
        file = find_file(reader, name)
        if file is None and trashed_too:
            file = find_trashed(reader, name)
        if file is None:
            raise missing_file(reader, name, code)
        return file


def by_key(actor: Actor, key: str) -> File | None:
    """Return the live or trashed file with this key, at its newest version."""
    if not _KEY.fullmatch(key):
        return None
    return find_in_any_space(actor, lambda reader: find_by_key(reader, key))


def by_id(actor: Actor, file_id: str, version: int | None = None) -> File | None:
    """Return the live or trashed file with this id, at `version` or else at the version that the id names."""
    parts = _ID.fullmatch(file_id.strip().lower())
    if parts is None:
        return None
    key = parts[1]
    number = version or int(parts[2], 16)

    def find(reader: Reader) -> File | None:
        file = find_by_key(reader, key)
        if file is None:
            return None
        return file_at_version(reader, file, number)

    return find_in_any_space(actor, find)


def at_version(actor: Actor, newest: File, number: int | None) -> File:
    """Return a file as it was at a version, or with no number as it is. Refuses a version that it lacks."""
    if number is None:
        return newest
    with reading(actor, newest.name) as reader:
        return require_version(reader, newest, number)


def text(actor: Actor, file: File | Note) -> Content:
    """Return the text of a version of a file or a note."""
    with reading(actor) as reader:
        return content_of(reader, file)


def stored_bytes(actor: Actor, file: File) -> bytes:
    """Return the bytes that a version's hash is of: a text as UTF-8, or an attachment's own."""
    if file.media_type:
        return original_bytes(actor, file)
    return text(actor, file).data


def original_bytes(actor: Actor, file: File) -> bytes:
    """Return a version in the encoding that it came in. Refuses if an edit added what that cannot hold."""
    with reading(actor) as reader:
        if file.media_type:
            return attachment_of(reader, file).data
        content = content_of(reader, file)
    if Encoding(file.encoding, file.bom) == UTF8:
        return content.data
    return encode(content.text, file.encoding, file.bom)


def download(actor: Actor, file: File) -> bytes:
    """Return a version's original bytes, or UTF-8 once its encoding cannot hold the text."""
    try:
        return original_bytes(actor, file)
    except Refusal:
        return text(actor, file).data


def missing_file(reader: Reader, name: str, code: Code = "not_found") -> Refusal:
    """Return the refusal for a name that no live file has. It says where the file went, or what is near."""
    if find_trashed(reader, name):
        return Refusal(code, "That file is in the trash.", "restore_file", in_trash=True)
    moved = find_renamed(reader, name)
    if moved:
        return Refusal(code, f"That file was renamed to {moved.name}.", renamed_to=moved.name)
    if count_files(reader, FileFilter(f"{clean_name(name)}/")):
        return Refusal(code, "That is a folder. To move or delete all of it, end its name with /.")
    near = similar_names(clean_name(name), recent_names(reader))
    details = {"suggestions": near} if near else {}
    return Refusal(code, "No saved file has that name.", "list_files", **details)


def missing_id() -> Refusal:
    """Return the refusal for an id that no file within reach has."""
    return Refusal("not_found", "No saved file has that id.", "list_files")


def require_version(reader: Reader, file: File, number: int) -> File:
    """Return a file as it was at a version. The refusal says which versions the reader may see."""
    old = file_at_version(reader, file, number)
    if old:
        return old
    first = first_visible_version(reader, file.key)
    hint = f"The file has versions {first} to {file.version}."
    raise Refusal("version_not_found", hint, latest_version=file.version)


def content_of(reader: Reader, version: File | Note | Version, pending: Pending | None = None) -> Content:
    """Return the text of a file's or a note's version. Refuses an attachment."""
    if isinstance(version, Note):
        subject = version.id
        number = version.version
    elif version.media_type:
        raise not_text(version.media_type)
    elif isinstance(version, File):
        subject = version.key
        number = version.version
    else:
        subject = version.subject
        number = version.number
    content = load_content(reader, subject, number, version.sha256, pending or {})
    if content is None:
        raise _gone()
    return content


def attachment_of(reader: Reader, file: File, pending: Pending | None = None) -> Attachment:
    """Return the bytes of an attachment's version."""
    data = load_exact(reader, file.key, file.version, file.sha256, pending or {})
    if data is None or not file.media_type:
        raise _gone()
    return Attachment(data, file.media_type)


def not_text(media_type: str) -> Refusal:
    """Return the refusal for treating an attachment as a text."""
    return Refusal("not_text", "This is an attachment, not text. It can only be replaced whole.", media_type=media_type)


def _gone() -> Refusal:
    hint = "That text was purged, redacted or rejected while it was being read. If not, run `codekeeper check`."
    return Refusal("not_found", hint)


def _tags(tags: Iterable[str]) -> tuple[str, ...]:
    words = [_word("tags", tag, limits.TAG_CHARS) for tag in tags]
    cleaned = tuple(dict.fromkeys(word for word in words if word))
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
