"""A selection names runs and changes by their ids. This module makes one, and finds the spaces that it touched."""

from collections.abc import Iterable
from dataclasses import replace

from codekeeper import limits
from codekeeper.core.actors import Actor
from codekeeper.core.reach import LABEL_DIGITS, Bookmark, readers
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import RUN_ID_DIGITS, owner_totals
from codekeeper.store.content.runs import Selection, count_changes
from codekeeper.store.database import Reader
from codekeeper.store.spaces import Space


def selection(
    *, runs: Iterable[str] = (), changes: Iterable[str] = (), either: Iterable[str] = (), prefix: str = ""
) -> Selection:
    """Make a selection from ids as they were typed, several to a string if commas or spaces part them.

    An id in `either` is told by its length.
    """
    unsorted = _ids(either)
    run_ids = _ids(runs) + [each for each in unsorted if len(each) == RUN_ID_DIGITS]
    change_ids = _ids(changes) + [each for each in unsorted if len(each) != RUN_ID_DIGITS]
    if not run_ids and not change_ids:
        raise Refusal("change_id_or_run", "Send the id of a change or of a run.", "list_changes")
    if len(run_ids) + len(change_ids) > limits.UNDO_IDS:
        raise Refusal("too_many_ids", "One undo takes at most `max` ids.", max=limits.UNDO_IDS)
    return Selection(tuple(run_ids), tuple(change_ids), prefix)


def ending_now(wanted: Selection, logs: Iterable[Reader]) -> Selection:
    """Return a selection that ends at the latest event of each of these logs, and has nothing of any other."""
    return replace(wanted, until=tuple((each.owner_id[:LABEL_DIGITS], owner_totals(each)[0]) for each in logs))


def end_of(wanted: Selection) -> str:
    """Write where a selection ends, for a form or a button to bring back to `ending_at`."""
    if wanted.until is None:
        return ""
    return str(Bookmark(dict(wanted.until)))


def ending_at(wanted: Selection, end: str) -> Selection:
    """Return a selection that ends where `end_of` said. An empty text leaves it without an end."""
    if not end:
        return wanted
    events = Bookmark.parse(end).events
    return replace(wanted, until=tuple((label, number) for label, number in events.items() if label))


def spaces_of(actor: Actor, wanted: Selection) -> list[Space]:
    """Return the spaces in which a selection changed something. Refuses an id that is unknown or ambiguous."""
    with readers(actor, wanted.prefix) as logs:
        counts = {reader.space: count_changes(reader, wanted) for reader in logs.values()}
    where = " under that prefix" if wanted.prefix else ""
    for noun, ids in (("run", wanted.runs), ("change", wanted.changes)):
        for each in ids:
            most = max((count[each] for count in counts.values()), default=0)
            if not most:
                which = "that id"
                if len(wanted.runs + wanted.changes) > 1:
                    which = f"the id {each[:RUN_ID_DIGITS]!r}"
                raise Refusal("not_found", f"No {noun}{where} has {which}.", "list_changes")
            if noun == "change" and most > 1:
                raise Refusal(
                    "ambiguous_change", "Two changes have that id. Add a prefix that only one of them is under."
                )
    return [space for space, count in counts.items() if count]


def _ids(typed: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(word for each in typed for word in each.replace(",", " ").split()))
