"""What makes a write safe and short: the hash guard, computing before locking, and retry keys."""

import hashlib
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.core.access import Actor, reading, space_at, writable_space, writing_across
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note
from codekeeper.store.content.requests import Kept, RetryKey, first_answer, keep_answer
from codekeeper.store.content.versions import Version, latest_with_hash
from codekeeper.store.database import Reader, Stale, Writer
from codekeeper.store.spaces import Space
from codekeeper.text.edit.diff import unified_diff

T = TypeVar("T")
# Then the work is done under the lock, so that no writer starves.
TRIES_WITHOUT_LOCK = 3

_SHA256 = re.compile(rf"[0-9a-fA-F]{{64}}|[0-9a-fA-F]{{{limits.SHORT_HASH_DIGITS}}}")


@dataclass(frozen=True)
class Guard:
    """A write that names the text it was based on, by its hash or the start of that, is not applied over another."""

    sha256: str | None = None
    merge: bool = False

    @classmethod
    def parse(cls, sha256: str | None, *, merge: bool = False) -> Self:
        if sha256 is not None and not _SHA256.fullmatch(sha256):
            raise invalid_hash()
        if merge and sha256 is None:
            raise Refusal("merge_without_hash", "A merge needs expected_content_sha256, to know what you started from.")
        return cls(sha256 and sha256.lower(), merge)

    def admits(self, sha256: str) -> bool:
        return sha256.startswith(self.sha256 or "")


UNGUARDED = Guard()


def invalid_hash() -> Refusal:
    hint = "Send content_sha256 exactly as your last read gave it, or leave the argument out."
    return Refusal("invalid_expected_content_sha256", hint)


def conflict(
    reader: Reader,
    newest: File | Note,
    guard: Guard,
    text_at: Callable[[Version | None], str],
    *,
    overlapping: bool = False,
) -> Refusal:
    """Shows what changed since the guard's version. `text_at` gives that text, or with None the newest."""
    noun, subject, name = (
        ("file", newest.key, newest.name) if isinstance(newest, File) else ("note", newest.id, newest.id)
    )
    base = latest_with_hash(reader, subject, guard.sha256 or "")
    if base is None:
        return Refusal("conflict", f"No version of this {noun} has that hash. Read the {noun} again.", **{noun: newest})
    cause = "Your change overlaps one made since your read" if overlapping else f"The {noun} changed since your read"
    details: dict[str, object] = {noun: newest, "base_version": base.number}
    if base.media_type or (isinstance(newest, File) and newest.media_type):
        return Refusal("conflict", f"{cause}; nothing was written.", None, **details)
    details["changes"] = unified_diff(name, text_at(base), text_at(None), context=1)
    return Refusal(
        "conflict", f"{cause}; nothing was written.", "resend_file" if noun == "file" else "resend_note", **details
    )


def optimistically(
    actor: Actor, prepare: Callable[[Reader], Callable[[Writer], T]], place: str | Space | None = None
) -> T:
    """Runs `prepare` outside any transaction, and what it returns inside one. That raises Stale to go round again."""
    return optimistically_across(actor, prepare, [writable_space(actor, place)])[0]


def optimistically_across(
    actor: Actor, prepare: Callable[[Reader], Callable[[Writer], T]], spaces: Sequence[Space]
) -> list[T]:
    """The same for each of several spaces, as one change."""

    def prepared(space: Space) -> Callable[[Writer], T]:
        with reading(actor, space) as reader:
            return prepare(reader)

    for _ in range(TRIES_WITHOUT_LOCK):
        stores = [prepared(space) for space in spaces]
        with suppress(Stale), writing_across(actor, spaces) as writers:
            return [store(writer) for store, writer in zip(stores, writers, strict=True)]
    with writing_across(actor, spaces) as writers:
        return [prepare(writer)(writer) for writer in writers]


def noting_changes(actor: Actor) -> Actor:
    """One for whom `last_change` works."""
    return actor if actor.written is not None else replace(actor, written=[])


def last_change(actor: Actor) -> str | None:
    """Its id, if the actor has made one."""
    return next((writer.change_id for writer in reversed(actor.written or ()) if writer.has_events), None)


def give_way(actor: Actor, writer: Writer) -> None:
    """Between the batches of a long job. SQLite has no queue: other writers poll, and must often find it free."""
    if actor.runtime.store.is_sqlite:
        time.sleep(max((now() - writer.now).total_seconds(), 0) / 2)


def once(actor: Actor, request_id: str, request: bytes, operation: Callable[[Actor], str]) -> tuple[str, bool]:
    """The answer of a write, and whether an earlier request with this id gave it, in which case nothing is done.

    `operation` makes one change and words its answer. The transaction stays open until that answer is kept with it.
    """
    # Local processes are one credential, whatever each is confined to.
    key = RetryKey(actor.user.id, actor.credential + actor.prefix, hashlib.sha256(request_id.encode()).hexdigest())
    request_sha256 = hashlib.sha256(request).hexdigest()

    def earlier() -> str | None:
        with reading(actor) as reader:
            if (first := first_answer(reader, key)) is None:
                return None
        if first.request_sha256 != request_sha256:
            raise Refusal("request_id_reused", "That request_id was used with other arguments. Send a new one.")
        if not all(space_at(actor, folder).holds(folder) for folder in first.folders):
            raise Refusal("not_found", "That write was made, but a folder is not shared with you any more.")
        return first.answer

    def make_change() -> str:
        writers: list[Writer] = []

        @contextmanager
        def held_open(transaction: AbstractContextManager[Writer]) -> Iterator[Writer]:
            with ExitStack() as attempt:
                writer = attempt.enter_context(transaction)
                if first_answer(writer, key):
                    raise Refusal("request_id_reused", "That request_id was used a moment ago.")
                yield writer
                until_kept.push(attempt.pop_all())

        with ExitStack() as until_kept:
            answer = operation(replace(actor, transaction=held_open, written=writers))
            shared = (writer.space for writer in writers if writer.space.mount)
            folders = tuple(space.mount + folder for space in shared for folder in space.writable)
            keep_answer(writers[0], key, Kept(request_sha256, answer, folders))
        return answer

    if (first := earlier()) is not None:
        return first, True
    try:
        return make_change(), False
    except Refusal as refusal:
        # A twin of this request may have got in first, and be the very reason for the refusal.
        if refusal.code == "storage_unavailable" or (first := earlier()) is None:
            raise
        return first, True
