"""A brief answer is a full one without what the caller already knows. One function makes it, for every tool.

The keys keep their names, and any key that is not named here stays. An answer only shrinks. It does so in two passes:
`brief` drops what repeats the call, and `_pruned` then walks all that is left, drops blanks and defaults, and shortens
hashes, times and lists.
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

_MINUTE_CHARS = len("2026-01-31T09:00")
_UTC = "+00:00"

# The values of these keys are never shortened, since they are calls or hold users' own names as keys.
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
# The values that go without saying.
_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "status": ("ok", "query", "toc", "section", "outline", "symbol"),
    "mode": ("toc", "section", "surface"),
    "encoding": ("utf-8",),
    "offset": (0,),
    "page": (1,),
}
# Blank or false, these still say something.
_KEPT_WHEN_BLANK = frozenset({"ok", "found", "code", "content", "is_file_active"})
# These stay even where they repeat an argument.
_KEPT_WHEN_SENT = frozenset({"cursor", "version", "prefix"})

# What is left out of a saved file's metadata: always, unless it is read, and unless it is read whole.
_OMITTED_ALWAYS = ("language", "created_at", "updated_at", "description_age_versions")
_OMITTED_UNLESS_READ = ("lines_count", "description_bytes", "tags_truncated")
_OMITTED_UNLESS_WHOLE = ("description", "tags")

# A hit is a row for one matching line. It has a snippet, and no keys but these.
_HIT_PATH_KEYS = ("repo", "path", "file_name")
_HIT_KEYS = frozenset({*_HIT_PATH_KEYS, "line", "in", "snippet", "offset", "context_before", "context_after"})


class _AlreadyBrief(dict[str, Any]):
    """This marks a part of an answer that the second pass must leave as it is."""


def brief(answer: Json, sent: Mapping[str, Any], *, wrote: bool) -> Json:
    """Return the brief form of an answer. `sent` holds the call's arguments, and `wrote` says if it was a write."""
    answer = _without(answer, *_known_keys(answer, sent))
    if isinstance(answer.get("file"), dict):
        answer["file"] = _without_echo(_main_file(answer), sent)
    if wrote and "files" in answer:
        answer["files"] = [_without(_file(file), "file_name") for file in answer["files"]]
    if isinstance(answer.get("note"), dict):
        answer["note"] = _note(answer["note"], sent, wrote=wrote)
        # The note has it too.
        answer.pop("version", None)
    if any("result" in item for item in answer.get("items", ())):
        answer["items"] = [_batch_item(item, position) for position, item in enumerate(answer["items"])]
    return _pruned(_without_echo(answer, sent))


def _without(part: Json, *keys: str) -> Json:
    kept = dict(part)
    for key in keys:
        kept.pop(key, None)
    return kept


def _known_keys(answer: Json, sent: Mapping[str, Any]) -> list[str]:
    """Return the top-level keys whose values the caller can tell from its call, or from the text that it gets."""
    known = []
    if "section" in answer and "content" in answer:
        known.append("level")
    if "changed_lines" in answer and "old_string" in sent and not sent.get("replace_all"):
        known.append("replacements")
    if "query" in sent:
        known.append("query")
    if answer.get("restored_version") == sent.get("version"):
        known.append("restored_version")
    # Each of these refs was sent, alone or in a range, or is the default branch. Its commit stays.
    if "resolved_commit" in answer or "head_commit" in answer:
        known += ["ref", "base", "head"]
    return known


def _main_file(answer: Json) -> Json:
    """Return the one file that an answer is about, with as much metadata as suits that kind of answer."""
    file = answer["file"]
    has_whole_text = "code" in file and "range" not in file
    is_attachment = answer.get("status") == "attachment"
    return _file(file, is_read="found" in answer, is_whole=has_whole_text or is_attachment)


def _file(file: Json, *, is_read: bool = False, is_whole: bool = False) -> Json:
    is_of_repo = "resolved_commit" in file
    if is_of_repo and "lines" in file:
        return _without(file, "size")
    if is_of_repo:
        return file

    omitted = list(_OMITTED_ALWAYS)
    if not is_read:
        omitted += _OMITTED_UNLESS_READ
    if not is_whole:
        omitted += _OMITTED_UNLESS_WHOLE
    if "media_type" not in file:
        omitted.append("file_size")
    # Of several trashed files with one name, only its id tells one apart.
    if "deleted_at" not in file:
        omitted.append("id")
    return _without(file, *omitted)


def _note(note: Json, sent: Mapping[str, Any], *, wrote: bool) -> Json:
    # A note has other names for these two arguments.
    known = {**sent, "id": sent.get("note_id"), "line_start": sent.get("line")}
    if wrote:
        known["content"] = note.get("content")
    return _without_echo(note, known)


def _batch_item(item: Json, position: int) -> Json:
    shortened = _AlreadyBrief()
    if item["index"] != position:
        shortened["index"] = item["index"]
    shortened["result"] = brief(item["result"], item.get("request", {}), wrote=False)
    return shortened


def _without_echo(part: Json, sent: Mapping[str, Any]) -> Json:
    """Drop the keys that only repeat an argument, and the total from a range of lines."""
    kept = {
        key: value for key, value in part.items() if key not in sent or sent[key] != value or key in _KEPT_WHEN_SENT
    }
    if "new_name" in sent and kept.get("file_name") == sent["new_name"]:
        del kept["file_name"]
    line_range = kept.get("range")
    if line_range:
        omitted = ["total_lines"]
        if [line_range["start"], line_range["end"]] == sent.get("lines"):
            omitted += ["start", "end"]
        kept["range"] = _without(line_range, *omitted)
    return kept


def _pruned(part: Json) -> Json:
    """Drop what is implied, default or blank, at any depth, and shorten the rest."""
    list_lengths = [len(value) for value in part.values() if isinstance(value, list)]
    kept: Json = {}
    for key, value in part.items():
        if value is None or key in _IMPLIED or value in _DEFAULTS.get(key, ()):
            continue
        if key == "count" and value in list_lengths:
            continue
        if key not in _VERBATIM:
            value = _shortened(key, value)
        is_blank = value is False or value in ("", [], {})
        if not is_blank or key in _KEPT_WHEN_BLANK:
            kept[key] = value

    is_saved_file = "programming_language" in part
    if is_saved_file:
        kept.pop("language", None)
        if "deleted_at" not in part:
            kept.pop("id", None)
    if "color_id" in kept:
        kept.pop("color", None)
    return kept


def _shortened(key: str, value: Any) -> Any:
    """Return the short form of a value. Its key tells whether a string is a time, a hash or a commit."""
    if isinstance(value, str):
        if key in _TIMES:
            return _to_the_minute(value)
        if key == "content_sha256":
            return value[:HASH_DIGITS]
        if key in _COMMITS:
            return value[:COMMIT_DIGITS]
        return value
    if isinstance(value, _AlreadyBrief):
        return value
    if isinstance(value, dict):
        is_keyed_by_commit = key == "commits" and "commit" not in value
        if is_keyed_by_commit:
            return {commit[:COMMIT_DIGITS]: _pruned(about) for commit, about in value.items()}
        return _pruned(value)
    if isinstance(value, list):
        if value and all(map(_is_hit, value)):
            return _grouped(value)
        return _tabulated([_shortened(key, each) for each in value])
    return value


def _to_the_minute(time: str) -> str:
    zone = time[-len(_UTC) :].replace(_UTC, "Z")
    return time[:_MINUTE_CHARS] + zone


def _is_hit(row: Any) -> bool:
    return isinstance(row, dict) and "snippet" in row and row.keys() <= _HIT_KEYS


def _grouped(hits: list[Json]) -> Json | list[str]:
    """Return lines as grep prints them, under their paths. Hits that name no path become one plain list."""
    lines_by_path = defaultdict[str, dict[int, str]](dict)
    for hit in hits:
        path = ":".join(hit[key] for key in _HIT_PATH_KEYS if key in hit)
        lines = lines_by_path[path]
        before = hit.get("context_before", [])
        after = hit.get("context_after", [])
        # A line that matches is never overwritten by the context of another.
        for number, text in enumerate(before, hit["line"] - len(before)):
            lines.setdefault(number, f"{number}-{text}")
        for number, text in enumerate(after, hit["line"] + 1):
            lines.setdefault(number, f"{number}-{text}")
        lines[hit["line"]] = _matching_line(hit)

    listed = {}
    for path, lines in lines_by_path.items():
        listed[path] = [lines[number] for number in sorted(lines)]
    return listed.get("") or listed


def _matching_line(hit: Json) -> str:
    """Spell a hit as `12:text`, or as `12:function:text` for a reference.

    `12+300:text` shows a long line from that character on.
    """
    start = str(hit["line"])
    if hit.get("offset"):
        start += f"+{hit['offset']}"
    if "in" in hit:
        return f"{start}:{hit['in'] or ''}:{hit['snippet'].strip()}"
    return f"{start}:{hit['snippet']}"


def _tabulated(rows: list[Any]) -> Json | list[Any]:
    """Return rows as `{"keys":[…],"rows":[[…]]}`, where that is shorter.

    A row ends at its last value, so the commonest keys come first.
    """
    if len(rows) < TABLE_ROWS or not all(type(row) is dict and "next" not in row for row in rows):
        return rows
    uses = Counter(key for row in rows for key in row)
    keys = [key for key, _ in uses.most_common()]
    cells = []
    for row in rows:
        last_column = max(map(keys.index, row), default=-1)
        cells.append([row.get(key) for key in keys[: last_column + 1]])
    table = {"keys": keys, "rows": cells}
    return table if size(table) < size(rows) else rows
