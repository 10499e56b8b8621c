"""An actor is whoever calls an operation. This module makes actors, and `access` decides what they may do."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from codekeeper import limits
from codekeeper.auth.sessions import session_credential
from codekeeper.auth.tokens import Credential, check_budget, identify
from codekeeper.clock import EPOCH
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import new_run
from codekeeper.store.identity.confinement import UNCONFINED, Confinement
from codekeeper.store.identity.users import OWNER, User, find_user
from codekeeper.text.names import clean_folder

if TYPE_CHECKING:
    from sqlalchemy import Connection

TOOLSETS = ("files", "notes", "collections", "repos")
# In place of a toolset, this asks for the short list of tools.
AUTO = "auto"
LOCAL = "local"


@dataclass(frozen=True)
class Actor:
    """A user, as narrowed by the credential and the connection that they came through."""

    runtime: Runtime = field(repr=False)
    user: User
    # What history shows beside the user: the name of a token, a client or a command.
    via: str
    # The id of a token, grant or session. It scopes retry keys; all local use is one credential.
    credential: str = LOCAL
    can_write: bool = True
    # Whether all its writes wait for a person to accept them. A share can ask that of some.
    proposes: bool = False
    # If not, it only reads where it could only propose, and sees none of its pending work.
    uses_proposals: bool = True
    max_bytes: int | None = None
    toolsets: frozenset[str] = frozenset(TOOLSETS)
    # Whether the client is shown only the tools that it has a use for. It can still call the others.
    has_short_list: bool = False
    confinement: Confinement = UNCONFINED
    # The folder that the connection works in. It orders what is shown, and hides nothing.
    project: str = ""
    is_agent: bool = True
    # "full" or "brief". None leaves the choice to the server's settings.
    answers: str | None = None
    # The run that its writes belong to. Without one, they are grouped into runs by their pauses.
    run: str | None = None

    @property
    def budget(self) -> int:
        """Return the most bytes that one answer to this actor may take."""
        return min(self.runtime.settings.max_answer_bytes, self.max_bytes or limits.MAX_BUDGET_BYTES)

    @property
    def is_brief(self) -> bool:
        """Tell whether the actor gets brief answers, by its connection's choice or else the server's."""
        return (self.answers or self.runtime.settings.answers) == "brief"

    def narrowed(self, *, toolsets: str | None = None, max_bytes: int | None = None) -> Self:
        """Return this actor with no more than these toolsets, separated by commas, and this budget."""
        actor = self
        if toolsets:
            names = _parse_toolsets(toolsets)
            chosen = (names - {AUTO}) or self.toolsets
            actor = replace(actor, toolsets=self.toolsets & chosen, has_short_list=AUTO in names)
        if max_bytes is not None:
            actor = replace(actor, max_bytes=min(self.budget, check_budget(max_bytes)))
        return actor

    def in_project(self, folder: str | None) -> Self:
        """Return this actor with the folder that it works in. `app` means `app/`."""
        if not folder or folder.isspace():
            return self
        return replace(self, project=clean_folder(folder))


def local_actor(runtime: Runtime, user_name: str = OWNER, *, via: str, is_agent: bool = True) -> Actor:
    """Return an actor for a user on this machine, all of whose changes are one run.

    Whoever can open the store needs no credential.
    """
    with runtime.store.connect() as connection:
        return Actor(runtime, active_user(connection, user_name), via, is_agent=is_agent, run=new_run())


def operator(runtime: Runtime) -> Actor:
    """Return an admin who is none of the store's users, for whoever can open the store."""
    return Actor(runtime, User("", "", True, EPOCH, None), "cli", is_agent=False)


def token_actor(runtime: Runtime, secret: str) -> Actor | None:
    """Return the agent that a bearer token stands for, or None if it is not valid. The use is recorded."""
    found = identify(runtime.store, secret)
    if found:
        runtime.token_uses.add(found.id)
    return _actor(runtime, found, is_agent=True)


def browser_actor(runtime: Runtime, secret: str) -> Actor | None:
    """Return the person that a browser's session stands for, or None if it is not valid."""
    return _actor(runtime, session_credential(runtime.store, secret), is_agent=False)


def known_user(connection: "Connection", name: str) -> User:
    """Return the user of that name, even a disabled one. Refuses if there is none."""
    user = find_user(connection, name)
    if user is None:
        raise Refusal("user_not_found", "There is no such user. `codekeeper user list` shows them all.")
    return user


def active_user(connection: "Connection", name: str) -> User:
    """Return the user of that name. Refuses one who is unknown or disabled."""
    user = known_user(connection, name)
    if user.disabled_at:
        raise Refusal("user_disabled", f"The user {user.name} is disabled.")
    return user


def charge(actor: Actor, calls: int = 1) -> None:
    """Count calls against the rate limit, which holds for agents over HTTP."""
    if _is_rate_limited(actor):
        actor.runtime.rates.charge(actor.user.id, calls)


def can_read_at_once(actor: Actor) -> bool:
    """Tell whether one small read, with its charge, would wait for neither a network nor a lock."""
    return actor.runtime.reads_at_once and (not _is_rate_limited(actor) or actor.runtime.rates.is_leased(actor.user.id))


def byline(actor: Actor, author: str, via: str) -> str:
    """Word an author for the actor to read: the user and the client, or the client alone if it is the actor's."""
    if author == actor.user.name:
        return via
    return f"{author} ({via})"


def _actor(runtime: Runtime, found: Credential | None, *, is_agent: bool) -> Actor | None:
    if found is None:
        return None
    return Actor(
        runtime,
        found.user,
        found.name,
        found.id,
        found.can_write,
        proposes=found.proposes,
        max_bytes=found.max_bytes,
        confinement=found.confinement,
        is_agent=is_agent,
    )


def _is_rate_limited(actor: Actor) -> bool:
    return actor.is_agent and actor.credential != LOCAL


def _parse_toolsets(names: str) -> frozenset[str]:
    chosen = frozenset(names.replace(",", " ").split())
    if not chosen or not chosen.issubset([*TOOLSETS, AUTO]):
        raise Refusal("invalid_toolsets", f"Choose {AUTO}, or among {', '.join(TOOLSETS)}, separated by commas.")
    return chosen
