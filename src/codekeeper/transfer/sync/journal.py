"""The journal records what a round is about to do, so that the next one can tell how much of it was done.

Comparing contents could not tell: by then a person or an agent may have changed the file again. So each intent has
evidence of its own. On disk that is a file in sync's own folder, and in the store it is the receipt of the batch.
"""

from dataclasses import dataclass
from typing import Literal

from codekeeper.refusal import Refusal
from codekeeper.transfer.sync.folder import Folder
from codekeeper.transfer.sync.protocol import REFUSED_WRITES, Remote, from_json, to_json
from codekeeper.transfer.sync.state import Base, State


@dataclass(frozen=True)
class Intent:
    """An intent is one change to a side, with the base that its file has once it is made."""

    action: Literal["write", "move", "remove", "send", "trash"]
    # Of a removal or a trashing, the base that goes. Of a step that is sent, the key and version are not yet known.
    base: Base
    # Of a write or a removal: the name of its evidence in sync's own folder. Of a write, the hash of its bytes.
    token: str = ""
    sha256: str = ""
    # Of a move.
    old_name: str = ""


@dataclass(frozen=True)
class Journal:
    """A journal has the intents of one batch. With an id the batch goes to the store, and without one to disk."""

    # None stands for a change that affects no base.
    intents: list[Intent | None]
    batch: str = ""


def begin(journal: Journal, folder: Folder, state: State) -> None:
    """Make a batch's intents durable, before any is acted on."""
    folder.flush()
    state.set_journal(to_json(Journal, journal))
    state.save()


def finish(folder: Folder, state: State) -> None:
    """Make a batch's outcome durable, in place of its intents."""
    folder.flush()
    state.set_journal(None)
    state.save()


def record(intent: Intent, state: State) -> None:
    """Note that an intent was carried out."""
    if intent.action in ("remove", "trash"):
        state.drop_base(intent.base.entry.key)
    else:
        state.put_base(intent.base)


def recover(folder: Folder, remote: Remote, state: State) -> None:
    """Record what an interrupted batch did, if there was one. What it did not do, the next round works out anew."""
    stored = state.journal()
    if stored is None:
        return
    journal = from_json(Journal, stored)
    if journal.batch:
        done = _done_in_store(journal, remote, state)
    else:
        done = [intent for intent in journal.intents if intent and _is_done_on_disk(intent, folder)]
    for intent in done:
        record(intent, state)
    state.mark_due(intent.base.entry.key for intent in done)
    state.forget_digest()
    finish(folder, state)


def _done_in_store(journal: Journal, remote: Remote, state: State) -> list[Intent]:
    try:
        receipt = remote.recall(state.head.prefix, journal.batch)
    except Refusal as refusal:
        if refusal.code not in REFUSED_WRITES:
            raise
        return []
    # The empty receipt of a batch that never arrived must stay, in case it is still on its way.
    if receipt:
        state.head.last_batch = journal.batch
    done = []
    for intent, result in zip(journal.intents, receipt, strict=False):
        if intent and result:
            key, version = result
            entry = intent.base.entry._replace(key=key, version=version)
            done.append(Intent(intent.action, intent.base._replace(entry=entry)))
    return done


def _is_done_on_disk(intent: Intent, folder: Folder) -> bool:
    if intent.action == "write":
        return folder.was_placed(intent.token, intent.sha256)
    if intent.action == "remove":
        return folder.was_removed(intent.token)
    return folder.was_moved(intent.old_name, intent.base.disk_name, intent.base.inode)
