"""These are the checks that `doctor` and `init` make of an installation and its clients, with each fault's fix."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from codekeeper import limits
from codekeeper.cli.client_files import ClientFile
from codekeeper.cli.console import opened
from codekeeper.cli.hook_files import HookFile
from codekeeper.cli.status import FolderStatus, folder_statuses
from codekeeper.clients import CLIENTS, PASSWORD_PLACEHOLDER, TOKEN_PLACEHOLDER, Client, ServerEntry
from codekeeper.core import accounts, health, shares, stdio_confinements
from codekeeper.core.actors import Actor, operator
from codekeeper.core.repo_admin import RepoAdmin
from codekeeper.refusal import Refusal
from codekeeper.search.meaning.model import DEFAULT_MODEL, FORMER_DEFAULT_MODEL
from codekeeper.server.probe import probe_http, probe_stdio
from codekeeper.settings import ENV_PREFIX, Settings, load_settings
from codekeeper.transfer.linked.registry import linked_folders

SHOWN_PROBLEMS = 3

# By a refusal's code. Any other fault of a client's entry is mended by installing it again.
FIXES = {
    "storage_unavailable": "Check CODEKEEPER_HOME and CODEKEEPER_DATABASE_URL, and that you may write there.",
    "disk_full": "Free some space, or move the folder and set CODEKEEPER_HOME.",
    "no_git": "Install git 2.33 or later. Only repositories need it.",
    "sync_failed": "`codekeeper repo sync NAME` tries again.",
    "missing_extra": "In a clone, `pip install '.[meaning]'` adds it. Or run `codekeeper model remove`.",
    "broken_model": "Run `codekeeper model remove`, and then `codekeeper model install`.",
    "invalid_configuration": "Mend that file by hand.",
    "invalid_token": "Put a new token in the entry: `codekeeper token create --write`, on the server.",
    "server_unreachable": "Start `codekeeper serve` there, or correct the entry's address.",
}

# As clients write them: ${NAME}, ${env:NAME}, ${NAME:-default}.
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]+?)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class Finding:
    """A finding is the result of one check: what was found, and for a fault how to mend it."""

    check: str
    state: Literal["ok", "note", "fail"]
    found: str
    fix: str | None = None


def findings() -> Iterator[Finding]:
    """Yield the result of each check. A store that is missing is not made."""
    settings = None
    actor = None
    mirrors = []
    folders = []
    with ExitStack() as stack:
        try:
            settings = load_settings()
            if health.has_store(settings):
                actor = operator(stack.enter_context(opened()))
        except Refusal as refusal:
            yield _failure("store", refusal)
        else:
            if actor is None:
                yield Finding("store", "note", f"There is none yet in {settings.home}.", "`codekeeper init` makes one.")
        if settings:
            # This syncs them, so the checks of the store see what has just happened on disk.
            folders = folder_statuses(settings.home)
        if actor:
            home = actor.runtime.settings.home
            mirrors = RepoAdmin(actor).overview()
            yield _checked("store", lambda: f"{home}, with {health.free_bytes(actor) // limits.MIB:,} MiB free")
            yield _checked("database", partial(health.database, actor))
            yield _model(actor)
            yield from _empty_confinements(actor)
    git = _checked("git", health.git)
    if git.state == "fail" and not mirrors:
        # Only repositories need it.
        git = replace(git, state="note")
    yield git
    for mirror in mirrors:
        if mirror.status.state == "failed":
            yield _failure("repository", Refusal("sync_failed", f"{mirror.repo.name}: {mirror.status.error}"))
    yield from map(_folder, folders)
    clients = list(client_findings(settings, CLIENTS))
    yield from clients or [Finding("clients", "note", "None has an entry.", "See `codekeeper connect --help`.")]


def _checked(check: str, find: Callable[[], str]) -> Finding:
    try:
        return Finding(check, "ok", find())
    except Refusal as refusal:
        return _failure(check, refusal)


def _failure(check: str, refusal: Refusal) -> Finding:
    return Finding(check, "fail", refusal.hint, FIXES.get(refusal.code))


def _model(actor: Actor) -> Finding:
    try:
        model = health.model(actor)
    except Refusal as refusal:
        return _failure("model", refusal)
    if model is None:
        return Finding("model", "ok", "none, so search goes by words alone")
    if model.name == FORMER_DEFAULT_MODEL:
        advice = f"`codekeeper model install` changes to {DEFAULT_MODEL}, which is faster. See docs/benchmarks.md."
        return Finding("model", "note", model.name, advice)
    return Finding("model", "ok", model.name)


def _empty_confinements(admin: Actor) -> Iterator[Finding]:
    """Yield a note for each empty folder that a stdio server is confined to, as after the folder has moved."""
    fix = "If it has moved, give the client its new name. `codekeeper confinement forget` ends this note."
    for user in accounts.users(admin):
        actor = replace(admin, user=user)
        for folder in sorted({folder for each in stdio_confinements.listed(actor) for folder in each.folders}):
            warning = shares.emptiness_warning(actor, folder)
            if warning:
                yield Finding("confinement", "note", f"A stdio server of {user.name}'s is confined. {warning}", fix)


def _folder(folder: FolderStatus) -> Finding:
    found = " ".join([f"{folder.path} is {folder.state}.", *folder.problems[:SHOWN_PROBLEMS]])
    if folder.state in ("missing", "paused"):
        return Finding("folder", "fail", found, folder.fix)
    if folder.problems:
        return Finding("folder", "note", found, folder.fix)
    return Finding("folder", "ok", found, folder.fix)


def client_findings(settings: Settings | None, clients: Iterable[Client]) -> Iterator[Finding]:
    """Yield a finding for each entry of these clients."""
    home = settings.home if settings else None
    for client in clients:
        own = ClientFile.of_user(client)
        project = ClientFile.of_project(client, Path.cwd())
        files = [own]
        if project and project.path.resolve() != own.path.resolve():
            files.append(project)
        for file in files:
            try:
                entry = file.entry()
                if entry is not None:
                    yield _client(file, entry, home, is_trusted=file is own)
            except Refusal as refusal:
                yield _client_failure(file, refusal, is_of_project=file is project)


def _client_failure(file: ClientFile, refusal: Refusal, *, is_of_project: bool) -> Finding:
    reinstall = ["codekeeper", "connect", file.client.key, "--install", "--force"]
    if is_of_project:
        reinstall += ["--file", str(file.path)]
    fix = FIXES.get(refusal.code, f"Run `{shlex.join(reinstall)}`, with the options that you gave before.")
    found = refusal.hint
    if str(file.path) not in found:
        found = f"{file.path}: {found}"
    return Finding(file.client.key, "fail", found, fix)


class _Server(BaseModel):
    """This reads an entry, in any client's spelling."""

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = Field("", validation_alias=AliasChoices("url", "httpUrl"))
    headers: dict[str, str] = Field({}, validation_alias=AliasChoices("headers", "http_headers"))


def _client(file: ClientFile, entry: ServerEntry, home: Path | None, *, is_trusted: bool) -> Finding:
    """Connect as the client would, unless that is unsafe or cannot be done, and say what is amiss."""

    def note(found: str, fix: str | None = None) -> Finding:
        return Finding(file.client.key, "note", f"{file.path}: {found}", fix)

    server = _understood(entry)
    unknown = _VARIABLE.search(server.model_dump_json())
    if unknown:
        return note(f"Not tried, as only the client knows ${{{unknown[1]}}}.")
    if server.command and not shutil.which(server.command):
        raise Refusal("server_failed", f"There is no program {server.command}.")
    if not is_trusted:
        return note("Not tried, as it is a project's.")
    if _would_make_store(server):
        return note("Not tried, as that would make the store that it names, which is missing.")
    if "mcp-remote" in server.args[:-1]:
        # Running the bridge would download it.
        url = server.args[server.args.index("mcp-remote") + 1]
        server = _Server(url=url, headers={"Authorization": server.env.get("AUTH_HEADER", "")})
    try:
        if server.url:
            offer = probe_http(server.url, server.headers)
        else:
            offer = probe_stdio([server.command, *server.args], server.env)
    except Refusal as refusal:
        if refusal.code != "missing_bearer_token":
            raise
        return note("The server answers. The entry has no token, so the client must sign in.")
    found = f"{offer.tools} tools, and answers of up to {offer.budget:,} bytes"
    most = file.client.budget
    if most and offer.budget > most:
        return note(f"{found}, where {file.client.title} may cut one of over {most:,}.", "`connect` sets the budget.")
    if home:
        its_home = Path(server.env.get(f"{ENV_PREFIX}HOME", home))
        if its_home.resolve() != home.resolve():
            return note(f"{found}, from another data folder: {its_home}")
    hook_file = HookFile.of_user(file.client)
    if home and hook_file and linked_folders(home) and not hook_file.commands():
        fix = f"`codekeeper init FOLDER --client {file.client.key}` adds them."
        return note(f"{found}. With no hooks, its own edits in linked folders pass for yours.", fix)
    return Finding(file.client.key, "ok", f"{file.path}: {found}")


def _would_make_store(server: _Server) -> bool:
    home = server.env.get(f"{ENV_PREFIX}HOME")
    if not home or "stdio" not in server.args:
        return False
    return not health.has_store(load_settings(home=home, database_url=server.env.get(f"{ENV_PREFIX}DATABASE_URL")))


def _understood(entry: ServerEntry) -> _Server:
    """Validate an entry, and fill in the variables that it names, as far as they are known here."""
    try:
        server = _Server.model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refusal("invalid_entry", f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    if not (server.command or server.url):
        raise Refusal("invalid_entry", "The entry has neither a command nor an address.")
    for placeholder in (TOKEN_PLACEHOLDER, PASSWORD_PLACEHOLDER):
        if placeholder in server.model_dump_json():
            raise Refusal("invalid_configuration", f"{placeholder} is still to be replaced.")

    def expanded(text: str) -> str:
        return _VARIABLE.sub(lambda found: (server.env | os.environ).get(found[1], found[2] or found[0]), text)

    return _Server(
        command=expanded(server.command),
        args=list(map(expanded, server.args)),
        env={name: expanded(value) for name, value in server.env.items()},
        url=expanded(server.url),
        headers={name: expanded(value) for name, value in server.headers.items()},
    )
