"""Runs the tools' tests on brief answers too.

The server really fits and sends a brief answer. The test then goes on with the full answer that this was made from,
after a check that the brief one has forgotten nothing.
"""

import json

import pytest

from codekeeper.tools.framework import dispatch

# By the text that was sent.
FULL_ANSWERS = {}

# A brief answer may leave these out wherever they stand. To add a key here is to decide that no agent needs it.
DISPENSABLE = {
    # They follow from the call, or from other keys.
    *("programming_language", "language", "file_name", "id", "count", "per_page", "page", "request", "index"),
    *("version_created", "edits_applied", "appended_chars", "replacements", "restored_version", "query", "color"),
    *("status", "mode", "encoding", "level", "ref", "base", "head", "start", "end", "total_lines", "line_start"),
    # Another read gives them.
    *("breadcrumb", "neighbors", "subsections", "subsections_truncated", "section_count", "created_at", "updated_at"),
    *("description", "description_age_versions", "description_bytes", "tags", "tags_truncated", "lines_count"),
    *("file_size", "size"),
}
# A hit is written as grep writes it, without keys.
OF_A_HIT = {"repo", "path", "line", "in", "snippet", "offset", "context_before", "context_after"}


def keys_with_values(value, skipping=()):
    """Yield each key at any depth that has something to say."""
    if isinstance(value, list):
        for each in value:
            yield from keys_with_values(each, skipping)
    elif isinstance(value, dict):
        for key, inner in value.items():
            is_of_hit = "snippet" in value and key in OF_A_HIT
            # A commit's id is shortened, also as a key.
            is_commit = len(key) in (40, 64)
            if key in skipping or is_of_hit:
                continue
            if inner and not isinstance(inner, dict | list) and not is_commit:
                yield key
            yield from keys_with_values(inner, skipping)


def forgotten_keys(full, text, arguments):
    """Return the keys of a full answer that its brief text lacks without leave."""
    sent = set(keys_with_values(arguments))
    for item in full.get("items", ()):
        sent.update(item.get("request", ()))
    if "note" in full:
        sent |= {"version", "content"}
    needed = set(keys_with_values(full, DISPENSABLE)) - sent
    return {key for key in needed if json.dumps(key, ensure_ascii=False) not in text}


@pytest.fixture
def answers(request, monkeypatch):
    """Gives the format of this test's connections."""
    if getattr(request, "param", "full") == "full":
        yield None
        return
    reply_to = dispatch._reply

    def recording(call, *rest):
        reply = reply_to(call, *rest)
        if call.actor.is_brief:
            FULL_ANSWERS[reply.data.decode()] = dispatch.encode(reply.answer)
        return reply

    monkeypatch.setattr(dispatch, "_reply", recording)
    yield "brief"
    FULL_ANSWERS.clear()
