"""Who reads only a part of an owner's files: guests, and the owner's own confined credentials."""

from collections import defaultdict

from sqlalchemy import Connection, select

from codekeeper.clock import now
from codekeeper.store.identity.credentials import list_tokens
from codekeeper.store.identity.oauth import grants
from codekeeper.store.identity.shares import shares_given


def partial_audiences(connection: Connection, owner_id: str) -> list[tuple[str, ...]]:
    """Return the folders that each of them reads."""
    by_guest = defaultdict(list)
    for share in shares_given(connection, owner_id):
        by_guest[share.user_id].append(share.folder)

    confinements = {token.confinement for token in list_tokens(connection, owner_id) if token.is_live}
    granted = select(grants.c.confinement).where(grants.c.user_id == owner_id, grants.c.expires_at > now())
    confinements.update(connection.scalars(granted))
    return [*map(tuple, by_guest.values()), *(tuple(each.readable) for each in confinements if each)]
