"""This module takes a text out of all history, and lists where credentials occur. No tool leads here."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from codekeeper.core.access import exporter, is_person, reading, require_admin, space_at, writing
from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.store.admin import redacted_proposals, redactions
from codekeeper.store.admin.purges import erase_deleted_rows
from codekeeper.store.admin.redacted_versions import VersionedRecord, each_version, rewrite_versions, versioned_records
from codekeeper.store.content.events import record_event
from codekeeper.store.content.files import files
from codekeeper.store.database import Reader, Writer
from codekeeper.store.identity.users import all_users
from codekeeper.store.upgrade_backups import remove_upgrade_backups
from codekeeper.text.content import Content
from codekeeper.text.credentials import find_credentials
from codekeeper.text.media import PDF, Attachment
from codekeeper.text.redaction import Redaction


@dataclass(frozen=True)
class HoldingVersions:
    """These are the versions of one file or note that hold the text."""

    # Its name, without the text.
    title: str
    subject: str
    numbers: list[int]


@dataclass(frozen=True)
class Occurrences:
    """These are all the places among one user's records that hold the text."""

    texts: list[HoldingVersions]
    # These cannot be edited. They go only when they are deleted and purged.
    attachments: list[HoldingVersions]
    # How many rows of each other kind hold it, such as "events".
    others: Counter[str]
    # All that was searched, so that the redaction need only read again what has changed since.
    searched: frozenset[VersionedRecord]

    @property
    def can_redact(self) -> bool:
        """Say whether a redaction would change anything."""
        return bool(self.texts or self.others)


@dataclass(frozen=True)
class StoredCredential:
    """This is one credential in one file or note: the versions that hold it, and its line in the last."""

    title: str
    kind: str
    line: int
    numbers: list[int]


def owners(admin: Actor, user_name: str | None) -> list[Actor]:
    """Return an admin as one user, or with None as each user, disabled ones too."""
    require_admin(admin)
    if user_name is not None:
        return [exporter(admin, user_name)]
    with admin.runtime.store.connect() as connection:
        users = all_users(connection)
    return [exporter(admin, user.name) for user in users]


def find(actor: Actor, redaction: Redaction) -> Occurrences:
    """Search all of the actor's own records for the text, with all their history."""
    _require_person(actor)
    texts = []
    attachments = []
    store = actor.runtime.store
    with store.snapshot() as connection:
        reader = Reader(lambda: connection, store.contents, space_at(actor))
        marker = redactions.choose_marker(reader, redaction)
        records = versioned_records(reader)
        for record in records:
            in_texts, in_attachments = _versions_holding(actor, reader, record, redaction)
            title = redaction.apply(record.title, marker)
            if in_texts:
                texts.append(HoldingVersions(title, record.subject, in_texts))
            if in_attachments:
                attachments.append(HoldingVersions(title, record.subject, in_attachments))
        others = Counter(edit.title for edit in redactions.row_edits(reader, redaction, marker))
        others["proposed changes"] = redacted_proposals.count_holding(reader, redaction)
        others["kept answers"] = len(redactions.answers_holding(reader, redaction))
        others["waiting uploads"] = len(redactions.uploads_holding(reader, redaction))
    # The plus drops the kinds that count nothing.
    return Occurrences(texts, attachments, +others, frozenset(records))


def redact(actor: Actor, redaction: Redaction, found: Occurrences) -> None:
    """Replace the text in the actor's records, in one transaction, also where it was written since `find`."""
    _require_person(actor)
    holding = {each.subject for each in found.texts}
    with writing(actor) as writer:
        records = [each for each in versioned_records(writer) if each.subject in holding or each not in found.searched]
        _replace_everywhere(writer, records, redaction)
        # Before the commit, since afterwards nothing would show that the copies hold the text.
        remove_upgrade_backups(actor.runtime.store, actor.runtime.settings.home)


def erase_remains(actor: Actor) -> None:
    """Take redacted text out of this host's caches, and out of SQLite's free pages and log."""
    actor.runtime.purge_caches()
    erase_deleted_rows(actor.runtime.store)


def scan(actor: Actor) -> Iterator[StoredCredential]:
    """Yield the credentials of a published shape in any version of the actor's own files and notes."""
    _require_person(actor)
    with reading(actor) as reader:
        for record in versioned_records(reader):
            yield from _credentials_of(actor, reader, record)


def scan_file(actor: Actor, file_key: str) -> list[StoredCredential]:
    """List the credentials in any version of one of the actor's own files."""
    _require_person(actor)
    with reading(actor) as reader:
        return _credentials_of(actor, reader, _own_file(reader, file_key))


def require_own_file(actor: Actor, file_key: str) -> None:
    """Refuse a file that is only shared with the actor, whose redaction would not reach it."""
    with reading(actor) as reader:
        _own_file(reader, file_key)


def as_ranges(numbers: Sequence[int]) -> str:
    """Write rising version numbers briefly, as in `1-3, 7`."""
    # Each range is its first number, and its last if that is another.
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][-1] == number - 1:
            ranges[-1] = [ranges[-1][0], number]
        else:
            ranges.append([number])
    return ", ".join("-".join(map(str, ends)) for ends in ranges)


def _require_person(actor: Actor) -> None:
    if not is_person(actor):
        raise Refusal("insufficient_scope", "Only a person can redact, with the command or in the web app.")


def _own_file(reader: Reader, file_key: str) -> VersionedRecord:
    for record in versioned_records(reader):
        if record.subject == file_key:
            return record
    raise Refusal("other_owner", "Only a file's owner can redact it.")


def _replace_everywhere(writer: Writer, records: Sequence[VersionedRecord], redaction: Redaction) -> None:
    marker = redactions.choose_marker(writer, redaction)
    new_hashes: dict[str, str] = {}
    rewritten = []
    for record in records:
        hashes = rewrite_versions(writer, record, redaction, marker)
        if hashes:
            new_hashes |= hashes
            rewritten.append(record)
    redactions.follow_hashes(writer, new_hashes)

    file_keys = {record.subject for record in rewritten if record.file_name}
    for edit in list(redactions.row_edits(writer, redaction, marker)):
        redactions.store_edit(writer, edit)
        if edit.table is files:
            file_keys.add(edit.key["key"])

    proposed = redacted_proposals.redact_proposals(writer, redaction, marker, new_hashes)
    ids = [*new_hashes, *file_keys, *proposed, *(record.subject for record in rewritten)]
    for key in redactions.answers_holding(writer, redaction, ids):
        redactions.blank_answer(writer, key, redaction, marker)
    redactions.discard_uploads(writer, redactions.uploads_holding(writer, redaction))

    redactions.announce_files(writer, file_keys)
    # Every server empties its caches when it sees this event.
    record_event(writer, "purged")


def _versions_holding(
    actor: Actor, reader: Reader, record: VersionedRecord, redaction: Redaction
) -> tuple[list[int], list[int]]:
    """Return the numbers of the text versions that hold the text, and those of the attachments that do."""
    texts = []
    attachments = []
    for number, content in each_version(reader, record.subject):
        is_in_text = redaction.is_in(_readable_text(actor, content))
        if isinstance(content, Content):
            if is_in_text:
                texts.append(number)
        elif is_in_text or redaction.is_in_bytes(content.data):
            attachments.append(number)
    return texts, attachments


def _readable_text(actor: Actor, content: Content | Attachment) -> str:
    """Return a text as it is, or what a search sees of an attachment."""
    if isinstance(content, Content):
        return content.text
    if content.media_type == PDF:
        with suppress(Refusal):
            return actor.runtime.decoder.pdf_text(content.sha256, lambda: content.data).text
    return ""


def _credentials_of(actor: Actor, reader: Reader, record: VersionedRecord) -> list[StoredCredential]:
    title = record.title
    for found in reversed(list(find_credentials(title))):
        title = f"{title[: found.start]}<{found.kind}>{title[found.end :]}"
    numbers: dict[str, dict[int, None]] = {}
    last_seen = {}
    for number, content in each_version(reader, record.subject):
        text = _readable_text(actor, content)
        for found in find_credentials(text):
            value = text[found.start : found.end]
            numbers.setdefault(value, {})[number] = None
            last_seen[value] = found
    return [StoredCredential(title, each.kind, each.line, list(numbers[value])) for value, each in last_seen.items()]
