"""The texts of a file. Any version is at most two decompressions away."""

from dataclasses import dataclass, fields
from datetime import datetime

from sqlalchemy import bindparam, insert, select

from codekeeper.refusal import Refusal
from codekeeper.store import frames
from codekeeper.store.database import Reader, Writer
from codekeeper.store.schema import versions
from codekeeper.text.content import Content


@dataclass(frozen=True)
class Version:
    file_key: str
    number: int
    sha256: str
    size: int
    lines: int
    created_at: datetime
    via: str


_keyframes = versions.alias("keyframes")
_of_file = versions.c.file_key == bindparam("file_key")
_is_wanted = _of_file & (versions.c.number == bindparam("number"))
_with_keyframe = versions.join(
    _keyframes, (_keyframes.c.file_key == versions.c.file_key) & (_keyframes.c.number == versions.c.keyframe)
)

_ALL = select(*(versions.c[field.name] for field in fields(Version))).order_by(versions.c.number.desc())
_ONE = _ALL.where(_is_wanted)
_WITH_HASH = _ALL.where(_of_file, versions.c.sha256 == bindparam("sha256")).limit(1)
_DOWN_FROM = _ALL.where(_of_file, versions.c.number <= bindparam("number")).limit(bindparam("limit"))
_FRAME = (
    select(versions.c.frame, versions.c.keyframe, _keyframes.c.sha256).select_from(_with_keyframe).where(_is_wanted)
)
_CHAIN = (
    select(versions.c.headroom, versions.c.keyframe, _keyframes.c.sha256).select_from(_with_keyframe).where(_is_wanted)
)
_INSERT = insert(versions)


def find_version(reader: Reader, file_key: str, number: int) -> Version | None:
    row = reader.connection.execute(_ONE, {"file_key": file_key, "number": number}).first()
    return Version(*row) if row else None


def latest_with_hash(reader: Reader, file_key: str, sha256: str) -> Version | None:
    row = reader.connection.execute(_WITH_HASH, {"file_key": file_key, "sha256": sha256}).first()
    return Version(*row) if row else None


def versions_down_from(reader: Reader, file_key: str, number: int, limit: int) -> list[Version]:
    rows = reader.connection.execute(_DOWN_FROM, {"file_key": file_key, "number": number, "limit": limit})
    return [Version(*row) for row in rows]


def load_content(reader: Reader, file_key: str, number: int, sha256: str) -> Content:
    """The text of a version whose owner the caller has checked."""
    if cached := reader.contents.get(sha256):
        return cached
    row = reader.connection.execute(_FRAME, {"file_key": file_key, "number": number}).first()
    if row is None:
        raise _damaged(number)
    frame, keyframe, keyframe_sha256 = row
    base = None if keyframe == number else load_content(reader, file_key, keyframe, keyframe_sha256).data
    try:
        content = Content.from_utf8(frames.unpack(frame, base))
    except (frames.DamagedFrame, UnicodeDecodeError):
        raise _damaged(number) from None
    if content.sha256 != sha256:
        raise _damaged(number)
    reader.contents.put(sha256, content)
    return content


def add_version(writer: Writer, file_key: str, number: int, content: Content, at: datetime) -> None:
    version = Version(file_key, number, content.sha256, len(content.data), content.lines.count, at, writer.author.via)
    stored = _as_delta(writer, file_key, number, content) or _as_keyframe(number, content)
    writer.connection.execute(_INSERT, {**vars(version), **stored})
    writer.contents.put(content.sha256, content)


def _as_keyframe(number: int, content: Content) -> dict[str, object]:
    frame = frames.pack(content.data)
    return {"keyframe": number, "headroom": len(frame), "frame": frame}


def _as_delta(writer: Writer, file_key: str, number: int, content: Content) -> dict[str, object] | None:
    """None once the deltas of the current keyframe would outweigh it."""
    if number == 1:
        return None
    headroom, keyframe, sha256 = writer.connection.execute(_CHAIN, {"file_key": file_key, "number": number - 1}).one()
    base = load_content(writer, file_key, keyframe, sha256).data
    if len(base) < frames.MIN_BASE_BYTES:
        return None
    frame = frames.pack(content.data, base)
    if len(frame) > headroom:
        return None
    return {"keyframe": keyframe, "headroom": headroom - len(frame), "frame": frame}


def _damaged(number: int) -> Refusal:
    return Refusal("storage_unavailable", f"Version {number} is damaged in the store. Run `codekeeper check`.")
