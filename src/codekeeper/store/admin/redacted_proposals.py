"""This module finds and replaces a text in an owner's proposals: in their texts and their records."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import delete, select, update

from codekeeper.store.admin.redactions import redacted_fields
from codekeeper.store.content import proposals as stored
from codekeeper.store.content.proposals import proposals, steps, texts
from codekeeper.store.content.versions import pack_keyframe, unpack_keyframe
from codekeeper.store.database import Reader, Writer, stream
from codekeeper.text.content import Content
from codekeeper.text.redaction import Redaction


def count_holding(reader: Reader, redaction: Redaction) -> int:
    """Count the proposed texts and steps that hold the text."""
    rows = stream(reader.connection, select(steps.c.before, steps.c.after).where(_is_owned(steps, reader)))
    in_steps = sum(any(_redacted_state(state, redaction, "", {}) != state for state in row) for row in rows)
    return in_steps + sum(1 for _ in _texts_holding(reader, redaction))


def redact_proposals(writer: Writer, redaction: Redaction, marker: str, new_hashes: Mapping[str, str]) -> list[str]:
    """Redact all that the owner's proposals hold. Return the ids and the old hashes of the texts that changed.

    `new_hashes` gives those of the stored versions that were redacted, which some steps began from.
    """
    execute = writer.connection.execute
    measures: dict[str, dict[str, Any]] = {old: {"sha256": new} for old, new in new_hashes.items()}
    changed = []
    for proposal_id, subject, sha256, text in list(_texts_holding(writer, redaction)):
        packed = pack_keyframe(1, Content(redaction.apply(text, marker)))
        measures[sha256] = {"sha256": packed.sha256, "size": packed.size, "lines": packed.lines}
        execute(delete(texts).filter_by(proposal_id=proposal_id, subject=subject, sha256=sha256))
        stored.add_texts(writer, proposal_id, {(subject, packed.sha256): (packed.size, packed.frame)})
        changed += [subject, sha256]

    for row in execute(select(steps).where(_is_owned(steps, writer))).all():
        values = {"file_name": redaction.apply(row.file_name, marker)}
        for state in ("before", "after"):
            sha256 = getattr(row, f"{state}_sha256")
            values[f"{state}_sha256"] = measures.get(sha256, {}).get("sha256", sha256)
            values[state] = _redacted_state(getattr(row, state), redaction, marker, measures)
        if any(value != getattr(row, name) for name, value in values.items()):
            execute(update(steps).filter_by(proposal_id=row.proposal_id, number=row.number).values(values))
    # Whatever was worked out from the old texts starts over.
    execute(update(proposals).filter_by(owner_id=writer.owner_id).values(rewrites=proposals.c.rewrites + 1))
    return changed


def _texts_holding(reader: Reader, redaction: Redaction) -> Iterator[tuple[str, str, str, str]]:
    query = select(*texts.c["proposal_id", "subject", "sha256", "frame"]).where(_is_owned(texts, reader))
    for proposal_id, subject, sha256, frame in stream(reader.connection, query):
        try:
            text = unpack_keyframe(1, frame).decode()
        except UnicodeDecodeError:
            continue  # An attachment cannot be edited.
        if redaction.is_in(text):
            yield proposal_id, subject, sha256, text


def _redacted_state(
    state: str | None, redaction: Redaction, marker: str, measures: Mapping[str, Mapping[str, Any]]
) -> Any:
    if state is None:
        return None
    old = json.loads(state)
    new = redacted_fields(old, redaction, marker)
    new |= {name: value for name, value in measures.get(old.get("sha256"), {}).items() if name in old}
    if new == old:
        return state
    return json.dumps(new, ensure_ascii=False)


def _is_owned(table: Any, reader: Reader) -> Any:
    return table.c.proposal_id.in_(select(proposals.c.id).filter_by(owner_id=reader.owner_id))
