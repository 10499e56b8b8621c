"""This module decides what an actor may read and change. Every operation gets its Reader, Writer or repository here.

A name, or the start of one, leads to a space: the actor's own, or under `/shared/OWNER/` what that user has shared.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, Literal, TypeVar

from codekeeper.core.actors import LOCAL, Actor, known_user
from codekeeper.refusal import Refusal
from codekeeper.store.admin.repos import Repo, all_repos, find_repo, is_shared, shared_repos
from codekeeper.store.content.notes import Target
from codekeeper.store.content.proposals import Proposal, proposed_names
from codekeeper.store.database import Author, Reader, Writer
from codekeeper.store.identity.confinement import Confinement
from codekeeper.store.identity.credentials import Token
from codekeeper.store.identity.oauth import Grant
from codekeeper.store.identity.shares import Share, shares_received
from codekeeper.store.identity.users import find_user_by_id
from codekeeper.store.spaces import WITH_HISTORY, Space, Stay, narrowed
from codekeeper.text.match.globs import FilePattern, split_globs
from codekeeper.text.names import SHARED, split_shared, storable
from codekeeper.text.secrets import SecretPaths

if TYPE_CHECKING:
    from sqlalchemy import Connection

T = TypeVar("T")
Right = Literal["read", "propose", "write"]


def exporter(admin: Actor, user_name: str) -> Actor:
    """Return an admin as another user, to take their files out. This alone works for a user who is disabled."""
    require_admin(admin)
    with admin.runtime.store.connect() as connection:
        return replace(admin, user=known_user(connection, user_name))


def confined(actor: Actor, wanted: Confinement) -> Actor:
    """Return the actor with only these folders, their notes, and these repositories. Refuses to widen its reach."""
    if not wanted:
        return actor
    if not actor.confinement.covers(wanted):
        raise _outside_confinement(actor)
    # The moves hold the fences of folders that were followed.
    return replace(actor, confinement=replace(wanted, moves=actor.confinement.moves))


def spaces(actor: Actor) -> Iterator[Space]:
    """Yield the actor's own space, and then those that others share with it.

    The store is asked each time, so an unsharing holds at once.
    """
    yield _own_space(actor)
    with actor.runtime.store.connect() as connection:
        shares = shares_received(connection, actor.user.id)
    yield from _shared_spaces(actor, shares)


def spaces_under(actor: Actor, prefix: str | None = None) -> list[Space]:
    """Return the spaces that hold names with this prefix: all that a list or a search has to cover."""
    prefix = storable(prefix or "")
    if prefix and not prefix.startswith("/"):
        own = _own_space(actor)
        return [own] if own.under(prefix) else []
    return [space for space in spaces(actor) if space.under(prefix) and (space.mount or not prefix)]


def space_at(actor: Actor, place: str | Space | None = None) -> Space:
    """Return the space of a name or a prefix; with none, that of the actor's own folder.

    What is not shared with the actor is an empty space.
    """
    if isinstance(place, Space):
        return place
    owner, _ = split_shared((place or actor.confinement.home).strip())
    if owner is None:
        return _own_space(actor)
    mount = f"{SHARED}{storable(owner)}/"
    for space in spaces(actor):
        if space.mount == mount:
            return space
    return Space(actor.user.id, (), (), mount)


def visible_space(actor: Actor, prefix: str) -> Space:
    """Return the space of a prefix, and refuse if nothing under it is within the actor's reach.

    This is for a caller that would take an empty list to mean that the files are gone.
    """
    space = space_at(actor, prefix)
    if space.under(storable(prefix)):
        return space
    if actor.confinement.reaches(prefix):
        raise _not_shared()
    raise _outside_confinement(actor)


def pattern_to_change(actor: Actor, space: Space, file_pattern: str | None) -> Callable[[str], bool]:
    """Return a test of which names in a space a bulk change may touch, among those that its pattern matches.

    Another owner's files are changed only by a glob that names them, which is one that starts with /shared/.
    """
    globs = [glob.strip() for glob in split_globs(storable(file_pattern or ""))]
    selecting = [glob for glob in globs if glob and not glob.startswith("!")]
    naming = [glob for glob in selecting if glob.startswith(SHARED)]
    if space == space_at(actor):
        # Patterns ignore a first slash, so these would also match a folder of the actor's own that is named `shared`.
        is_about_others = bool(naming) and naming == selecting and not space.mount and len(spaces_under(actor)) > 1
        return lambda _name: not is_about_others
    if naming:
        return FilePattern(",".join(naming)).matches
    return lambda _name: False


def find_in_any_space(actor: Actor, find: Callable[[Reader], T | None]) -> T | None:
    """Return what `find` gives in the first space that has it. This is for a record known only by its id."""
    for space in spaces(actor):
        with reading(actor, space) as reader:
            found = find(reader)
            if found:
                return found
    return None


def reading(actor: Actor, place: str | Space | None = None) -> AbstractContextManager[Reader]:
    """Open a Reader on the space of a place. It sees only what the actor may."""
    return actor.runtime.store.reading(space_at(actor, place))


@contextmanager
def writing(actor: Actor, place: str | Space | None = None) -> Iterator[Writer]:
    """Open a transaction with a Writer for a place that the actor may change.

    Without a place, it is for what belongs to no file, which a confined actor cannot change.
    """
    with writing_across(actor, [writable_space(actor, place)]) as (writer,):
        yield writer


@contextmanager
def writing_across(actor: Actor, wanted: Sequence[Space]) -> Iterator[list[Writer]]:
    """Open one transaction, with a Writer for each space. The caller checks each name with `require_writable`."""
    require_writer(actor)
    author = Author(actor.user.id, actor.via, actor.is_agent, actor.credential, actor.run)
    with actor.runtime.store.writing(wanted, author) as first:
        # The shares are checked once more under the lock, which an unsharing takes too.
        shared = {space for space in wanted if space.mount}
        if shared and not shared.issubset(_shared_spaces(actor, shares_received(first.connection, actor.user.id))):
            raise Refusal("not_found", "What is shared with you has just changed. Nothing was written.")
        yield [first, *map(first.beside, wanted[1:])]


def writable_space(actor: Actor, place: str | Space | None) -> Space:
    """Return the space of a place that the actor may change. The refusal is the same whatever is there."""
    require_writer(actor)
    space = space_at(actor, place)
    if not isinstance(place, Space):
        require_writable(actor, space, place)
    return space


def require_writable(actor: Actor, space: Space, name: str | None) -> None:
    """Refuse unless the actor may change a file, a folder with its slash, or with None what belongs to no file."""
    if name is None:
        if not space.is_whole:
            raise _outside_confinement(actor)
        return
    name = storable(name.strip())
    if space.may_write(name):
        return
    if not actor.confinement.reaches(name):
        raise _outside_confinement(actor)
    if not actor.confinement.lets_write(name):
        raise Refusal("read_only", "This connection may only read that folder.")
    if space.mount and space.holds(name):
        raise Refusal("read_only", "That folder is shared with you for reading only. Its owner can change that.")
    if split_shared(name)[0] != split_shared(space.mount)[0]:
        hint = "Nothing moves between two owners' files. To copy a file, read it and save it under the new name."
        raise Refusal("other_owner", hint)
    raise _not_shared()


def may_write(actor: Actor, name: str) -> bool:
    """Tell whether the actor may change a file or a folder, either directly or by proposing."""
    return actor.can_write and space_at(actor, name).may_write(name)


def right_to(actor: Actor, name: str) -> Right:
    """Return what the actor may do with a file or a folder."""
    if not may_write(actor, name):
        return "read"
    space = space_at(actor, name)
    return right_in(space, space.stored(name))


def may_change(space: Space, stored_name: str) -> bool:
    """Tell whether a file, by its owner's name for it, lies in a part of the space that can be written."""
    return space.may_write(space.mount + stored_name)


def may_use(actor: Actor, toolsets: Iterable[str], *, to_write: bool = False) -> bool:
    """Tell whether the connection has one of these toolsets, and the right to write if that is needed."""
    return (actor.can_write or not to_write) and not actor.toolsets.isdisjoint(toolsets)


def require_toolsets(actor: Actor, toolsets: Set[str], *, to_write: bool = False) -> frozenset[str]:
    """Return those of the toolsets that the connection has, and refuse if it has none."""
    if to_write:
        require_writer(actor)
    if not may_use(actor, toolsets):
        raise Refusal("insufficient_scope", f"This connection lacks the toolset {' or '.join(sorted(toolsets))}.")
    return actor.toolsets.intersection(toolsets)


def is_confined(actor: Actor) -> bool:
    """Tell whether the actor reaches only some places, and so no boards, collections or shares."""
    return bool(actor.confinement)


def require_own_file(actor: Actor, name: str) -> None:
    """Refuse a file in someone else's folder, for what can hold only the actor's own."""
    owner, _ = split_shared(name.strip())
    if owner and not is_confined(actor):
        raise Refusal("other_owner", "A collection holds only your own files, and that one is in a shared folder.")


def is_person(actor: Actor) -> bool:
    """Tell whether the actor is a person with all their own things, who may do what no agent may."""
    return not actor.is_agent and not is_confined(actor)


def right_of(holder: Token | Grant | Share) -> Right:
    """Return what a credential or a share allows."""
    if not holder.can_write:
        return "read"
    return "propose" if holder.proposes else "write"


def right_in(space: Space, stored_name: str) -> Right:
    """Return what a space allows for a file or a folder, by its owner's name for it."""
    if not may_change(space, stored_name):
        return "read"
    if space.proposer and not stored_name.startswith(space.direct):
        return "propose"
    return "write"


def proposer_of(actor: Actor) -> str:
    """Return the name that an actor's proposals are bound to: its credential, or on this machine its client."""
    if not actor.is_agent:
        return f"{actor.user.id} person"
    if actor.credential != LOCAL:
        return f"{actor.user.id} {actor.credential}"
    # Two connections that reach different folders must not see each other's work.
    client = hashlib.sha256(f"{actor.via}\n{actor.confinement.to_text()}".encode()).hexdigest()
    return f"{actor.user.id} {client[:24]}"


def without_proposals(actor: Actor) -> Actor:
    """Return the actor for work on a disk, which no pending text may reach and which cannot wait for approval."""
    return replace(actor, can_write=actor.can_write and not actor.proposes, proposes=False, uses_proposals=False)


def reviewed_space(actor: Actor, proposal: Proposal, connection: "Connection") -> Space | None:
    """Return the space in which the actor may decide on a proposal, or None if it may not.

    The owner decides. So does the user whose agent proposed it, if that user could write all of it without asking.
    """
    if not is_person(actor) or actor.proposes:
        return None
    if proposal.owner_id == actor.user.id:
        return _own_space(actor)
    if proposal.author_id != actor.user.id or not proposal.by_agent:
        return None
    for space in _shared_spaces(actor, shares_received(connection, actor.user.id)):
        if space.owner_id == proposal.owner_id and not space.proposer:
            is_theirs = all(may_change(space, name) for name in proposed_names(connection, proposal.id))
            return space if is_theirs else None
    return None


def require_proposer_rights(actor: Actor, proposal: Proposal, stored_names: Iterable[str]) -> None:
    """Refuse to accept a proposal whose author could no longer make it."""
    with reading(actor) as reader:
        author = find_user_by_id(reader.connection, proposal.author_id)
        shares = [each for each in shares_received(reader.connection, author.id) if each.owner_id == proposal.owner_id]
    if author.disabled_at:
        raise Refusal("user_disabled", f"The user {author.name}, who proposed it, is disabled. Nothing was accepted.")
    if author.id == proposal.owner_id:
        return
    writable = tuple(share.folder for share in shares if share.can_write)
    for name in stored_names:
        if not name.startswith(writable):
            raise Refusal("not_shared", f"{author.name} may no longer change {name}. Nothing was accepted.")


def require_writer(actor: Actor) -> None:
    """Refuse a connection that may only read."""
    if not actor.can_write:
        raise Refusal("insufficient_scope", "This connection does not have the write scope.")


def require_admin(actor: Actor) -> None:
    """Refuse an actor whose user is no admin."""
    if not actor.user.is_admin:
        raise Refusal("admin_only", "Only an admin may do this.")


def may_read(actor: Actor, reader: Reader, repo: Repo) -> bool:
    """Tell whether the actor may read a repository."""
    if not actor.confinement.reaches_repo(repo.name):
        return False
    return actor.user.is_admin or is_shared(reader.connection, repo, actor.user)


def may_read_docs(actor: Actor, repo: Repo) -> bool:
    """Tell whether the actor may read the pages that a repository publishes, as every user may."""
    return actor.confinement.reaches_repo(repo.name)


def checked_confinement(actor: Actor, wanted: Confinement) -> Confinement:
    """Return the confinement for a new credential or connection. Refuses a repository that the actor cannot read."""
    with reading(actor) as reader:
        for name in wanted.repos:
            if readable_repo(actor, reader, name) is None:
                raise Refusal("repo_not_found", f"No repository named {name} is shared with you.", "list_repos")
    return confined(actor, wanted).confinement


def readable_repo(actor: Actor, reader: Reader, name: str) -> Repo | None:
    """Return the repository of that name, or None. One that is not shared with the actor looks missing."""
    repo = find_repo(reader.connection, name)
    if repo and may_read(actor, reader, repo):
        return repo
    return None


def readable_repos(actor: Actor, reader: Reader) -> list[Repo]:
    """List the repositories that the actor may read."""
    if actor.user.is_admin:
        of_user = all_repos(reader.connection)
    else:
        of_user = shared_repos(reader.connection, actor.user)
    return [repo for repo in of_user if actor.confinement.reaches_repo(repo.name)]


def visibility(actor: Actor, reader: Reader) -> Callable[[Target], bool]:
    """Return a test of whether the actor may see the notes on a target.

    Notes on a repository file need the right to read that file. The test asks about each repository once.
    """

    @cache
    def secrets_of(name: str) -> SecretPaths | None:
        repo = readable_repo(actor, reader, name)
        if repo is None:
            return None
        return SecretPaths(repo.secret_patterns, repo.allowed_paths)

    def is_visible(target: Target) -> bool:
        if target.repo_name is None or target.repo_path is None:
            return True
        hidden = secrets_of(target.repo_name)
        return hidden is not None and not hidden.hides(target.repo_path)

    return is_visible


def _own_space(actor: Actor) -> Space:
    proposer = proposer_of(actor) if actor.proposes else ""
    if not actor.confinement:
        return _whole_space(actor.user.id, proposer)
    readable = tuple(folder for folder in actor.confinement.readable if not folder.startswith(SHARED))
    writable = tuple(filter(actor.confinement.lets_write, readable))
    space = Space(actor.user.id, readable, writable, proposer=proposer)
    if not actor.confinement.moves:
        return space
    stays = [actor.confinement.stays(folder) for folder in readable]
    former = tuple(stay for of_folder in stays for stay in of_folder[1:])
    openings = tuple(of_folder[0].opened_at for of_folder in stays)
    return replace(space, openings=openings, former=former)


@lru_cache
def _whole_space(owner_id: str, proposer: str) -> Space:
    """Return the space of all an owner's things. It is kept, since every call asks for it several times."""
    return Space(owner_id, proposer=proposer)


def _shared_spaces(actor: Actor, shares: Sequence[Share]) -> list[Space]:
    """Return one space for each owner, as far as the actor's confinement leaves anything of it."""
    found = []
    for _, of_owner in groupby(shares, key=lambda share: share.owner_id):
        space = _shared_space(actor, list(of_owner))
        if space is not None:
            found.append(space)
    return found


def _shared_space(actor: Actor, shares: Sequence[Share]) -> Space | None:
    """Return the space that one owner's shares make, or None if the actor's confinement leaves nothing of them."""
    mount = shares[0].mount
    allowed_folders = actor.confinement.readable if actor.confinement else [""]
    # Each readable folder, with the event from which its past is visible.
    openings: dict[str, int] = {}
    writable = []
    # The writable folders in which a write needs nobody's approval.
    direct = []
    former = []
    for share in shares:
        for allowed in allowed_folders:
            folder = narrowed(share.folder, mount, allowed)
            if folder is None:
                continue
            present, *earlier = _common_stays(actor, share, allowed)
            former += earlier
            openings[folder] = min(present.opened_at, openings.get(folder, present.opened_at))
            if not (share.can_write and actor.confinement.lets_write(mount + folder)):
                continue
            if not (share.proposes or actor.proposes):
                direct.append(folder)
            if actor.uses_proposals or not share.proposes:
                writable.append(folder)
    if not openings:
        return None

    owner_id = shares[0].owner_id
    space = Space(owner_id, tuple(openings), tuple(writable), mount, tuple(openings.values()), former=tuple(former))
    if writable != direct:
        return replace(space, proposer=proposer_of(actor), direct=tuple(direct))
    return space


def _common_stays(actor: Actor, share: Share, allowed: str) -> Iterator[Stay]:
    """Yield the stays that a share has in common with a folder of the actor's confinement, the present one first."""
    for shared in share.stays:
        for permitted in actor.confinement.stays(allowed):
            folder = narrowed(shared.folder, share.mount, permitted.folder)
            if folder is None:
                continue
            opened_at = WITH_HISTORY if share.with_history else shared.opened_at
            if actor.confinement:
                # Whatever its user may see, a confined credential sees a file only from when it entered the folder.
                opened_at = max(opened_at, permitted.opened_at)
            ends = [each.closed_at for each in (shared, permitted) if each.closed_at is not None]
            yield Stay(folder, opened_at, min(ends, default=None))


def _not_shared() -> Refusal:
    return Refusal("not_found", "No such folder is shared with you.", "list_shares")


def _outside_confinement(actor: Actor) -> Refusal:
    hint = f"This connection reaches only {actor.confinement}."
    return Refusal("outside_prefix", hint, prefix=actor.confinement.home)
