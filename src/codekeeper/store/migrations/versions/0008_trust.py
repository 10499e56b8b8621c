"""The format of release 0.2: each function below adds what one of its features stores."""

import json
from datetime import timedelta
from itertools import groupby
from typing import Any

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
    false,
    text,
)

from codekeeper.clock import EPOCH
from codekeeper.store.columns import Name
from codekeeper.text.languages import language_of

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    _fence_shares()
    _notify_of_every_kind()
    _complete_old_events()
    _record_undos()
    _keep_encodings_by_version()
    _hide_more_secrets()
    _add_sync_receipts()
    _add_roots()
    _confine_to_several_places()
    _add_project_instructions()
    _add_proposals()
    _follow_moved_folders()
    _add_telegram()
    _add_stdio_confinements()
    _tie_decisions_to_runs()


def _fence_shares() -> None:
    """Make every share show history only from the moment when it was given."""
    op.add_column("shares", Column("opened_at", BigInteger, nullable=False, server_default="0"))
    op.add_column("shares", Column("with_history", Boolean, nullable=False, server_default=false()))
    op.execute(
        "UPDATE shares SET opened_at = COALESCE(("
        "SELECT MAX(number) FROM events WHERE events.owner_id = shares.owner_id AND events.at <= shares.created_at"
        "), 0)"
    )
    moves = text("(old_name IS NOT NULL OR kind IN ('deleted', 'restored'))")
    op.create_index("moves", "events", ["file_key", "number"], sqlite_where=moves, postgresql_where=moves)


def _notify_of_every_kind() -> None:
    op.execute("ALTER TABLE notify_targets DROP COLUMN all_kinds")


def _complete_old_events() -> None:
    """Give the events of format 0006 the replaced values that it did not log, as far as the store still tells them."""
    connection = op.get_bind()
    old_events = text(
        "SELECT COALESCE(e.file_key, e.note_id) AS subject, e.owner_id, e.number, e.kind, e.at, e.version, e.previous, "
        "e.old_name, e.file_name, v.event = e.number AS made_version, f.name AS name_today, f.language "
        "FROM events e LEFT JOIN files f ON f.key = e.file_key "
        "LEFT JOIN versions v ON v.subject = COALESCE(e.file_key, e.note_id) AND v.number = e.version "
        "WHERE NOT e.is_complete AND COALESCE(e.file_key, e.note_id) IS NOT NULL ORDER BY 1, e.number"
    )
    completed = []
    for _, of_subject in groupby(connection.execute(old_events).all(), key=lambda event: event.subject):
        last_kind = ""
        for event in of_subject:
            previous = _replaced_by(event, last_kind)
            if previous:
                logged = json.dumps(previous, ensure_ascii=False).encode()
                completed.append({"previous": logged, "owner_id": event.owner_id, "number": event.number})
            last_kind = event.kind
    if completed:
        complete = text("UPDATE events SET previous = :previous WHERE owner_id = :owner_id AND number = :number")
        connection.execute(complete, completed)

    op.drop_index("relabellings")
    op.execute("ALTER TABLE events DROP COLUMN is_complete")
    relabels = text("previous IS NOT NULL AND (kind <> 'edited' OR length(previous) > 23)")
    op.create_index("relabellings", "events", ["file_key", "number"], sqlite_where=relabels, postgresql_where=relabels)


def _replaced_by(event: Any, last_kind: str) -> dict[str, Any]:
    previous: dict[str, Any] = json.loads(event.previous or "{}")
    if event.made_version and event.version > 1:
        previous["version"] = event.version - 1
    if event.kind.endswith("restored") and last_kind.endswith("deleted"):
        previous["deleted_at"] = (EPOCH + timedelta(milliseconds=event.at)).isoformat()
    follows_name = event.old_name and event.language == language_of(event.name_today)
    if follows_name and language_of(event.old_name) != language_of(event.file_name):
        previous["language"] = language_of(event.old_name)
    return previous


def _record_undos() -> None:
    op.add_column("events", Column("undone_by", BigInteger))
    undone = text("undone_by IS NOT NULL")
    op.create_index("undone_events", "events", ["owner_id", "undone_by"], sqlite_where=undone, postgresql_where=undone)


def _keep_encodings_by_version() -> None:
    """Give each version of a text the encoding that its file had, which held for all of them."""
    for table, key in (("files", "key"), ("versions", "subject")):
        op.add_column(table, Column("encoding", Text, nullable=False, server_default="utf-8"))
        op.add_column(table, Column("bom", Boolean, nullable=False, server_default=false()))
        op.execute(
            f"UPDATE {table} SET encoding = encodings.name, bom = encodings.bom FROM encodings "
            f"WHERE encodings.file_key = {table}.{key} AND {table}.media_type IS NULL"
        )
    op.drop_table("encodings")


def _hide_more_secrets() -> None:
    """Give every repository the secret patterns that a new one has gained. Each stands between two line ends."""
    patterns = (
        *("*.env", "secrets", ".git-credentials", ".pypirc", ".pgpass", ".htpasswd", "_netrc", "*.ppk"),
        *("*.tfstate", "*.tfstate.backup"),
    )
    connection = op.get_bind()
    for repo_id, stored in connection.execute(text("SELECT id, secret_patterns FROM repos")).all():
        added = "".join(f"{pattern}\n" for pattern in patterns if f"\n{pattern}\n" not in stored)
        values = {"id": repo_id, "patterns": (stored or "\n") + added}
        connection.execute(text("UPDATE repos SET secret_patterns = :patterns WHERE id = :id"), values)


def _add_proposals() -> None:
    """Add the right to propose, and the tables that hold what waits for a person."""
    for table in ("tokens", "oauth_grants", "shares"):
        op.add_column(table, Column("proposes", Boolean, nullable=False, server_default=false()))
    op.add_column("events", Column("accepted_by", Text))
    op.add_column("notify_targets", Column("told_of_proposals_until", BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "proposals",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, ForeignKey("users.id"), nullable=False) for name in ("owner_id", "author_id")),
        *(Column(name, Text, nullable=False) for name in ("proposer", "via")),
        Column("by_agent", Boolean, nullable=False),
        *(Column(name, BigInteger, nullable=False) for name in ("created_at", "updated_at")),
        *(Column(name, Integer, nullable=False) for name in ("revision", "rewrites")),
        Column("shown", Integer),
        Column("closed_at", BigInteger),
    )
    is_open = text("closed_at IS NULL")
    columns = ["owner_id", "proposer"]
    op.create_index("open_proposals", "proposals", columns, unique=True, sqlite_where=is_open, postgresql_where=is_open)

    def of_proposal() -> Column[str]:
        return Column("proposal_id", Text, ForeignKey("proposals.id", ondelete="CASCADE"), primary_key=True)

    op.create_table(
        "proposed_steps",
        of_proposal(),
        Column("number", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("kind", "subject", "parents", "undoes")),
        Column("file_name", Name, nullable=False),
        *(Column(name, LargeBinary) for name in ("before", "after")),
        *(Column(name, Text) for name in ("before_sha256", "after_sha256")),
        Column("replaced_by", Integer),
    )
    op.create_index("proposed_steps_by_subject", "proposed_steps", ["subject", "proposal_id"])
    op.create_index("proposed_steps_by_name", "proposed_steps", ["proposal_id", "file_name", "number", "replaced_by"])
    op.create_table(
        "proposed_texts",
        of_proposal(),
        *(Column(name, Text, primary_key=True) for name in ("subject", "sha256")),
        Column("size", BigInteger, nullable=False),
        Column("frame", LargeBinary, nullable=False),
    )
    op.create_index("proposed_texts_by_hash", "proposed_texts", ["sha256"])
    op.create_table(
        "proposal_decisions",
        of_proposal(),
        Column("number", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("outcome", "decided_by")),
        *(Column(name, LargeBinary, nullable=False) for name in ("reason", "first_name")),
        Column("count", Integer, nullable=False),
        Column("at", BigInteger, nullable=False),
    )


def _follow_moved_folders() -> None:
    """Let a share keep the moves that it has followed, and a proposal the moves that shares are to follow."""
    op.add_column("shares", Column("moves", Text, nullable=False, server_default=""))
    op.add_column("proposals", Column("reaches_all", Boolean, nullable=False, server_default=false()))
    op.add_column("proposals", Column("moved_folders", Text, nullable=False, server_default=""))


def _add_project_instructions() -> None:
    op.create_table(
        "project_instructions",
        Column("instructions", LargeBinary, nullable=False),
        Column("project", Name, nullable=False),
        Column("owner_id", Text, ForeignKey("users.id"), nullable=False),
        PrimaryKeyConstraint("owner_id", "project"),
    )
    op.add_column("events", Column("project", Text))


def _confine_to_several_places() -> None:
    """Turn each credential's one folder into a list of places."""
    for table in ("tokens", "oauth_grants"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN prefix TO confinement")
        op.execute(f"UPDATE {table} SET confinement = 'folder ' || confinement WHERE confinement <> ''")


def _add_roots() -> None:
    """Remember the folders that were synced or imported. Each gets its row at its next sync or import."""
    op.create_table(
        "roots",
        Column("owner_id", Text, ForeignKey("users.id"), primary_key=True),
        Column("folder", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
        Column("is_vault", Boolean, nullable=False),
    )


def _add_sync_receipts() -> None:
    """Keep what came of each synced folder's last batch of writes, in case the answer was lost."""
    op.create_table(
        "sync_receipts",
        Column("owner_id", Text, ForeignKey("users.id"), primary_key=True),
        Column("batch", Text, primary_key=True),
        Column("results", Text, nullable=False),
    )


def _add_telegram() -> None:
    """Add the chats that act as users, the codes that link one, and the lease of the process that polls."""
    op.create_table(
        "telegram_chats",
        Column("id", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("telegram_id", BigInteger, nullable=False, unique=True),
        Column("name", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("told_event", BigInteger),
        Column("told_proposals", Text, nullable=False),
    )
    op.create_table(
        "telegram_codes",
        Column("secret_sha256", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("expires_at", BigInteger, nullable=False),
    )
    op.create_table(
        "telegram_bots",
        Column("id", Text, primary_key=True),
        Column("username", Text),
        Column("holder", Text, nullable=False),
        Column("held_until", BigInteger, nullable=False),
    )


def _add_stdio_confinements() -> None:
    """Remember the folders that stdio servers are confined to. Each server adds its row when it next starts."""
    op.create_table(
        "stdio_confinements",
        Column("id", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("folders", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
    )


def _tie_decisions_to_runs() -> None:
    """Let an acceptance name the run that it made, by which its proposer learns of an undo."""
    op.add_column("proposal_decisions", Column("run", Text))
