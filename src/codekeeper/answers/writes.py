"""These functions word the answer to a write. Once that has committed it says `ok`, however little room there is."""

from collections.abc import Iterator, Sequence
from typing import Any

from codekeeper.answers.budget import Json, clip, cut, first_fitting, fitting_end, most_that_fit, size
from codekeeper.answers.files import file_meta, identity, leaner, leanest
from codekeeper.answers.links import relinked
from codekeeper.core.changes.file_steps import Saved
from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.preview import preview
from codekeeper.core.link_mending import lost_anchors_warning
from codekeeper.core.moves import Moved
from codekeeper.core.replacing import Replaced, SampleLine

# Longer than any valid file name is in JSON, so that a name is kept.
LONG_TEXT_BYTES = 2_100
WARNED_NAME_BYTES = 200
# What a dry run keeps of the answer that the write would give.
DRY_RUN_REMARKS = ("merged", "warning", "links_updated", "file_count")
SUBJECTS = ("file", "note")
OUTCOME_KEYS = ("change_id", "replayed", "proposed", "proposal")


def fit_written(answer: Json, budget: int) -> Json:
    """Shrink the answer to a write, or to its dry run, until it fits the budget."""
    if size(answer) <= budget:
        return answer
    if "counts" in answer:
        return with_fewer_counts(answer, budget)
    if "diff" in answer:
        return _fit_preview(answer, budget)
    return first_fitting(budget, _smaller(answer))


def with_outcome(answer: Json, plan: Plan) -> Json:
    """Add the id of the change that a write made, or say that it was proposed."""
    change_id = plan.change_id
    if change_id:
        answer = answer | {"change_id": change_id}
    proposal_id = plan.proposal_id
    if proposal_id:
        answer = answer | {"proposed": True, "proposal": proposal_id}
    return answer


def with_link_warning(answer: Json, plan: Plan) -> Json:
    """Add a warning if the write breaks links to a heading or a block."""
    warning = lost_anchors_warning(plan)
    if warning is None:
        return answer
    return answer | {"warning": f"{answer.get('warning', '')} {warning}".lstrip()}


def dry_run_answer(answer: Json, plan: Plan) -> Json:
    """Turn the answer of a write into that of its dry run: a diff, or for a replacement in many files their names."""
    if "counts" in answer:
        return answer | {"dry_run": True}
    if "undone" in answer:
        return answer | {"dry_run": True, "diff": preview(plan)}
    remarks = {key: answer[key] for key in DRY_RUN_REMARKS if key in answer}
    return {"ok": True, "dry_run": True, "diff": preview(plan)} | remarks


def receipt(answer: Json) -> Json:
    """Return the least that a write can answer: that it succeeded, the ids of what it wrote, and its change."""
    kept: Json = {"ok": True, "truncated": True}
    kept |= {subject: identity(answer[subject]) for subject in SUBJECTS if subject in answer}
    if "files" in answer:
        kept["files"] = [identity(file) for file in answer["files"]]
    return kept | {key: answer[key] for key in OUTCOME_KEYS if key in answer}


def leading_lines(text: str, room: int) -> str:
    """Return as much of the text's start as fits in `room`, to a line's end where there is one in reach."""
    end = fitting_end(text, 0, len(text), room)
    if end == len(text):
        return text
    line_end = text.rfind("\n", 0, end) + 1
    return text[: line_end or end]


def saved_answer(saved: Saved, **facts: Any) -> Json:
    """Return the answer to a write of one file's text. `facts` are the keys that its tool adds."""
    answer = {"ok": True} | facts
    if saved.merged:
        answer["merged"] = True
    answer |= warning_of(saved)
    if not saved.changed_text:
        answer["unchanged"] = True
    return answer | {"file": file_meta(saved.file)}


def changed_files_answer(changed: Sequence[Saved]) -> Json:
    """Return the answer to one edit of many files."""
    answer: Json = {"ok": True, "file_count": len(changed)}
    if not changed:
        answer["unchanged"] = True
    return answer


def warning_of(written: Saved | Moved) -> Json:
    """Return the `warning` key for a saved text or a moved folder, or no key if there is nothing to warn of."""
    return {"warning": written.warning} if written.warning else {}


def moved_answer(moved: Moved, restored_version: int | None = None) -> Json:
    """Return the answer to a rename, a deletion or a restore."""
    links = relinked(moved.links) if moved.links else {}
    if moved.saved is None:
        return {"ok": True, "file_count": moved.file_count} | warning_of(moved) | links
    answer: Json = {"ok": True}
    if restored_version is not None:
        answer["restored_version"] = restored_version
    return answer | warning_of(moved.saved) | {"file": file_meta(moved.saved.file)} | links


def replaced_answer(replaced: Replaced, sample: Sequence[SampleLine] | None = None) -> Json:
    """Return the answer to a replacement in many files. A dry run has a sample of its lines."""
    answer: Json = {"ok": True, "replacements": sum(replaced.counts.values()), "counts": replaced.counts}
    if replaced.hint:
        answer["hint"] = replaced.hint
    if replaced.warnings:
        (name, warning), *others = replaced.warnings.items()
        answer["warning"] = f"{clip(name, WARNED_NAME_BYTES)}: {warning}"
        if others:
            answer["warning"] += f" So too in {len(others)} more."
    if sample is not None:
        answer["sample"] = [{"file_name": each.file_name, "line": each.line, "snippet": each.text} for each in sample]
    return answer


def with_fewer_counts(answer: Json, budget: int) -> Json:
    """Cut an answer's counts to the first files that fit, and say how many files there are in all."""
    counts = list(answer["counts"].items())
    frame = answer | cut() | {"file_count": len(counts), "counts": {}}
    if answer.get("dry_run"):
        frame.setdefault("hint", "codekeeper_grep_files with output=files shows them all.")
    else:
        frame.setdefault("hint", "codekeeper_list_files shows them all.")
    if size(frame) > budget // 2:
        frame.pop("sample", None)

    def with_first(count: int) -> Json:
        return frame | {"counts": dict(counts[:count])}

    return with_first(most_that_fit(budget, len(counts), with_first))


def _smaller(answer: Json) -> Iterator[Json]:
    if "file" in answer:
        for meta in leaner(answer["file"]):
            answer = answer | {"file": meta}
            yield answer
    if "files" in answer:
        yield answer | {"files": [leanest(file) for file in answer["files"]]}
    yield _without_long_texts(answer) | cut()
    yield receipt(answer)


def _without_long_texts(answer: Json) -> Json:
    """Put the size of each long text in its place, at any depth."""
    kept: Json = {}
    for key, value in answer.items():
        if isinstance(value, str) and size(value) > LONG_TEXT_BYTES:
            kept[f"{key}_bytes"] = len(value.encode())
        elif isinstance(value, dict):
            kept[key] = _without_long_texts(value)
        else:
            kept[key] = value
    return kept


def _fit_preview(answer: Json, budget: int) -> Json:
    """Cut a dry run's diff. This is the one cut with no `next`: nothing was stored that a read could go on from."""
    diff = answer["diff"]
    frame = answer | {"diff": ""} | cut() | {"diff_bytes": len(diff.encode())}
    frame["hint"] = "Preview fewer changes at a time; or write, then read it all with codekeeper_diff_file."
    return frame | {"diff": leading_lines(diff, budget - size(frame))}
