"""Notes, boards and collections."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, LargeBinary, Text

from codekeeper.store.columns import Name

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _boards()
    _notes()
    _collections()
    _arrivals()


def _boards() -> None:
    op.create_table(
        "boards",
        Column("id", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("number", BigInteger, nullable=False),
        Column("name", LargeBinary, nullable=False),
    )
    op.create_index("boards_by_name", "boards", ["user_id", "name"], unique=True)


def _notes() -> None:
    op.create_table(
        "notes",
        Column("id", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("number", BigInteger, nullable=False),
        Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE")),
        Column("board_id", Text),
        Column("repo_name", Name),
        Column("repo_path", Name),
        Column("title", LargeBinary),
        Column("color", Text, nullable=False),
        Column("mode", Text),
        Column("anchor_text", LargeBinary),
        Column("is_minimized", Boolean, nullable=False),
        Column("line", Integer),
        Column("lost_from", Text),
        Column("lost_text", LargeBinary),
        Column("version", Integer, nullable=False),
        Column("sha256", Text, nullable=False),
        Column("size", Integer, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("updated_at", BigInteger, nullable=False),
        Column("deleted_at", BigInteger),
    )
    op.create_index("notes_by_file", "notes", ["file_key", "user_id", "number"])
    op.create_index("notes_by_board", "notes", ["user_id", "board_id", "number"])
    op.create_index("notes_by_repo_path", "notes", ["user_id", "repo_name", "repo_path", "number"])
    op.create_table(
        "note_versions",
        Column("note_id", Text, ForeignKey("notes.id", ondelete="CASCADE"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("event", BigInteger, nullable=False),
        Column("sha256", Text, nullable=False),
        Column("length", Integer, nullable=False),
        Column("saved_at", BigInteger, nullable=False),
        Column("via", Text, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )


def _collections() -> None:
    op.create_table(
        "collections",
        Column("id", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("number", BigInteger, nullable=False),
        Column("name", LargeBinary, nullable=False),
        Column("description", LargeBinary, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("updated_at", BigInteger, nullable=False),
        Column("items_added", BigInteger, nullable=False),
    )
    op.create_index("collections_by_name", "collections", ["user_id", "name"], unique=True)
    op.create_table(
        "collection_items",
        Column("collection_id", Text, ForeignKey("collections.id", ondelete="CASCADE"), primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("id", Text, nullable=False),
        Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE"), nullable=False),
        Column("folder", LargeBinary, nullable=False),
        Column("note", LargeBinary, nullable=False),
        Column("added_at", BigInteger, nullable=False),
    )
    op.create_index("collection_items_by_file", "collection_items", ["file_key", "collection_id"], unique=True)


def _arrivals() -> None:
    op.create_table(
        "arrivals",
        Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
        Column("fingerprint", Text, primary_key=True),
        Column("stored_as", Text, nullable=False),
    )
