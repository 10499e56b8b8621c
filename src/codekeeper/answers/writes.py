"""The answer to a write. Once it has committed it says `ok`, however little room there is."""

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


def fit_written(answer: Json, budget: int) -> Json:
    if size(answer) <= budget:
        return answer
    if "counts" in answer:
        return with_fewer_counts(answer, budget)
    return _fit_preview(answer, budget) if "diff" in answer else first_fitting(budget, _smaller(answer))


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
    kept: Json = {subject: identity(answer[subject]) for subject in SUBJECTS if subject in answer}
    if "files" in answer:
        kept["files"] = [identity(file) for file in answer["files"]]
    return (
        {"ok": True, "truncated": True}
        | kept
        | {key: answer[key] for key in ("change_id", "replayed", "proposed", "proposal") if key in answer}
    )


def leading_lines(text: str, room: int) -> str:
    """The start of the text, to a line end where there is one in reach."""
    end = fitting_end(text, 0, len(text), room)
    return text if end == len(text) else text[: text.rfind("\n", 0, end) + 1 or end]


def saved_answer(saved: Saved, **facts: Any) -> Json:
    """That of a write to a file's text."""
    remarks = ({"merged": True} if saved.merged else {}) | warning_of(saved)
    unchanged = {} if saved.changed_text else {"unchanged": True}
    return {"ok": True} | facts | remarks | unchanged | {"file": file_meta(saved.file)}


def changed_files_answer(changed: Sequence[Saved]) -> Json:
    """Return the answer to one edit of many files."""
    answer: Json = {"ok": True, "file_count": len(changed)}
    return answer if changed else answer | {"unchanged": True}


def warning_of(saved: Saved) -> Json:
    return {"warning": saved.warning} if saved.warning else {}


def moved_answer(moved: Moved, restored_version: int | None = None) -> Json:
    """Return the answer to a rename, a deletion or a restore."""
    links = relinked(moved.links) if moved.links else {}
    if moved.saved is None:
        return {"ok": True, "file_count": moved.file_count} | links
    restored = {} if restored_version is None else {"restored_version": restored_version}
    return {"ok": True} | restored | warning_of(moved.saved) | {"file": file_meta(moved.saved.file)} | links


def replaced_answer(replaced: Replaced, sample: Sequence[SampleLine] | None = None) -> Json:
    """Return the answer to a replacement in many files. A dry run has a sample of its lines."""
    answer: Json = {"ok": True, "replacements": sum(replaced.counts.values()), "counts": replaced.counts}
    if replaced.hint:
        answer["hint"] = replaced.hint
    if warnings := [f"{clip(name, WARNED_NAME_BYTES)}: {warning}" for name, warning in replaced.warnings.items()]:
        answer["warning"] = warnings[0] + f" So too in {len(warnings) - 1} more." * (len(warnings) > 1)
    if sample is not None:
        answer["sample"] = [{"file_name": each.file_name, "line": each.line, "snippet": each.text} for each in sample]
    return answer


def with_fewer_counts(answer: Json, budget: int) -> Json:
    """The first files, and how many there are in all."""
    counts = list(answer["counts"].items())
    frame = answer | cut() | {"file_count": len(counts), "counts": {}}
    lister = "grep_files with output=files" if answer.get("dry_run") else "list_files"
    frame.setdefault("hint", f"codekeeper_{lister} shows them all.")
    if size(frame) > budget // 2:
        frame.pop("sample", None)
    return frame | {
        "counts": dict(counts[: most_that_fit(budget, len(counts), lambda n: frame | {"counts": dict(counts[:n])})])
    }


def _smaller(answer: Json) -> Iterator[Json]:
    if "file" in answer:
        for meta in leaner(answer["file"]):
            yield (answer := answer | {"file": meta})
    if "files" in answer:
        yield answer | {"files": [leanest(file) for file in answer["files"]]}
    yield _without_long_texts(answer) | cut()
    yield receipt(answer)


def _without_long_texts(answer: Json) -> Json:
    kept: Json = {}
    for key, value in answer.items():
        if isinstance(value, str) and size(value) > LONG_TEXT_BYTES:
            kept[f"{key}_bytes"] = len(value.encode())
        else:
            kept[key] = _without_long_texts(value) if isinstance(value, dict) else value
    return kept


def _fit_preview(answer: Json, budget: int) -> Json:
    """The one cut with no `next`: nothing was stored that a read could go on from."""
    diff = answer["diff"]
    frame = answer | {"diff": ""} | cut() | {"diff_bytes": len(diff.encode())}
    frame["hint"] = "Preview fewer changes at a time; or write, then read it all with codekeeper_diff_file."
    return frame | {"diff": leading_lines(diff, budget - size(frame))}
