"""Authors apart from owners, complete events, one table of versions, attachments, and the copies of a file on disk."""

import json
import secrets
from collections.abc import Iterator
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, LargeBinary, Text, false, text

from codekeeper.store.columns import Name
from codekeeper.store.content.versions import zstd

revision = "0007"
down_revision = "0006"

RUN_PAUSE_MILLISECONDS = 30 * 60 * 1000
ROWS_AT_ONCE = 500


def upgrade() -> None:
    op.rename_table("arrivals", "backup_ids")
    for table in ("files", "notes", "boards", "collections", "backup_ids"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN user_id TO owner_id")
    op.add_column("repos", Column("allowed_paths", Text, nullable=False, server_default=""))
    op.add_column("notify_targets", Column("all_kinds", Boolean, nullable=False, server_default=false()))
    op.add_column("usage", Column("in_batch", Boolean, nullable=False, server_default=false()))
    _events()
    _versions()
    for table in ("files", "versions"):
        op.add_column(table, Column("media_type", Text))
    _sources()
    _browsers()
    _rights()


def _events() -> None:
    op.rename_table("events", "old_events")
    op.drop_index("events_by_file")
    op.drop_index("purges")
    op.create_table(
        "events",
        Column("owner_id", Text, ForeignKey("users.id"), primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("change_id", Text, nullable=False),
        Column("run", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("at", BigInteger, nullable=False),
        Column("author_id", Text, ForeignKey("users.id"), nullable=False),
        Column("via", Text, nullable=False),
        Column("by_agent", Boolean, nullable=False),
        *(Column(name, Text) for name in ("file_key", "file_name", "note_id", "board_id", "collection_id", "item_key")),
        Column("version", Integer),
        Column("old_name", Text),
        Column("previous", LargeBinary),
        Column("is_complete", Boolean, nullable=False),
        Column("is_undo", Boolean, nullable=False),
    )
    kept = "number, kind, at, via, by_agent, file_key, file_name, note_id, version, previous"
    copy = text(
        f"INSERT INTO events (owner_id, author_id, change_id, run, is_complete, is_undo, {kept}) "
        f"SELECT user_id, user_id, CAST(write_id AS TEXT), :run, FALSE, FALSE, {kept} FROM old_events "
        "WHERE user_id = :user_id AND via = :via AND number BETWEEN :first AND :last"
    )
    if runs := _runs():
        op.get_bind().execute(copy, runs)
    rename = text("UPDATE events SET old_name = :name WHERE owner_id = :user_id AND number = :number")
    for user_id, number, previous in _rows("old_events", "user_id, number", "previous"):
        if old_name := json.loads(previous or "{}").get("name"):
            op.get_bind().execute(rename, {"name": old_name, "user_id": user_id, "number": number})
    op.drop_table("old_events")
    op.create_index("events_by_run", "events", ["run", "number"])
    op.create_index("events_by_file", "events", ["file_key", "number"])
    for name, columns, where in (
        ("events_by_note", ["note_id"], text("note_id IS NOT NULL")),
        ("events_by_item", ["item_key"], text("item_key IS NOT NULL")),
        ("events_by_name", ["owner_id", "file_name"], text("kind IN ('created', 'renamed', 'restored')")),
        (
            "relabellings",
            ["file_key", "number"],
            text("previous IS NOT NULL AND (kind <> 'edited' OR NOT is_complete OR length(previous) > 23)"),
        ),
        ("purges", ["owner_id", "number"], text("kind = 'purged'")),
    ):
        op.create_index(name, "events", columns, sqlite_where=where, postgresql_where=where)
    op.create_table(
        "runs",
        Column("credential", Text, primary_key=True),
        Column("id", Text, nullable=False),
        Column("last_at", BigInteger, nullable=False),
    )


def _runs() -> list[dict[str, Any]]:
    """No run was recorded, so one is a client's changes until it paused."""
    runs: list[dict[str, Any]] = []
    latest: dict[tuple[str, str], dict[str, Any]] = {}
    for user_id, number, via, at in _rows("old_events", "user_id, number", "via, at"):
        run = latest.get((user_id, via))
        if run is None or at - run["at"] > RUN_PAUSE_MILLISECONDS:
            run = latest[user_id, via] = {"run": secrets.token_hex(8), "user_id": user_id, "via": via, "first": number}
            runs.append(run)
        run |= {"last": number, "at": at}
    return runs


def _versions() -> None:
    op.rename_table("versions", "old_versions")
    versions = op.create_table(
        "versions",
        Column("subject", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("sha256", Text, nullable=False),
        Column("size", Integer, nullable=False),
        Column("lines", Integer, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("author_id", Text, ForeignKey("users.id"), nullable=False),
        Column("via", Text, nullable=False),
        Column("event", BigInteger, nullable=False),
        Column("base", Integer),
        Column("frame", LargeBinary, nullable=False),
    )
    op.execute(
        "INSERT INTO versions SELECT v.file_key, v.number, v.sha256, v.size, v.lines, v.created_at, f.owner_id, v.via, "
        "COALESCE(e.first, 0), NULLIF(v.keyframe, v.number), v.frame "
        "FROM old_versions v JOIN files f ON f.key = v.file_key LEFT JOIN "
        "(SELECT file_key, version, MIN(number) AS first FROM events GROUP BY file_key, version) e "
        "ON e.file_key = v.file_key AND e.version = v.number"
    )
    owner = "(SELECT owner_id FROM notes WHERE id = note_id)"
    for note_id, number, sha256, at, via, event, data, owner_id in _rows(
        "note_versions", "note_id, number", f"sha256, saved_at, via, event, content, {owner}"
    ):
        facts = (note_id, number, sha256, len(data), data.count(b"\n") + 1, at, owner_id, via, event, None)
        op.get_bind().execute(
            versions.insert(), dict(zip(versions.c.keys(), (*facts, zstd.compress(data)), strict=True))
        )
    op.drop_table("old_versions")
    op.drop_table("note_versions")


def _sources() -> None:
    op.create_table(
        "encodings",
        Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE"), primary_key=True),
        Column("name", Text, nullable=False),
        Column("bom", Boolean, nullable=False),
    )
    op.create_table(
        "disk_copies",
        Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE"), nullable=False, index=True),
        Column("path", LargeBinary, nullable=False),
        Column("name", Name, nullable=False, index=True),
        Column("sha256", Text, nullable=False),
    )
    op.execute("INSERT INTO encodings SELECT file_key, encoding, bom FROM imports WHERE bom OR encoding != 'utf-8'")
    op.get_bind().execute(
        text("INSERT INTO disk_copies SELECT file_key, :none, name, sha256 FROM imports"), {"none": b""}
    )
    op.drop_table("imports")


def _browsers() -> None:
    op.add_column("tokens", Column("start", Text))
    op.add_column("tokens", Column("used_at", BigInteger))
    op.add_column("sessions", Column("resets_until", BigInteger))
    op.create_table(
        "sent_forms",
        Column("key_sha256", Text, primary_key=True),
        Column("expires_at", BigInteger, nullable=False, index=True),
        Column("reply", LargeBinary, nullable=False),
    )


def _rights() -> None:
    for table, column in (("tokens", "prefix"), ("oauth_grants", "prefix"), ("retries", "folders")):
        op.add_column(table, Column(column, Text, nullable=False, server_default=""))
    op.create_table(
        "shares",
        Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
        Column("owner_id", Text, ForeignKey("users.id"), primary_key=True, index=True),
        Column("folder", Name, primary_key=True),
        Column("can_write", Boolean, nullable=False),
        Column("created_at", BigInteger, nullable=False),
    )


def _rows(table: str, key: str, others: str) -> Iterator[Any]:
    """Every row in the order of its key of two columns, a few at a time."""
    query = text(f"SELECT {key}, {others} FROM {table} WHERE ({key}) > (:a, :b) ORDER BY {key} LIMIT {ROWS_AT_ONCE}")
    after = {"a": "", "b": 0}
    while rows := op.get_bind().execute(query, after).all():
        yield from rows
        after = {"a": rows[-1][0], "b": rows[-1][1]}
