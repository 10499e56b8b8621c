"""Brief answers: one projection of any full answer, without what the caller already knows.

The keys keep their names, and any key that is not named here stays. An answer only shrinks.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from codekeeper import limits
from codekeeper.answers.budget import Json, size

HASH_DIGITS = limits.SHORT_HASH_DIGITS
COMMIT_DIGITS = 12
# From this many rows on, a list names its keys once.
TABLE_ROWS = 4

# Their values are calls, or hold users' own names as keys.
_VERBATIM = frozenset(
    {"next", "counts", "fields", "folders", "not_parsed", "problems", "cursor", "prefix", "ok", "found", "total"}
)
_COMMITS = frozenset({"commit", "resolved_commit", "base_commit", "head_commit", "last_synced_sha", "parents"})
_TIMES = frozenset(
    {
        "at",
        "first_at",
        "last_at",
        "time",
        "last_sync_time",
        "created_at",
        "updated_at",
        "deleted_at",
        "saved_at",
        "replaced_at",
        "added_at",
    }
)
# What follows from the call or from other keys, wherever it stands.
_IMPLIED = frozenset(
    {
        "programming_language",
        "breadcrumb",
        "neighbors",
        "subsections",
        "subsections_truncated",
        "section_count",
        "version_created",
        "edits_applied",
        "appended_chars",
        "per_page",
        "request",
    }
)
_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "status": ("ok", "query", "toc", "section", "outline", "symbol"),
    "mode": ("toc", "section", "surface"),
    "encoding": ("utf-8",),
    "offset": (0,),
    "page": (1,),
}
# Blank or false, these still say something.
_TELLING = frozenset({"ok", "found", "code", "content", "is_file_active"})
# What is left out of a file: always, unless it is read, and unless it is read whole.
_OF_ANY_FILE = ("language", "created_at", "updated_at", "description_age_versions")
_OF_UNREAD_FILE = ("lines_count", "description_bytes", "tags_truncated")
_OF_PART_OF_FILE = ("description", "tags")
_HIT = frozenset({"repo", "path", "file_name", "line", "in", "snippet", "offset", "context_before", "context_after"})


def brief(answer: Json, sent: Mapping[str, Any], *, wrote: bool) -> Json:
    """`sent` are the call's arguments."""
    answer = dict(answer)
    if isinstance(file := answer.get("file"), dict):
        is_whole = ("code" in file and "range" not in file) or answer.get("status") == "attachment"
        answer["file"] = _without_echo(_file(file, is_read="found" in answer, is_whole=is_whole), sent)
    if wrote and "files" in answer:
        answer["files"] = [_file(file) | {"file_name": None} for file in answer["files"]]
    if isinstance(note := answer.get("note"), dict):
        known = {"id": sent.get("note_id"), "line_start": sent.get("line")} | (
            {"content": note.get("content")} if wrote else {}
        )
        answer |= {"note": _without_echo(note, {**sent, **known}), "version": None}
    if any("result" in item for item in answer.get("items", ())):
        answer["items"] = [_Done(_batch_item(item, place)) for place, item in enumerate(answer["items"])]
    if "section" in answer and "content" in answer:
        answer["level"] = None
    if "changed_lines" in answer and "old_string" in sent and not sent.get("replace_all"):
        answer["replacements"] = None
    if "query" in sent:
        answer["query"] = None
    if "restored_version" in answer and answer["restored_version"] == sent.get("version"):
        answer["restored_version"] = None
    # Each of these refs was sent, alone or in a range, or is the default branch. Its commit stays.
    if "resolved_commit" in answer or "head_commit" in answer:
        answer |= dict.fromkeys(("ref", "base", "head"))
    return _pruned(_without_echo(answer, sent))


class _Done(dict[str, Any]):
    """A part that is brief already."""


def _batch_item(item: Json, place: int) -> Json:
    index = {} if item["index"] == place else {"index": item["index"]}
    return index | {"result": brief(item["result"], item.get("request", {}), wrote=False)}


def _file(file: Json, *, is_read: bool = False, is_whole: bool = False) -> Json:
    if "resolved_commit" in file:
        return file | {"size": None} if "lines" in file else file
    omitted = list(_OF_ANY_FILE)
    if not is_read:
        omitted += _OF_UNREAD_FILE
    if not is_whole:
        omitted += _OF_PART_OF_FILE
    if "media_type" not in file:
        omitted.append("file_size")
    # Of several trashed files with one name, only its id tells one apart.
    if "deleted_at" not in file:
        omitted.append("id")
    return {key: value for key, value in file.items() if key not in omitted}


def _without_echo(part: Json, sent: Mapping[str, Any]) -> Json:
    kept = {
        key: value
        for key, value in part.items()
        if key in ("cursor", "version", "prefix") or sent.get(key, ...) != value
    }
    if "new_name" in sent and kept.get("file_name") == sent["new_name"]:
        del kept["file_name"]
    if lines := kept.get("range"):
        is_as_sent = [lines["start"], lines["end"]] == sent.get("lines")
        kept["range"] = lines | {"total_lines": None} | ({"start": None, "end": None} if is_as_sent else {})
    return kept


def _pruned(part: Json) -> Json:
    lengths = [len(value) for value in part.values() if isinstance(value, list)]
    kept: Json = {}
    for key, value in part.items():
        if key in _IMPLIED or value in _DEFAULTS.get(key, ()) or (key == "count" and value in lengths):
            continue
        value = value if key in _VERBATIM else _shortened(key, value)
        if (key in _TELLING and value is not None) or not (value is None or value is False or value in ("", [], {})):
            kept[key] = value
    if "programming_language" in part:
        kept = {
            key: value for key, value in kept.items() if key != "language" and (key != "id" or "deleted_at" in part)
        }
    if "color_id" in kept:
        kept.pop("color", None)
    return kept


def _shortened(key: str, value: Any) -> Any:
    if isinstance(value, _Done):
        return value
    if isinstance(value, dict) and key == "commits" and "commit" not in value:
        return {commit[:COMMIT_DIGITS]: _pruned(about) for commit, about in value.items()}
    if isinstance(value, dict):
        return _pruned(value)
    if isinstance(value, list):
        if value and all(isinstance(row, dict) and "snippet" in row and row.keys() <= _HIT for row in value):
            return _grouped(value)
        return _tabulated([_shortened(key, each) for each in value])
    if not isinstance(value, str):
        return value
    if key in _TIMES:
        return value[: len("2026-01-31T09:00")] + value[-len("+00:00") :].replace("+00:00", "Z")
    return value[:HASH_DIGITS] if key == "content_sha256" else value[:COMMIT_DIGITS] if key in _COMMITS else value


def _grouped(hits: list[Json]) -> Json | list[str]:
    """Lines as grep prints them, under their paths. `12+300:text` shows a long line from that character on."""
    groups = defaultdict[str, dict[int, str]](dict)
    for hit in hits:
        lines, number = groups[":".join(hit[key] for key in ("repo", "path", "file_name") if key in hit)], hit["line"]
        before, after = hit.get("context_before", []), hit.get("context_after", [])
        for other, text in (*enumerate(before, number - len(before)), *enumerate(after, number + 1)):
            lines.setdefault(other, f"{other}-{text}")
        start = f"{number}+{hit['offset']}" if hit.get("offset") else f"{number}"
        lines[number] = (
            f"{start}:{hit['in'] or ''}:{hit['snippet'].strip()}" if "in" in hit else f"{start}:{hit['snippet']}"
        )
    listed = {path: [lines[number] for number in sorted(lines)] for path, lines in groups.items()}
    return listed.get("") or listed


def _tabulated(rows: list[Any]) -> Json | list[Any]:
    """`{"keys":[…],"rows":[[…]]}`, where that is shorter. A row ends at its last value."""
    if len(rows) < TABLE_ROWS or not all(type(row) is dict and "next" not in row for row in rows):
        return rows
    keys = [key for key, _ in Counter(key for row in rows for key in row).most_common()]
    table = {
        "keys": keys,
        "rows": [[row.get(key) for key in keys[: max(map(keys.index, row), default=-1) + 1]] for row in rows],
    }
    return table if size(table) < size(rows) else rows
