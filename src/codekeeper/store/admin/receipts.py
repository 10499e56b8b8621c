"""This module keeps what came of a batch of sync's writes, so that a folder whose answer was lost can ask again.

A receipt holds keys and version numbers, and no names or text. It goes when its folder sends the next batch.
"""

import json
from collections.abc import Sequence

from sqlalchemy import Column, Table, Text, delete, insert, select

from codekeeper.store.columns import metadata, user_column
from codekeeper.store.database import Reader, Stale, Writer

# For each step, the key and the version of the file that it left, or None if it was refused.
Receipt = Sequence[tuple[str, int] | None]

sync_receipts = Table(
    "sync_receipts",
    metadata,
    user_column("owner_id", primary_key=True),
    Column("batch", Text, primary_key=True),
    Column("results", Text, nullable=False),
)


def find_receipt(reader: Reader, batch: str) -> Receipt | None:
    """Return the receipt of a batch, if it has one."""
    query = select(sync_receipts.c.results).filter_by(owner_id=reader.owner_id, batch=batch)
    results = reader.connection.scalar(query)
    if results is None:
        return None
    return [tuple(result) if result else None for result in json.loads(results)]


def keep_receipt(writer: Writer, batch: str, receipt: Receipt, replacing: str = "") -> None:
    """Store a batch's receipt in place of an earlier batch's. Raises Stale if it has one already."""
    if find_receipt(writer, batch) is not None:
        raise Stale
    writer.connection.execute(delete(sync_receipts).filter_by(owner_id=writer.owner_id, batch=replacing))
    row = {"owner_id": writer.owner_id, "batch": batch, "results": json.dumps(receipt)}
    writer.connection.execute(insert(sync_receipts), row)
