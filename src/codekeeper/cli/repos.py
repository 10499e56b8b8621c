"""These commands mirror git repositories, and choose who may read them and which files are hidden."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from codekeeper.answers.budget import Json
from codekeeper.answers.repos import repo_row
from codekeeper.cli.console import JsonOption, UserOption, acting_as, print_json, print_table, printable, say, warn
from codekeeper.core.records import OWNER, Progress, Repo, SyncStatus, without_credentials
from codekeeper.core.repo_admin import Hidden, RepoAdmin
from codekeeper.core.repos import Mirrored
from codekeeper.text.secrets import parse_patterns

repo = typer.Typer(no_args_is_help=True, help="Mirror git repositories, and choose who may read them.")
app = typer.Typer()
app.add_typer(repo, name="repo")

NAMED_PATHS = 20

RepoName = Annotated[str, typer.Argument(metavar="NAME", help="The repository's name.")]
Users = Annotated[list[str], typer.Argument(metavar="USER...", help="The users' names.")]
DocsOption = Annotated[
    str | None, typer.Option(metavar="FOLDER", help="Let every user read the Markdown and RST under this folder.")
]


@repo.command()
def add(
    name: RepoName,
    url: Annotated[str, typer.Argument(metavar="URL_OR_PATH", help="Where to fetch it from.")],
    docs: DocsOption = None,
    user: UserOption = OWNER,
) -> None:
    """Mirror a repository. Returns when the mirror can be read."""
    with _admin(user) as admin, _progress() as progress:
        added = admin.add(name, url, docs_folder=docs, progress=progress)
        hidden = admin.hidden(added.repo)
    say(f"Added {added.repo.name}: {_summary(added.status)}.")
    _say_hidden(added.repo.name, hidden)


@repo.command()
def sync(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: every repository.")] = None,
    user: UserOption = OWNER,
) -> None:
    """Fetch from the origin now. A mirror whose sync fails stays as it was."""
    with _admin(user) as admin:
        if name is None:
            names = [each.repo.name for each in admin.overview()]
        else:
            names = [name]
        synced = [_sync(admin, each) for each in names]
    if not all(synced):
        raise typer.Exit(1)


@repo.command("list")
def list_repos(user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """List the repositories, and how their last sync went."""
    with _admin(user) as admin:
        listed = admin.overview()
    if as_json:
        print_json([_row(each) for each in listed])
        return
    rows = (
        (
            each.repo.name,
            each.status.state,
            each.status.synced_at,
            each.status.total_files,
            _docs_folder(each.repo),
            ",".join(each.shared_with) or None,
            each.url,
        )
        for each in listed
    )
    print_table(("NAME", "STATE", "SYNCED", "FILES", "DOCS", "SHARED", "URL"), rows)
    for each in listed:
        if each.status.error:
            warn(f"{each.repo.name}: {each.status.error}")


@repo.command()
def share(name: RepoName, users: Users, user: UserOption = OWNER) -> None:
    """Let users read a repository, at every ref. Admins can read them all."""
    with _admin(user) as admin:
        admin.share(name, users)
    say("Shared.")


@repo.command()
def unshare(name: RepoName, users: Users, user: UserOption = OWNER) -> None:
    """Take a repository away from users, at once and on every server."""
    with _admin(user) as admin:
        admin.share(name, users, shared=False)
    say("Unshared.")


@repo.command("set")
def configure(
    name: RepoName,
    url: Annotated[str | None, typer.Option(metavar="URL_OR_PATH", help="Fetch from here from now on.")] = None,
    docs: DocsOption = None,
    no_docs: Annotated[bool, typer.Option("--no-docs", help="Publish no docs.")] = False,
    hide: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Add a secret pattern.")] = None,
    unhide: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Take a secret pattern away.")] = None,
    allow: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Serve this one hidden file.")] = None,
    disallow: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Hide an allowed file again.")] = None,
    user: UserOption = OWNER,
) -> None:
    """Change a repository's origin, docs folder or secret patterns, and print them."""
    if no_docs and docs is not None:
        raise typer.BadParameter("Give --docs or --no-docs, not both.")
    with _admin(user) as admin:
        changed = admin.change(
            name,
            url=url,
            docs_folder=docs,
            unpublish=no_docs,
            hide=hide or (),
            unhide=unhide or (),
            allow=allow or (),
            disallow=disallow or (),
        )
        hidden = admin.hidden(changed)
    say(f"url: {without_credentials(changed.url)}")
    say(f"docs: {_docs_folder(changed)}")
    say(f"secret patterns: {' '.join(changed.secret_patterns)}")
    for path in changed.allowed_paths:
        say(f"allowed: {path}")
    if hidden:
        for pattern in parse_patterns(hide or ()):
            say(f"{pattern} hides {_files(hidden.counts[pattern])} on the default branch.")
    _say_hidden(changed.name, hidden)


@repo.command()
def remove(name: RepoName, user: UserOption = OWNER) -> None:
    """Delete a mirror. The origin is not touched, and notes on its files stay in the store."""
    with _admin(user) as admin:
        admin.remove(name)
    say("Removed.")


@contextmanager
def _admin(user: str) -> Iterator[RepoAdmin]:
    with acting_as(user) as actor:
        yield RepoAdmin(actor)


def _row(mirrored: Mirrored) -> Json:
    """Return a repository as the tool lists it, and also what only an admin sees."""
    return repo_row(mirrored) | {
        "shared_with": mirrored.shared_with,
        "secret_patterns": mirrored.repo.secret_patterns,
        "allowed_paths": mirrored.repo.allowed_paths,
    }


def _docs_folder(repo: Repo) -> str:
    if repo.docs_folder is None:
        return "-"
    return repo.docs_folder or "."


def _sync(admin: RepoAdmin, name: str) -> bool:
    with _progress() as progress:
        status = admin.sync(name, progress)
    if status.state == "ok":
        say(f"Synced {name}: {_summary(status)}.")
    else:
        warn(f"codekeeper: {name} was not synced. {status.error}")
    return status.state == "ok"


def _summary(status: SyncStatus) -> str:
    if status.head is None:
        return "no branch yet"
    return f"{_files(status.total_files)} on {status.default_branch} at {status.head[:10]}"


def _files(count: int) -> str:
    return "1 file" if count == 1 else f"{count:,} files"


def _say_hidden(name: str, hidden: Hidden | None) -> None:
    if not hidden or not hidden.paths:
        return
    say(f"Secret patterns hide {_files(len(hidden.paths))}. `codekeeper repo set {name} --allow PATH` serves one.")
    for path in hidden.paths[:NAMED_PATHS]:
        say(f"  {path}")
    if len(hidden.paths) > NAMED_PATHS:
        say(f"  and {len(hidden.paths) - NAMED_PATHS:,} more")


@contextmanager
def _progress() -> Iterator[Progress]:
    """Show git's latest message on a terminal. Anywhere else, print a line for each step that it finishes."""
    if not sys.stderr.isatty():
        yield _warn_if_done
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Connecting") as status:
        yield lambda message: status.update(Text(printable(message), no_wrap=True, overflow="ellipsis"))


def _warn_if_done(message: str) -> None:
    if message.endswith("done."):
        warn(message)
