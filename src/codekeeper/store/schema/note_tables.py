"""Notes and their versions, boards, collections, and what a backup brought."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, Table, Text

from codekeeper.store.columns import FreeText, Moment, Name
from codekeeper.store.schema.base import metadata, owned_by_user

# A user's default board has no row.
boards = Table(
    "boards",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by_user(),
    Column("number", BigInteger, nullable=False),
    Column("name", FreeText, nullable=False),
    Index("boards_by_name", "user_id", "name", unique=True),
)

notes = Table(
    "notes",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by_user(),
    # That of the event which created it: its place in every list.
    Column("number", BigInteger, nullable=False),
    # It sits on a file, on a board, or on a path in a repository.
    Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE")),
    Column("board_id", Text),
    Column("repo_name", Name),
    Column("repo_path", Name),
    Column("title", FreeText),
    Column("color", Text, nullable=False),
    Column("mode", Text),
    Column("anchor_text", FreeText),
    Column("is_minimized", Boolean, nullable=False),
    Column("line", Integer),
    # Set while the line is gone: the hash of the last text that had it, and what it said.
    Column("lost_from", Text),
    Column("lost_text", FreeText),
    # The newest version, repeated here so that a list reads no text.
    Column("version", Integer, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("updated_at", Moment, nullable=False),
    Column("deleted_at", Moment),
    Index("notes_by_file", "file_key", "user_id", "number"),
    Index("notes_by_board", "user_id", "board_id", "number"),
    Index("notes_by_repo_path", "user_id", "repo_name", "repo_path", "number"),
)

note_versions = Table(
    "note_versions",
    metadata,
    Column("note_id", Text, ForeignKey("notes.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("event", BigInteger, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("length", Integer, nullable=False),
    Column("saved_at", Moment, nullable=False),
    Column("via", Text, nullable=False),
    Column("content", FreeText, nullable=False),
)

collections = Table(
    "collections",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by_user(),
    Column("number", BigInteger, nullable=False),
    Column("name", FreeText, nullable=False),
    Column("description", FreeText, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("updated_at", Moment, nullable=False),
    # How many items it was ever given, which numbers the next.
    Column("items_added", BigInteger, nullable=False),
    Index("collections_by_name", "user_id", "name", unique=True),
)

collection_items = Table(
    "collection_items",
    metadata,
    Column("collection_id", Text, ForeignKey("collections.id", ondelete="CASCADE"), primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("id", Text, nullable=False),
    Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE"), nullable=False),
    Column("folder", FreeText, nullable=False),
    Column("note", FreeText, nullable=False),
    Column("added_at", Moment, nullable=False),
    Index("collection_items_by_file", "file_key", "collection_id", unique=True),
)

# What each thing in a backup became, so that it is known again whatever happened to it since.
arrivals = Table(
    "arrivals",
    metadata,
    owned_by_user(primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("stored_as", Text, nullable=False),
)
