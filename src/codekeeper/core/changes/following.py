"""When a folder moves, what is tied to its name follows: roots, shares, confined credentials and stdio confinements.

Rights follow only into a folder that holds nothing which their holder could not see. The new name is theirs from this
change on, so its earlier past stays behind a fence.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from codekeeper.store.content.feed import FileMove, has_past, last_event_of, moves_of_change
from codekeeper.store.content.files import files_in_folder
from codekeeper.store.content.proposals import move_proposed, open_proposals
from codekeeper.store.content.roots import put_roots, roots_of
from codekeeper.store.database import Writer
from codekeeper.store.identity.audiences import confined_credentials, set_confinement
from codekeeper.store.identity.shares import Share, put_share, remove_share, shares_given
from codekeeper.store.identity.stdio_confinements import add_stdio_confinement, list_stdio_confinements
from codekeeper.store.spaces import FolderMove, Stay


@dataclass(frozen=True)
class MovedFolders:
    """A change moved these folders as such, by the owner's names. Moving their files one by one does not count."""

    folders: tuple[str, ...] = ()
    # An undo names no folder. It brings rights back to where they were before.
    is_undo: bool = False
    # Whether the rest of their files may come in later changes, as sync's do.
    is_in_parts: bool = False
    # Not where the move was proposed by someone who reaches only a part of the owner's things.
    moves_rights: bool = True

    def store(self, writer: Writer) -> None:
        """Carry along what is tied to these folders. Shares and confined credentials move only where allowed."""
        follower = _FolderFollower(writer, self)
        follower.carry_roots()
        follower.carry_stdio_confinements()
        if self.moves_rights and writer.space.is_whole:
            follower.move_shares()
            follower.move_credentials()


class _FolderFollower:
    """A follower works in the transaction of a change, once its steps are stored."""

    def __init__(self, writer: Writer, moved: MovedFolders) -> None:
        self._writer = writer
        self._whole = writer.unbounded()
        self._moved = moved

    def carry_roots(self) -> None:
        """Record the moved roots under their new names too. The old ones stay, so that an undo finds them."""
        carried = {}
        for folder, is_vault in roots_of(self._whole).items():
            if not folder.startswith(self._moved.folders):
                continue
            new = self._destination(folder)
            if new is not None and not self._strangers(folder, new):
                carried[new] = is_vault
        put_roots(self._writer, carried)

    def carry_stdio_confinements(self) -> None:
        """Record each under its new names too, since its agent will read those pages once a person reconfigures it."""
        connection = self._writer.connection
        owner_id = self._writer.owner_id
        mounts = {owner_id: ""} | {share.user_id: share.mount for share in shares_given(connection, owner_id)}
        for user_id, mount in mounts.items():
            for confinement in list_stdio_confinements(connection, user_id):
                folders = tuple(self._name_after_move(folder, mount) for folder in confinement.folders)
                if folders != confinement.folders:
                    add_stdio_confinement(connection, user_id, folders)

    def _name_after_move(self, folder: str, mount: str) -> str:
        """Return what a user, who sees the owner's files at `mount`, calls one of their folders after this change."""
        old = folder.removeprefix(mount)
        if not (folder.startswith(mount) and old.startswith(self._moved.folders)):
            return folder
        return mount + (self._destination(old) or old)

    def move_shares(self) -> None:
        """Give each share of a moved folder the new name."""
        given = shares_given(self._writer.connection, self._writer.owner_id)
        for share in given:
            held = [each.folder for each in given if each.user_id == share.user_id]
            move = self._allowed_move(share.stays, held)
            if move is None or (share.with_history and self._has_unseen_past(share, move)):
                continue
            remove_share(self._writer, share.user_id, share.folder)
            put_share(self._writer, replace(share, folder=move.new, moves=(*share.moves, move.to_text())))
            self._move_proposals(share.user_id, move)

    def move_credentials(self) -> None:
        """Do the same for the confined tokens and grants of the owner, and for those of guests within their shares."""
        owner_id = self._writer.owner_id
        self._move_credentials_of(owner_id, "", ("",))
        given = shares_given(self._writer.connection, owner_id)
        for guest_id in {share.user_id for share in given}:
            shared = tuple(share.folder for share in given if share.user_id == guest_id)
            self._move_credentials_of(guest_id, given[0].mount, shared)

    def _move_credentials_of(self, user_id: str, mount: str, in_reach: tuple[str, ...]) -> None:
        for credential_id, confinement in confined_credentials(self._writer.connection, user_id).items():
            held = [folder.removeprefix(mount) for folder in confinement.readable if folder.startswith(mount)]
            moved = confinement
            for folder in filter(None, held):
                stays = confinement.stays(mount + folder)
                stays = [replace(each, folder=each.folder.removeprefix(mount)) for each in stays]
                move = self._allowed_move(stays, held)
                if move and move.new.startswith(in_reach):
                    moved = moved.following(replace(move, old=mount + move.old, new=mount + move.new))
                    self._move_proposals(user_id, move, credential_id)
            if moved != confinement:
                set_confinement(self._writer.connection, credential_id, moved)

    def _move_proposals(self, user_id: str, move: FolderMove, credential_id: str = "") -> None:
        """Take a holder's pending work along, which would otherwise be left outside their reach."""
        for proposal in open_proposals(self._writer.connection, user_id):
            is_theirs = proposal.author_id == user_id and proposal.proposer.endswith(credential_id)
            if is_theirs and proposal.owner_id == self._writer.owner_id:
                move_proposed(self._writer, proposal.id, move.old, move.new)

    def _allowed_move(self, stays: Sequence[Stay], held: Sequence[str]) -> FolderMove | None:
        """Return the move of a held folder, if its holder is to follow. Its present stay comes first."""
        old = stays[0].folder
        former = stays[1:] if self._moved.is_undo else []
        is_named = old.startswith(self._moved.folders)
        if not is_named and not former:
            return None
        new = self._destination(old)
        if not new or new.startswith(old) or new in held:
            return None
        if not is_named and new not in [stay.folder for stay in former]:
            return None
        if not all(self._was_trashed_while_held(key, former) for key in self._strangers(old, new)):
            return None
        first = min(each.first_event for each in self._files.values())
        last = max(each.last_event for each in self._files.values())
        return FolderMove(old, new, first - 1, last)

    @cached_property
    def _files(self) -> dict[str, FileMove]:
        return moves_of_change(self._writer)

    def _destination(self, old: str) -> str | None:
        """Return the folder to which most of a folder's files went, with the names that they had in it."""
        left = {key: each for key, each in self._files.items() if each.is_rename and each.origin.startswith(old)}
        destinations: Counter[str] = Counter()
        for each in left.values():
            inner_name = each.origin.removeprefix(old)
            if f"/{each.name}".endswith(f"/{inner_name}"):
                destinations[each.name.removesuffix(inner_name)] += 1
        if not destinations:
            return None
        ((new, _),) = destinations.most_common(1)
        arrived = sum(each.name.startswith(new) for each in left.values())
        staying = [key for key, _ in files_in_folder(self._whole, old) if key not in left]
        elsewhere = len(left) - arrived
        if not self._moved.is_in_parts:
            elsewhere += len(staying)
        return new if arrived > elsewhere else None

    def _strangers(self, old: str, new: str) -> list[str]:
        """Return the keys of the files in the new folder that did not just come from the old one."""
        came = {key for key, each in self._files.items() if each.was_live and each.origin.startswith(old)}
        return [key for key, _ in files_in_folder(self._whole, new) if key not in came]

    def _was_trashed_while_held(self, key: str, former: Sequence[Stay]) -> bool:
        """Tell whether this change restored a file that went to the trash while the holder had its folder."""
        file = self._files.get(key)
        if file is None or file.was_live:
            return False
        trashed_at = last_event_of(self._whole, key, before=file.first_event)
        return any(file.origin.startswith(stay.folder) and stay.includes(trashed_at) for stay in former)

    def _has_unseen_past(self, share: Share, move: FolderMove) -> bool:
        """Tell whether other files have been in the new folder. A share with history has no fence to hide them."""
        last_seen = max((stay.closed_at or 0 for stay in share.stays if stay.folder == move.new), default=0)
        return has_past(self._whole, move.new, after=last_seen, until=move.after)
