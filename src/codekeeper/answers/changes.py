"""Changes, runs and undos, as answers show them."""

from codekeeper.answers.budget import Json, most_that_fit, timestamp
from codekeeper.core.changes.undo import Undone
from codekeeper.core.records import Event, Run, Version

# For each list of names. Two of them fit in the smallest budget.
NAMES_BYTES = 3_000


def author_of(change: Version | Event | Run) -> Json:
    return {"user": change.author, "via": change.via}


def change_row(event: Event) -> Json:
    subject = {"note_id": event.note_id} if event.note_id else {"file_name": event.file_name}
    subject |= {name: value for name in ("old_name", "board_id", "collection_id") if (value := getattr(event, name))}
    facts = {"version": event.version, "author": author_of(event), "at": timestamp(event.at)}
    if event.accepted_by:
        facts["accepted_by"] = event.accepted_by
    return {"kind": event.kind} | subject | facts | {"change_id": event.change_id, "run": event.run}


def run_row(run: Run) -> Json:
    times = {"first_at": timestamp(run.first_at), "last_at": timestamp(run.last_at)}
    return {"run": run.id, "author": author_of(run)} | times | {"changes": run.changes, "file_count": run.file_count}


def undone_answer(undone: Undone, dry_run: bool) -> Json:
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
    return "It is undone already. Nothing was changed." if undone.already else "Nothing of it was left to undo."


def first_names(names: list[str]) -> list[str]:
    return names[: most_that_fit(NAMES_BYTES, min(len(names), NAMES_BYTES), lambda count: {"": names[:count]})]
