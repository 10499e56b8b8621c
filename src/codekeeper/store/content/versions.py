"""This module stores each version of a file or note as a zstd frame: a keyframe, or a delta against an earlier one.

The deltas skip, as in Subversion. Every fourth version is a delta against the one 4 before it, every sixteenth against
the one 16 before, and so on; the rest, against the last. So the steps of a read, and the number of times that an
appended byte is stored, both grow with the logarithm of the number of versions.
"""

import hashlib
import json
import sys
from collections import ChainMap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from sqlalchemy import BigInteger, Column, Text, bindparam, func, insert, select

from codekeeper import limits
from codekeeper.limits import KIB
from codekeeper.refusal import Refusal
from codekeeper.store.columns import Moment, columns_of, record_table, user_column
from codekeeper.store.content.events import events
from codekeeper.store.content.fences import first_visible_version
from codekeeper.store.content.overlay import FIRST_PENDING, overlay_of
from codekeeper.store.content.proposals import proposed_frame, steps_of
from codekeeper.store.database import Reader, Writer
from codekeeper.store.identity.users import users
from codekeeper.store.statements import Statement
from codekeeper.text.content import Content
from codekeeper.text.decoding import UTF8
from codekeeper.text.media import Attachment

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

# zstd refuses a shorter prefix.
MIN_BASE_BYTES = 8
# Past this size the default match finder no longer reaches across the whole base.
LONG_RANGE_BYTES = 256 * KIB
# zstd's smallest window is 2 to this power.
MIN_WINDOW_LOG = 10
SKIP = 4
# A delta of more than this share of its text is compared with a keyframe, which would end the chain.
LARGE_DELTA_SHARE = 16


@dataclass(frozen=True)
class Version:
    """This describes one version of a file or a note, without its bytes: how large it is, and who wrote it."""

    # A file's key, or a note's id.
    subject: str
    number: int
    sha256: str
    size: int
    lines: int
    created_at: datetime
    # The user's name.
    author: str
    via: str
    # The owner's event that made it.
    event: int
    media_type: str | None = None
    encoding: str = UTF8.name
    bom: bool = False


@dataclass(frozen=True)
class Packed:
    """This is a version as it is stored, with its compressed bytes."""

    number: int
    sha256: str
    size: int
    lines: int
    # The version that `frame` has as its prefix. None for a keyframe.
    base: int | None
    frame: bytes
    media_type: str | None = None
    encoding: str = UTF8.name
    bom: bool = False


versions = record_table(
    "versions",
    Packed,
    user_column("author_id"),
    Column("subject", Text),
    Column("created_at", Moment, nullable=False),
    Column("via", Text, nullable=False),
    Column("event", BigInteger, nullable=False),
    key="subject number",
)


# Versions that a write has packed and not yet stored, by subject and number.
Pending = Mapping[tuple[str, int], Packed]
_NONE_PENDING: Pending = {}
_OF_CONTENT = ("sha256", "size", "lines", "media_type", "encoding", "bom")

_of_subject = versions.c.subject == bindparam("subject")
_is_visible = _of_subject & (versions.c.number >= bindparam("first_visible"))
_VISIBLE = (
    select(*columns_of(versions, Version, author=users.c.name))
    .join(users)
    .where(_is_visible)
    .order_by(versions.c.number.desc())
)
_ONE = Statement(_VISIBLE.where(versions.c.number == bindparam("number")))
_WITH_HASH = _VISIBLE.where(versions.c.sha256.startswith(bindparam("sha256"))).limit(1)
_DOWN_FROM = _VISIBLE.where(versions.c.number <= bindparam("number")).limit(bindparam("limit"))
_PACKED = Statement(select(*columns_of(versions, Packed)).where(_of_subject, versions.c.number == bindparam("number")))
_INSERT = Statement(insert(versions))


def find_version(reader: Reader, subject: str, number: int) -> Version | None:
    """Return one version of a file or a note, unless it is behind the reader's fence."""
    proposed, last_stored = _proposed_versions(reader, subject)
    if number > last_stored:
        return next((each for each in proposed if each.number == number), None)
    row = _ONE.first(reader.connection, _visible(reader, subject) | {"number": number})
    return Version(*row) if row else None


def latest_with_hash(reader: Reader, subject: str, sha256: str) -> Version | None:
    """Return the newest visible version whose hash is `sha256`, or starts with it."""
    for version in _proposed_versions(reader, subject)[0]:
        if version.sha256.startswith(sha256):
            return version
    row = reader.connection.execute(_WITH_HASH, _visible(reader, subject) | {"sha256": sha256}).first()
    return Version(*row) if row else None


def versions_down_from(reader: Reader, subject: str, number: int, limit: int) -> list[Version]:
    """List the visible versions from that number down."""
    proposed, last_stored = _proposed_versions(reader, subject)
    wanted = _visible(reader, subject) | {"number": min(number, last_stored), "limit": limit}
    stored = [Version(*row) for row in reader.connection.execute(_DOWN_FROM, wanted)]
    return ([each for each in proposed if each.number <= number] + stored)[:limit]


def first_of_its_change(reader: Reader, subject: str, number: int) -> int:
    """Return the first version that the same change made. One change can edit a file several times."""
    version = find_version(reader, subject, number)
    if version is None:
        return number
    last = select(events.c.change_id, events.c.at).filter_by(owner_id=reader.owner_id, number=version.event).subquery()
    of_change = select(events.c.number).join(
        last, (events.c.change_id == last.c.change_id) & (events.c.at == last.c.at)
    )
    made = versions.c.event.in_(of_change.where(events.c.file_key == subject))
    first = select(func.min(versions.c.number)).where(versions.c.subject == subject, made)
    return reader.connection.scalar(first) or number


def authors_between(reader: Reader, subject: str, after: int, last: int) -> list[tuple[str, str]]:
    """List the user and `via` of those versions, each once, in the order in which they first wrote."""
    who = (users.c.name, versions.c.via)
    query = select(*who).join(versions).where(_is_visible, versions.c.number.between(after + 1, last))
    query = query.group_by(*who).order_by(func.min(versions.c.number))
    return [(name, via) for name, via in reader.connection.execute(query, _visible(reader, subject))]


def load_content(
    reader: Reader, subject: str, number: int, sha256: str, pending: Pending = _NONE_PENDING
) -> Content | None:
    """Return a version's text, from the cache if it is there, or None if there is no such version."""
    cached = reader.contents.get(sha256)
    if cached:
        return cached
    data = load_exact(reader, subject, number, sha256, pending)
    if data is None:
        return None
    content = Content.from_utf8(data)
    reader.contents.put(sha256, content)
    return content


def load_exact(
    reader: Reader, subject: str, number: int, sha256: str, pending: Pending = _NONE_PENDING
) -> bytes | None:
    """Return the bytes of a stored or a proposed version. The two can share a number, so the hash tells them apart."""
    packed = pending.get((subject, number)) or _find_packed(reader, subject, number)
    if packed and packed.sha256 == sha256:
        return load_bytes(reader, subject, number, ChainMap({(subject, number): packed}, cast(Any, pending)))
    frame = proposed_frame(reader.connection, subject, sha256)
    if frame is not None:
        return unpack_keyframe(number, frame)
    # It was accepted since it was read, and has another number now.
    query = select(versions.c.number).where(versions.c.subject == subject, versions.c.sha256 == sha256).limit(1)
    stored_as = reader.connection.scalar(query)
    if stored_as is None:
        return None
    return load_bytes(reader, subject, stored_as)


def load_bytes(
    reader: Reader, subject: str, number: int, pending: Pending = _NONE_PENDING, *, afresh: bool = False
) -> bytes | None:
    """Return a version's bytes, checked against their hash, or None if there is no such version.

    They are not put in the cache. With `afresh`, only the versions that it is a delta against may come from there.
    """
    # Go back from base to base, until a keyframe or a text that is cached. Then apply the deltas from there.
    chain: list[Packed] = []
    data = None
    wanted = number
    while True:
        step = pending.get((subject, wanted)) or _find_packed(reader, subject, wanted)
        if step is None:
            break
        if chain or not afresh:
            cached = reader.contents.get(step.sha256)
            if cached:
                data = cached.data
                break
        chain.append(step)
        if step.base is None or step.base >= wanted:
            break
        wanted = step.base
    if not chain:
        return data
    with suppress(zstd.ZstdError, ValueError):
        for step in reversed(chain):
            data = zstd.decompress(step.frame, zstd_dict=_as_prefix(data))
        if data is not None and hashlib.sha256(data).hexdigest() == chain[0].sha256:
            return data
    raise damaged_version(number)


def pack_version(
    reader: Reader, subject: str, number: int, content: Content | Attachment, last: Content | None, pending: Pending
) -> Packed:
    """Compress a file's next version, as a delta if that is worth it. `last` is the text before it, if known."""
    base = _base_of(number)
    prefix = None
    if last and base == number - 1:
        prefix = last.data
    elif base:
        prefix = load_bytes(reader, subject, base, pending)
    if prefix is None or len(prefix) < MIN_BASE_BYTES:
        return pack_keyframe(number, content)
    delta = _delta(prefix, content.data)
    if len(delta) * LARGE_DELTA_SHARE > len(content.data):
        keyframe = pack_keyframe(number, content)
        if len(keyframe.frame) < 2 * len(delta):
            return keyframe
    return _packed(number, content, base, delta)


def pack_keyframe(number: int, content: Content | Attachment) -> Packed:
    """Compress a version by itself, so that it can be read without any other."""
    return _packed(number, content, None, zstd.compress(content.data))


def unpack_keyframe(number: int, frame: bytes) -> bytes:
    """Return the bytes of a keyframe. If it is damaged, refuse and name its version's `number`."""
    try:
        return zstd.decompress(frame)
    except zstd.ZstdError:
        raise damaged_version(number) from None


def add_versions(writer: Writer, made: Iterable[tuple[str, Packed, datetime, int]]) -> None:
    """Store versions, each given as its subject, the version, when it was written, and its event."""
    author = {"author_id": writer.author.user_id, "via": writer.author.via}
    rows = [
        {**vars(packed), **author, "subject": subject, "created_at": at, "event": event}
        for subject, packed, at, event in made
    ]
    if rows:
        _INSERT.write(writer.connection, rows)


def damaged_version(number: int) -> Refusal:
    """Return the refusal for a version whose stored bytes cannot be unpacked, or lack their hash."""
    return Refusal("storage_unavailable", f"Version {number} is damaged in the store. Run `codekeeper check`.")


def _proposed_versions(reader: Reader, subject: str) -> tuple[list[Version], int]:
    """Return the reader's pending versions of a file or a note, newest first, and the number that they follow."""
    proposal = overlay_of(reader).proposal
    if proposal is None:
        return [], limits.VERSIONS
    steps = steps_of(reader.connection, proposal.id, subject)
    if not steps:
        return [], limits.VERSIONS
    last_stored = json.loads(steps[0].before or "{}").get("version", 0)
    found: dict[int, Version] = {}
    for step in steps:
        state = {"lines": 0, **json.loads(step.after or "{}")}
        if state.get("version", 0) > last_stored:
            version = Version(
                subject,
                state["version"],
                created_at=datetime.fromisoformat(state["updated_at"]),
                author=proposal.author,
                via=proposal.via,
                event=FIRST_PENDING + step.number,
                **{name: state[name] for name in _OF_CONTENT if name in state},
            )
            found.setdefault(version.number, version)
    return list(found.values()), last_stored


def _visible(reader: Reader, subject: str) -> dict[str, str | int]:
    return {"subject": subject, "first_visible": first_visible_version(reader, subject)}


def _packed(number: int, content: Content | Attachment, base: int | None, frame: bytes) -> Packed:
    if isinstance(content, Content):
        return Packed(number, content.sha256, len(content.data), content.line_count, base, frame)
    return Packed(number, content.sha256, len(content.data), 0, base, frame, content.media_type)


def _delta(prefix: bytes, data: bytes) -> bytes:
    """Compress some bytes with an earlier version's as their prefix, in a window that holds both."""
    parameter = zstd.CompressionParameter
    window_log = max(MIN_WINDOW_LOG, (len(prefix) + len(data)).bit_length())
    options: dict[int, int] = {parameter.window_log: window_log}
    if len(prefix) > LONG_RANGE_BYTES:
        options[parameter.enable_long_distance_matching] = 1
    else:
        # Most of the time goes to indexing the base. Level 1 takes half as long, for a tenth more bytes.
        options |= {parameter.compression_level: 1, parameter.hash_log: window_log - 2}
    return zstd.compress(data, options=options, zstd_dict=_as_prefix(prefix))


def _base_of(number: int) -> int:
    """Return the number of the version that this one is a delta against, or 0 for the first version."""
    step = 1
    while number > 1 and (number - 1) % (step * SKIP) == 0:
        step *= SKIP
    return number - step


def _find_packed(reader: Reader, subject: str, number: int) -> Packed | None:
    row = _PACKED.first(reader.connection, {"subject": subject, "number": number})
    return Packed(*row) if row else None


def _as_prefix(data: bytes | None) -> Any:
    if data is None:
        return None
    return zstd.ZstdDict(data, is_raw=True).as_prefix
