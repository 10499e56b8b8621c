"""A holding is a kind of thing, other than saved files, of which an actor has at least one within reach."""

from typing import Literal

from codekeeper.core.access import may_read_docs, readable_repos, reading
from codekeeper.core.actors import Actor
from codekeeper.core.reach import readers
from codekeeper.store.admin.repos import published_repos
from codekeeper.store.content.collections import collections_from
from codekeeper.store.content.notes import all_boards, has_notes

Holding = Literal["repos", "docs", "notes", "repo_notes", "boards", "collections"]


def of(actor: Actor) -> set[Holding]:
    """Return the kinds of which the actor reaches something."""
    with readers(actor) as logs:
        has_any_note = any(has_notes(reader) for reader in logs.values())
    with reading(actor) as reader:
        is_held: dict[Holding, bool] = {
            "repos": bool(readable_repos(actor, reader)),
            "docs": any(may_read_docs(actor, repo) for repo in published_repos(reader.connection)),
            "notes": has_any_note,
            "repo_notes": has_notes(reader, "repo_name"),
            # The default board is there without anyone having made it.
            "boards": len(all_boards(reader)) > 1 or has_notes(reader, "board_id"),
            "collections": bool(collections_from(reader, 0, 1)),
        }
    return {holding for holding, held in is_held.items() if held}
