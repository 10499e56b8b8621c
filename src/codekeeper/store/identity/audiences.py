"""This module finds who reads only a part of an owner's files: guests, confined credentials and stdio servers."""

from collections import defaultdict

from sqlalchemy import Connection, select, update

from codekeeper.clock import now
from codekeeper.store.identity.confinement import Confinement
from codekeeper.store.identity.credentials import list_tokens, tokens
from codekeeper.store.identity.oauth import grants
from codekeeper.store.identity.shares import shares_given
from codekeeper.store.identity.stdio_confinements import list_stdio_confinements
from codekeeper.store.spaces import narrowed


def partial_audiences(connection: Connection, owner_id: str) -> list[tuple[str, ...]]:
    """Return the folders that each guest of an owner reads, and each confined agent of the owner's or a guest's."""
    by_guest = defaultdict(list)
    for share in shares_given(connection, owner_id):
        by_guest[share.user_id].append(share)

    audiences = _confined_readers(connection, owner_id)
    for guest_id, given in by_guest.items():
        audiences.add(tuple(share.folder for share in given))
        for allowed in _confined_readers(connection, guest_id):
            common = (narrowed(share.folder, share.mount, folder) for share in given for folder in allowed)
            audiences.add(tuple(filter(None, common)))
    return list(audiences)


def _confined_readers(connection: Connection, user_id: str) -> set[tuple[str, ...]]:
    """Return the folders of each confined credential and stdio server of a user's, as that user names them."""
    of_credentials = {each.readable for each in confined_credentials(connection, user_id).values()}
    return of_credentials | {each.folders for each in list_stdio_confinements(connection, user_id)}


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
