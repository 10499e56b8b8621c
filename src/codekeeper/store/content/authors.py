"""This module tells who wrote the current text of each of an owner's files and notes."""

from collections.abc import Iterator

from sqlalchemy import select

from codekeeper.store.content.files import files
from codekeeper.store.content.notes import notes
from codekeeper.store.content.versions import versions
from codekeeper.store.database import Reader
from codekeeper.store.identity.users import users


def current_authors(reader: Reader) -> Iterator[tuple[str, str, str]]:
    """Yield the key of each live file and the id of each live note, with the user and the client of its version."""
    for table, subject in ((files, files.c.key), (notes, notes.c.id)):
        is_current = (versions.c.subject == subject) & (versions.c.number == table.c.version)
        query = (
            select(subject, users.c.name, versions.c.via)
            .select_from(table.join(versions, is_current).join(users, users.c.id == versions.c.author_id))
            .where(table.c.owner_id == reader.owner_id, table.c.deleted_at.is_(None))
        )
        yield from reader.connection.execute(query)
