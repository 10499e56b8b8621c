"""This module decides what becomes of a file that both sides have changed or made."""

from dataclasses import dataclass
from enum import Enum, auto

from codekeeper.refusal import Refusal
from codekeeper.text.content import Content
from codekeeper.text.decoding import UTF8, Encoding, encode
from codekeeper.text.edit.merge import merge
from codekeeper.text.ingest import ingest
from codekeeper.transfer.redacted_copies import base_before_redaction, has_redacted_lines
from codekeeper.transfer.sync.folder import ChangedOnDisk
from codekeeper.transfer.sync.progress import SyncedFile
from codekeeper.transfer.sync.protocol import StoreEntry, Wanted, as_on_disk, content_of
from codekeeper.transfer.sync.renames import have_nothing_in_common
from codekeeper.transfer.sync.store_side import StoreSide

_BOM = "\ufeff"


class MergeVerdict(Enum):
    """A verdict says how the disk's text stands to the store's."""

    SAME = auto()
    # The disk has a version that the store has gone on from.
    BEHIND = auto()
    MERGED = auto()
    CONFLICT = auto()


@dataclass(frozen=True)
class Reconciled:
    """This is a verdict, with the store's version and any merge as they would be written on disk."""

    verdict: MergeVerdict
    theirs: bytes = b""
    merged: bytes = b""


def reconcile(file: SyncedFile, data: bytes, store: StoreSide) -> Reconciled:
    """Compare a file's bytes on disk with the store's newest version, and merge the two if that is safe."""
    entry = file.entry
    assert entry is not None
    assert file.disk is not None
    if entry.content == (file.disk.sha256, UTF8.name, False):
        return Reconciled(MergeVerdict.SAME)
    body = ingest(file.name, data, earlier=entry.encoding)
    content = content_of(body)
    if entry.content == content:
        return Reconciled(MergeVerdict.SAME)

    agreed = file.base.entry if file.base else entry
    # The store is asked for the disk's text, for its own newest, and for the one that both last agreed on.
    wanted = [
        Wanted(entry.key, body.content.sha256),
        Wanted(entry.key, entry.sha256),
        Wanted(agreed.key, agreed.sha256),
    ]
    (known, _), (newest, theirs), (original, before) = store.fetch(wanted)
    if newest is None:
        raise ChangedOnDisk
    on_disk = as_on_disk(entry, theirs)
    is_same_file = file.base is not None and agreed.key == entry.key
    if known and (not is_same_file or known.version > agreed.version):
        return Reconciled(MergeVerdict.BEHIND, on_disk)

    conflict = Reconciled(MergeVerdict.CONFLICT, on_disk)
    if not (isinstance(body.content, Content) and newest.is_text):
        return conflict
    ours = body.content.text
    if file.base is None:
        if has_redacted_lines(_text(theirs), ours):
            raise _may_hold_redacted_text()
        return conflict
    is_redacted = False
    if original is None:
        # Only a redaction takes a hash out of a file's history and leaves its version there.
        original, before = next(store.fetch([Wanted(agreed.key, "", agreed.version)]))
        is_redacted = original is not None
    # A guest may not be able to read the agreed version. With nothing to merge from, both texts are kept.
    if not (original and original.is_text):
        return conflict
    if is_redacted:
        before = _before_redaction(before, ours, agreed)

    is_another_file = file.base.inode != file.disk.inode and have_nothing_in_common(before, ours.encode())
    text = None
    if not (file.is_replaced or is_another_file):
        text = merge(_text(before), ours, _text(theirs), join_appends=True)
    if text is None:
        if is_redacted:
            # A conflict copy would be uploaded.
            raise _may_hold_redacted_text()
        return conflict
    form = _merged_encoding(body.encoding or UTF8, agreed, before, entry, theirs)
    merged = encode(text, form.name, form.bom)
    # What the store would refuse does not go on the disk either.
    ingest(file.name, merged, earlier=entry.encoding)
    return Reconciled(MergeVerdict.MERGED, on_disk, merged)


def _before_redaction(redacted: bytes, ours: str, agreed: StoreEntry) -> bytes:
    """Return the text to merge from, in place of an agreed version that the store has redacted."""
    base = base_before_redaction(redacted.decode(errors="replace"), ours, agreed.sha256)
    if base is None:
        raise _may_hold_redacted_text()
    return base.encode()


def _may_hold_redacted_text() -> Refusal:
    return Refusal(
        "redacted",
        "A text was redacted from this file in the store, and this copy may still hold it, so it is not uploaded. "
        "Move it out of the folder, sync, and make your change again.",
    )


def _merged_encoding(ours: Encoding, agreed: StoreEntry, before: bytes, entry: StoreEntry, theirs: bytes) -> Encoding:
    """Return the disk's encoding if the person changed it, or else the store's."""
    is_recoded = ours != Encoding(agreed.encoding, agreed.bom)
    if is_recoded and not before.startswith(_BOM.encode()):
        return ours
    return Encoding(entry.encoding, entry.bom or theirs.startswith(_BOM.encode()))


def _text(stored: bytes) -> str:
    """Decode a version without its BOM, which a tool can save as part of the text."""
    return stored.decode(errors="replace").removeprefix(_BOM)
