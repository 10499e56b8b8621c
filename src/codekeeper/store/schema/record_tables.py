"""What is recorded about writes and calls."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from codekeeper.store.columns import FreeText, Moment
from codekeeper.store.schema.base import metadata, owned_by_user, partial_index

events = Table(
    "events",
    metadata,
    owned_by_user(primary_key=True),
    Column("number", BigInteger, primary_key=True),
    # Random, and shared by the events of one transaction.
    Column("write_id", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("at", Moment, nullable=False),
    Column("via", Text, nullable=False),
    Column("by_agent", Boolean, nullable=False),
    Column("file_key", Text),
    Column("file_name", Text),
    Column("note_id", Text),
    Column("version", Integer),
    # JSON: what the change replaced and no version holds, such as a name or a description.
    Column("previous", FreeText),
    Index("events_by_file", "file_key", "number"),
    partial_index("purges", "user_id", "number", where="kind = 'purged'"),
)

retries = Table(
    "retries",
    metadata,
    owned_by_user(primary_key=True),
    Column("credential", Text, primary_key=True),
    Column("key_sha256", Text, primary_key=True),
    Column("request_sha256", Text, nullable=False),
    Column("created_at", Moment, nullable=False, index=True),
    Column("answer", FreeText, nullable=False),
)

usage = Table(
    "usage",
    metadata,
    Column("at", Moment, nullable=False, index=True),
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
