"""This module finds who reads only a part of an owner's files: guests, and the owner's confined credentials."""

from collections import defaultdict

from sqlalchemy import Connection, select, update

from codekeeper.clock import now
from codekeeper.store.identity.confinement import Confinement
from codekeeper.store.identity.credentials import list_tokens, tokens
from codekeeper.store.identity.oauth import grants
from codekeeper.store.identity.shares import shares_given


def partial_audiences(connection: Connection, owner_id: str) -> list[tuple[str, ...]]:
    """Return the folders that each of an owner's guests and confined credentials reads."""
    by_guest = defaultdict(list)
    for share in shares_given(connection, owner_id):
        by_guest[share.user_id].append(share.folder)

    confinements = confined_credentials(connection, owner_id).values()
    return [*map(tuple, by_guest.values()), *{each.readable for each in confinements}]


def confined_credentials(connection: Connection, user_id: str) -> dict[str, Confinement]:
    """Return the confinement of each of a user's live tokens and grants that has one, by its id."""
    found = {token.id: token.confinement for token in list_tokens(connection, user_id) if token.is_live}
    granted = select(grants.c.id, grants.c.confinement).where(grants.c.user_id == user_id, grants.c.expires_at > now())
    found.update(connection.execute(granted).all())
    return {credential_id: confinement for credential_id, confinement in found.items() if confinement}


def set_confinement(connection: Connection, credential_id: str, confinement: Confinement) -> None:
    """Replace the confinement of a token or a grant."""
    for table in (tokens, grants):
        connection.execute(update(table).where(table.c.id == credential_id).values(confinement=confinement))
