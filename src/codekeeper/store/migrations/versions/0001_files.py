"""Users and tokens, files and their versions, events, retry keys and usage."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, LargeBinary, Text, text

from codekeeper.store.columns import Name

revision = "0001"
down_revision = None


def upgrade() -> None:
    _accounts()
    _files()
    _records()


def _accounts() -> None:
    op.create_table(
        "users",
        Column("id", Text, primary_key=True),
        Column("name", Name, nullable=False, unique=True),
        Column("is_admin", Boolean, nullable=False),
        Column("password_hash", Text),
        Column("instructions", LargeBinary),
        Column("created_at", BigInteger, nullable=False),
        Column("disabled_at", BigInteger),
        Column("last_event", BigInteger, nullable=False),
        Column("live_files", BigInteger, nullable=False),
    )
    op.create_table(
        "tokens",
        Column("id", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("name", Text, nullable=False),
        Column("secret_sha256", Text, nullable=False, unique=True),
        Column("can_write", Boolean, nullable=False),
        Column("max_bytes", Integer),
        Column("created_at", BigInteger, nullable=False),
        Column("expires_at", BigInteger),
        Column("revoked_at", BigInteger),
    )


def _files() -> None:
    op.create_table(
        "files",
        Column("key", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("name", Name, nullable=False),
        Column("language", Text, nullable=False),
        Column("tags", Text, nullable=False),
        Column("version", Integer, nullable=False),
        Column("sha256", Text, nullable=False),
        Column("size", Integer, nullable=False),
        Column("lines", Integer, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("updated_at", BigInteger, nullable=False),
        Column("deleted_at", BigInteger),
        Column("last_event", BigInteger, nullable=False),
        Column("described_at_version", Integer, nullable=False),
        Column("description", LargeBinary, nullable=False),
    )
    for name, column, where, unique in (
        ("live_files_by_name", "name", text("deleted_at IS NULL"), True),
        ("live_files_by_change", "last_event", text("deleted_at IS NULL"), False),
        ("trashed_files_by_name", "name", text("deleted_at IS NOT NULL"), False),
    ):
        op.create_index(name, "files", ["user_id", column], unique=unique, sqlite_where=where, postgresql_where=where)
    op.create_table(
        "versions",
        Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("sha256", Text, nullable=False),
        Column("size", Integer, nullable=False),
        Column("lines", Integer, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("via", Text, nullable=False),
        Column("keyframe", Integer, nullable=False),
        Column("headroom", Integer, nullable=False),
        Column("frame", LargeBinary, nullable=False),
    )
    op.create_table(
        "imports",
        Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE"), primary_key=True),
        Column("name", Name, nullable=False, index=True),
        Column("sha256", Text, nullable=False),
        Column("encoding", Text, nullable=False),
        Column("bom", Boolean, nullable=False),
    )


def _records() -> None:
    op.create_table(
        "events",
        Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("write_id", BigInteger, nullable=False),
        Column("kind", Text, nullable=False),
        Column("at", BigInteger, nullable=False),
        Column("via", Text, nullable=False),
        Column("by_agent", Boolean, nullable=False),
        Column("file_key", Text),
        Column("file_name", Text),
        Column("note_id", Text),
        Column("version", Integer),
        Column("previous", LargeBinary),
    )
    op.create_index("events_by_file", "events", ["file_key", "number"])
    is_purge = text("kind = 'purged'")
    op.create_index("purges", "events", ["user_id", "number"], sqlite_where=is_purge, postgresql_where=is_purge)
    op.create_table(
        "retries",
        Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
        Column("credential", Text, primary_key=True),
        Column("key_sha256", Text, primary_key=True),
        Column("request_sha256", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False, index=True),
        Column("answer", LargeBinary, nullable=False),
    )
    op.create_table(
        "usage",
        Column("at", BigInteger, nullable=False, index=True),
        Column("user_id", Text, nullable=False),
        Column("tool", Text, nullable=False),
        Column("client", Text, nullable=False),
        Column("outcome", Text, nullable=False),
        Column("answer_bytes", Integer, nullable=False),
        Column("microseconds", BigInteger, nullable=False),
        Column("read_mode", Text),
        Column("file_bytes", BigInteger),
        Column("cut", Boolean, nullable=False),
        Column("netted", Boolean, nullable=False),
    )
