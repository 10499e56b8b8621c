"""This module manages users, and their tokens, connected clients, standing instructions and notification targets."""

import re
import unicodedata

from codekeeper import limits
from codekeeper.auth.tokens import issue_token
from codekeeper.clock import now
from codekeeper.core.access import checked_confinement, reading, require_admin, writing
from codekeeper.core.actors import Actor, active_user, known_user
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.merge import TEXT, Draft
from codekeeper.core.changes.plan import Plan
from codekeeper.core.disputes import naming_authors
from codekeeper.jobs.notifications import send, service_of
from codekeeper.refusal import Refusal
from codekeeper.store.admin.notifications import NotifyTarget, add_target, list_targets, remove_target
from codekeeper.store.content.instructions import Instructions, find_instructions, instructed_projects
from codekeeper.store.identity import chats, credentials, oauth
from codekeeper.store.identity.confinement import UNCONFINED, Confinement
from codekeeper.store.identity.credentials import Token
from codekeeper.store.identity.oauth import Grant
from codekeeper.store.identity.users import (
    User,
    all_users,
    folded_name,
    insert_user,
    lock_admins,
    update_user,
)
from codekeeper.text.names import as_id

_USER_NAME = re.compile(r"\w[\w.@+-]*")
_USER_NAME_CHARS = 64


def users(actor: Actor) -> list[User]:
    """List every user, disabled ones too. Only an admin may."""
    require_admin(actor)
    with actor.runtime.store.connect() as connection:
        return all_users(connection)


def add_user(actor: Actor, name: str, *, is_admin: bool = False) -> User:
    """Add a user whose name differs from every other by more than its spelling. Only an admin may."""
    require_admin(actor)
    name = unicodedata.normalize("NFC", name)
    if not _is_valid_user_name(name):
        raise Refusal("invalid_user_name", "A user's name is 1 to 64 letters, digits and the signs _ . @ + -.")
    with actor.runtime.store.transaction() as connection:
        # So that two spellings of one name cannot be added at once.
        lock_admins(connection)
        for other in all_users(connection):
            if folded_name(other.name) == folded_name(name):
                raise _user_exists(other.name)
        user = insert_user(connection, name, is_admin=is_admin)
        if user is None:
            raise _user_exists(name)
        return user


def disable_user(actor: Actor, name: str) -> User:
    """Bar a user, and keep their files. The last admin cannot be disabled.

    Every credential is checked against this mark on every use, so all of them end at once.
    """
    require_admin(actor)
    with actor.runtime.store.transaction() as connection:
        admins = lock_admins(connection)
        user = active_user(connection, name)
        if admins == {user.id}:
            raise Refusal(
                "last_admin", "That is the only admin. First add another: `codekeeper user add NAME --admin`."
            )
        update_user(connection, user.id, disabled_at=now())
    return user


def enable_user(actor: Actor, name: str) -> User:
    """Let a user sign in again. The tokens, clients, chats and sessions that ended with the disabling stay ended."""
    require_admin(actor)
    with actor.runtime.store.transaction() as connection:
        user = known_user(connection, name)
        if user.disabled_at:
            for token in credentials.list_tokens(connection, user.id):
                credentials.revoke_token(connection, user.id, token.id)
            for grant in oauth.list_grants(connection, user.id):
                oauth.revoke_grant(connection, user.id, grant.id)
            credentials.sign_out_everywhere(connection, user.id)
            chats.remove_chats(connection, user.id)
            update_user(connection, user.id, disabled_at=None)
    return user


def create_token(
    actor: Actor,
    *,
    name: str | None = None,
    can_write: bool = False,
    max_bytes: int | None = None,
    days: float | None = None,
    confinement: Confinement = UNCONFINED,
    proposes: bool = False,
) -> tuple[Token, str]:
    """Issue a token, and return it with its secret, which cannot be had again."""
    return issue_token(
        actor.runtime.store,
        actor.user,
        name=name,
        can_write=can_write,
        proposes=proposes,
        max_bytes=max_bytes,
        days=days,
        confinement=checked_confinement(actor, confinement),
    )


def list_tokens(actor: Actor) -> list[Token]:
    """List the tokens of the actor's user, with their latest uses in this process counted."""
    actor.runtime.token_uses.flush()
    with reading(actor) as reader:
        return credentials.list_tokens(reader.connection, actor.user.id)


def revoke_token(actor: Actor, token_id: str) -> None:
    """End one of the user's tokens for good."""
    with actor.runtime.store.transaction() as connection:
        if not credentials.revoke_token(connection, actor.user.id, as_id(token_id) or ""):
            hint = f"{actor.user.name} has no such token, or it is revoked already. See `codekeeper token list`."
            raise Refusal("token_not_found", hint)


def list_grants(actor: Actor) -> list[Grant]:
    """List the OAuth clients that the user has connected."""
    with reading(actor) as reader:
        return oauth.list_grants(reader.connection, actor.user.id)


def revoke_grant(actor: Actor, grant_id: str) -> None:
    """Disconnect one of the user's OAuth clients."""
    with actor.runtime.store.transaction() as connection:
        if not oauth.revoke_grant(connection, actor.user.id, as_id(grant_id) or ""):
            raise Refusal("grant_not_found", "That client is not connected.")


def instructions(actor: Actor, project: str = "") -> str:
    """Return what the user's agents are told before they start: all of them, or those that work in a project."""
    # Anyone can name any project, so a confined caller is not told of one outside its reach.
    if project and not actor.confinement.reaches(project):
        return ""
    with reading(actor) as reader:
        return find_instructions(reader, project).instructions


def projects_with_instructions(actor: Actor) -> list[str]:
    """List the folders that have instructions of their own."""
    with reading(actor) as reader:
        return list(filter(actor.confinement.reaches, instructed_projects(reader)))


@operation
def set_instructions(plan: Plan, text: str | Draft, project: str = "") -> None:
    """Replace the standing instructions or a project's; a blank text removes them.

    A draft is merged with what was written since.
    """
    plan.open(None)
    old = find_instructions(plan.reader(), project)
    if isinstance(text, Draft):
        with naming_authors(plan, kind="instructions_edited"):
            text = str(text.merged({TEXT: old.instructions}).get(TEXT, old.instructions))
    new = text.replace("\r\n", "\n").strip()
    size = len(new.encode())
    most = limits.PROJECT_INSTRUCTIONS_BYTES if project else limits.INSTRUCTIONS_BYTES
    if size > most:
        hint = f"These instructions take at most {most} bytes. Put the rest in a saved file."
        raise Refusal("instructions_too_long", hint, bytes=size, max=most)
    plan.put(old, Instructions(new, project))


def notify_targets(actor: Actor) -> list[NotifyTarget]:
    """List the places where writes by the user's agents are announced."""
    with reading(actor) as reader:
        return list_targets(reader.connection, actor.user.id)


def add_notify_target(actor: Actor, url: str) -> NotifyTarget:
    """Have writes by the user's agents announced at an Apprise URL."""
    service = service_of(url)
    with writing(actor) as writer:
        if url in [target.url for target in list_targets(writer.connection, actor.user.id)]:
            raise Refusal("target_exists", "This user already has that target.")
        return add_target(writer, service, url)


def remove_notify_target(actor: Actor, target_id: str) -> None:
    """Stop the announcements to one of the user's targets."""
    target = _notify_target(actor, target_id)
    with actor.runtime.store.transaction() as connection:
        remove_target(connection, target)


def try_notify_target(actor: Actor, target_id: str) -> None:
    """Send a test message to a target, and refuse if its service does not take it."""
    if not send(_notify_target(actor, target_id).url, "This is a test. Writes by your agents will be announced here."):
        raise Refusal("not_delivered", "The service did not take the message. `apprise -vv -b test URL` says why.")


def _notify_target(actor: Actor, target_id: str) -> NotifyTarget:
    for target in notify_targets(actor):
        if target.id == target_id:
            return target
    raise Refusal("target_not_found", "This user has no such target. `codekeeper notify list` shows them.")


def _user_exists(name: str) -> Refusal:
    return Refusal("user_exists", f"There is already a user named {name}.")


def _is_valid_user_name(name: str) -> bool:
    # Many scripts write vowels as marks, which are no word characters to `re`.
    rest = "".join(char for char in name[1:] if not unicodedata.category(char).startswith("M"))
    return len(name) <= _USER_NAME_CHARS and _USER_NAME.fullmatch(name[:1] + rest) is not None
