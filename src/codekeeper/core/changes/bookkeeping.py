"""Bookkeeping is what a change stores beside its steps. It is no content, so it makes no event and is never undone."""

from dataclasses import dataclass

from codekeeper.core.changes.following import MovedFolders
from codekeeper.store.admin.receipts import keep_receipt
from codekeeper.store.content import proposals
from codekeeper.store.content.events import NOTHING_TO_UNDO, mark_undone
from codekeeper.store.content.proposals import Decision, ProposedStep
from codekeeper.store.content.requests import Kept, RetryKey, first_answer, keep_answer, spend_upload
from codekeeper.store.content.roots import put_roots
from codekeeper.store.content.sources import DiskCopy, record_copy, record_imported_id
from codekeeper.store.database import Stale, Writer


@dataclass(frozen=True)
class SpentUpload:
    """An upload was saved, and cannot be used again."""

    upload_id: str

    def store(self, writer: Writer) -> None:
        """Delete the upload."""
        spend_upload(writer, self.upload_id)


@dataclass(frozen=True)
class ImportedCopy:
    """A file was imported from a path on a disk."""

    file_key: str
    copy: DiskCopy
    replaced: DiskCopy | None

    def store(self, writer: Writer) -> None:
        """Record what the path held, in place of the copy that it replaces."""
        record_copy(writer, self.file_key, self.copy, self.replaced)


@dataclass(frozen=True)
class ImportedRecord:
    """A record of a backup ZIP was stored under an id of ours."""

    fingerprint: str
    stored_as: str

    def store(self, writer: Writer) -> None:
        """Record the id, so that another import of the backup passes the record over."""
        record_imported_id(writer, self.fingerprint, self.stored_as)


@dataclass(frozen=True)
class AlreadyGone:
    """An undo found nothing left of these events. They count as undone, so that a repeat changes nothing either."""

    events: tuple[int, ...]

    def store(self, writer: Writer) -> None:
        """Mark the events as undone, by no event."""
        mark_undone(writer, dict.fromkeys(self.events, NOTHING_TO_UNDO))


@dataclass(frozen=True)
class KeptAnswer:
    """The answer to a request is kept for its retries."""

    key: RetryKey
    kept: Kept

    def store(self, writer: Writer) -> None:
        """Keep the answer. Raises Stale if a twin of the request got in first."""
        if first_answer(writer, self.key):
            raise Stale
        keep_answer(writer, self.key, self.kept)


@dataclass(frozen=True)
class SyncReceipt:
    """What came of a batch of sync's writes is kept, in place of the folder's earlier batch."""

    batch: str
    results: tuple[tuple[str, int] | None, ...]
    replaces: str

    def store(self, writer: Writer) -> None:
        """Keep the receipt, and drop the one that it replaces."""
        keep_receipt(writer, self.batch, self.results, replacing=self.replaces)


@dataclass(frozen=True)
class NewRoots:
    """Folders became roots. Each has whether it is an Obsidian vault."""

    roots: dict[str, bool]

    def store(self, writer: Writer) -> None:
        """Record the roots for the writer's owner."""
        put_roots(writer, self.roots)


@dataclass(frozen=True)
class Decided:
    """A person decided on some records of a proposal. Their steps go, and what is left of them is proposed anew."""

    decision: Decision
    # The proposal's revision when this was worked out.
    revision: int
    subjects: tuple[str, ...]
    left: tuple[ProposedStep, ...]
    # The new texts that those name: a record's id, a hash, a size and the compressed bytes.
    texts: tuple[tuple[str, str, int, bytes], ...]

    def store(self, writer: Writer) -> None:
        """Rewrite the proposal and record the decision. Raises Stale if the proposal has changed meanwhile."""
        proposal_id = self.decision.proposal_id
        proposal = proposals.find_proposal(writer.connection, proposal_id)
        if proposal is None or (proposal.revision, proposal.rewrites + 1) != (self.revision, self.decision.number):
            raise Stale
        proposals.remove_steps(writer, proposal_id, self.subjects)
        proposals.add_steps(writer, self.left, {})
        frames = {(key, sha256): (size, frame) for key, sha256, size, frame in self.texts}
        proposals.add_texts(writer, proposal_id, frames)
        proposals.drop_unused_texts(writer, proposal_id, self.subjects)
        proposals.update_proposal(writer.connection, proposal_id, revision=self.revision + len(self.left))
        proposals.note_rewrite(writer, proposal_id)
        proposals.add_decision(writer, self.decision)


Bookkeeping = (
    Decided
    | SpentUpload
    | ImportedCopy
    | ImportedRecord
    | AlreadyGone
    | KeptAnswer
    | SyncReceipt
    | NewRoots
    | MovedFolders
)
