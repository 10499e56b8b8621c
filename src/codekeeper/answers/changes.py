"""These functions show changes, runs and undos in answers."""

from codekeeper.answers.budget import Json, most_that_fit, timestamp
from codekeeper.core.changes.undo import Undone
from codekeeper.core.records import Event, Run, Version

# For each list of names. Two of them fit in the smallest budget.
NAMES_BYTES = 3_000


def author_of(change: Version | Event | Run) -> Json:
    """Return who made a change: the user, and the client or command that they used."""
    return {"user": change.author, "via": change.via}


def change_row(event: Event) -> Json:
    """Describe one event of the feed: what happened to which file or note, by whom, and in which change and run."""
    row: Json = {"kind": event.kind}
    if event.note_id:
        row["note_id"] = event.note_id
    else:
        row["file_name"] = event.file_name
    details = {"old_name": event.old_name, "board_id": event.board_id, "collection_id": event.collection_id}
    row |= {name: value for name, value in details.items() if value}
    row |= {"version": event.version, "author": author_of(event), "at": timestamp(event.at)}
    if event.accepted_by:
        row["accepted_by"] = event.accepted_by
    return row | {"change_id": event.change_id, "run": event.run}


def run_row(run: Run) -> Json:
    """Describe a run: its author, when it began and ended, and how much it changed."""
    return {
        "run": run.id,
        "author": author_of(run),
        "first_at": timestamp(run.first_at),
        "last_at": timestamp(run.last_at),
        "changes": run.changes,
        "file_count": run.file_count,
    }


def undone_answer(undone: Undone, dry_run: bool) -> Json:
    """Return the answer to an undo: how much it took back, and what it had to keep. A dry run names both."""
    answer: Json = {"ok": True, "undone": len(undone.names)}
    if dry_run:
        answer |= {"dry_run": True, "names": first_names(undone.names)}
    if undone.kept:
        answer["kept"] = first_names(undone.kept)
        if len(answer["kept"]) < len(undone.kept):
            answer |= {
                "kept_count": len(undone.kept),
                "hint": "A dry_run with a prefix lists the rest.",
            }
    if undone.already:
        answer["already_undone"] = len(undone.already)
    if not (undone.names or undone.kept):
        answer["hint"] = nothing_undone(undone)
    return answer


def nothing_undone(undone: Undone) -> str:
    """Say why an undo changed nothing."""
    if undone.already:
        return "It is undone already. Nothing was changed."
    return "Nothing of it was left to undo."


def first_names(names: list[str]) -> list[str]:
    """Return as many of the first names as fit in `NAMES_BYTES`."""
    # A name takes at least a byte.
    most = min(len(names), NAMES_BYTES)
    count = most_that_fit(NAMES_BYTES, most, lambda count: {"": names[:count]})
    return names[:count]
