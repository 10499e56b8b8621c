"""Saved files and their versions."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, LargeBinary, Table, Text

from codekeeper.store.columns import FreeText, Moment, Name, Tags
from codekeeper.store.schema.base import metadata, owned_by_user, partial_index

files = Table(
    "files",
    metadata,
    Column("key", Text, primary_key=True),
    owned_by_user(),
    Column("name", Name, nullable=False),
    Column("language", Text, nullable=False),
    Column("tags", Tags, nullable=False),
    # The newest version, repeated here so that a read or a list takes one row.
    Column("version", Integer, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("lines", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("updated_at", Moment, nullable=False),
    Column("deleted_at", Moment),
    Column("last_event", BigInteger, nullable=False),
    Column("described_at_version", Integer, nullable=False),
    Column("description", FreeText, nullable=False),
    partial_index("live_files_by_name", "user_id", "name", where="deleted_at IS NULL", unique=True),
    partial_index("live_files_by_change", "user_id", "last_event", where="deleted_at IS NULL"),
    partial_index("trashed_files_by_name", "user_id", "name", where="deleted_at IS NOT NULL"),
)

versions = Table(
    "versions",
    metadata,
    Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("sha256", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("lines", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("via", Text, nullable=False),
    # `frame` is zstd: alone where `keyframe` is the row's own number, else with that version as its prefix.
    Column("keyframe", Integer, nullable=False),
    # How many more bytes of deltas the keyframe may carry.
    Column("headroom", Integer, nullable=False),
    Column("frame", LargeBinary, nullable=False),
)

# How a file was written on disk, and the name and the text that import last took from there.
imports = Table(
    "imports",
    metadata,
    Column("file_key", Text, ForeignKey("files.key", ondelete="CASCADE"), primary_key=True),
    Column("name", Name, nullable=False, index=True),
    Column("sha256", Text, nullable=False),
    Column("encoding", Text, nullable=False),
    Column("bom", Boolean, nullable=False),
)
