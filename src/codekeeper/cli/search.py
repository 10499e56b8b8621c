"""These commands run a ranked search, and look after its indexes and its model."""

import math
import sys
from itertools import groupby
from typing import Annotated, Literal

import typer

from codekeeper.answers.ranked import result_row
from codekeeper.cli.console import (
    JsonOption,
    UserOption,
    acting_as,
    as_operator,
    print_json,
    printable,
    report_refusal,
    say,
    warn,
)
from codekeeper.cli.grep import NO_MATCH, TROUBLE
from codekeeper.core import ranking, search_admin
from codekeeper.core.records import OWNER
from codekeeper.refusal import Refusal
from codekeeper.search.documents import SavedDocument, SavedNote
from codekeeper.search.results import RankedResult

app = typer.Typer()
model = typer.Typer(no_args_is_help=True, help="The model with which search ranks by meaning too.")


@app.command()
def search(
    words: Annotated[list[str], typer.Argument(metavar="QUESTION...", help="A question or a few words.")],
    scope: Annotated[Literal["files", "notes", "both"], typer.Option(help="What to search.")] = "both",
    repo: Annotated[str | None, typer.Option(metavar="NAME", help="Search this repository instead.")] = None,
    glob: Annotated[
        str | None, typer.Option("--glob", "-g", help="Only files that match, such as '*.py,!test/'.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Only what has changed since then.")] = None,
    author: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only what this user or client wrote last.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=1_000, metavar="N", help="How many results.")] = 8,
    as_json: JsonOption = False,
    user: UserOption = OWNER,
) -> None:
    """Print the passages that best answer a question. Exits with 0 if there are any, 1 if none, and 2 on an error."""
    if repo and (scope != "both" or since or author):
        raise typer.BadParameter("--scope, --since and --author do not go with --repo.")
    query = " ".join(words)
    try:
        with acting_as(user) as actor:
            # A person can interrupt it, so it waits for the whole index.
            if repo:
                found = ranking.in_repo(actor, repo, query, limit, file_pattern=glob, seconds=math.inf)
            else:
                found = ranking.saved(
                    actor, query, limit, scope=scope, file_pattern=glob, since=since, author=author, seconds=math.inf
                )
    except Refusal as refusal:
        report_refusal(refusal)
        raise typer.Exit(TROUBLE) from None
    if as_json:
        print_json({"results": list(map(result_row, found.results)), "meaning": found.meaning})
    else:
        for result in found.results:
            say(_headline(result))
            say(f"    {result.snippet}")
    if not found.searched and (since or author):
        warn("codekeeper: The filters leave nothing to search.")
    elif not found.searched and glob:
        warn("codekeeper: --glob selects no file.")
    if not found.results:
        raise typer.Exit(NO_MATCH)


def _headline(result: RankedResult) -> str:
    """Say where a result is, and for a saved one also its status, its date and its author."""
    document = result.document
    passage = result.passage
    lines = f"{passage.first_line}-{passage.last_line}"
    parts = [f"{document.name}:{lines}"]
    if isinstance(document, SavedNote):
        parts = [f"note {document.note.id}:{lines}", document.about]
        if document.name:
            parts.append(f"on {document.name}")
    parts.append(", ".join([passage.address, *result.other_symbols]))
    if result.status:
        parts.append(f"[{result.status}]")
    if isinstance(document, SavedDocument) and result.version:
        parts.append(f"{document.updated_at:%Y-%m-%d} by {result.version.author} ({result.version.via})")
    return "  ".join(filter(None, parts))


@app.command()
def index() -> None:
    """Bring the ranked search of every user and repository up to date now, with its vectors if there is a model."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with as_operator() as actor:
        stages = groupby(search_admin.index_all(actor), lambda step: (step.name, step.is_repo, step.stage))
        for (name, is_repo, stage), steps in stages:
            title = f"Repository {name}" if is_repo else f"User {name}"
            with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
                task = bar.add_task(escape(printable(f"{title}, {stage}")))
                for step in steps:
                    bar.update(task, completed=step.done, total=step.total)
            unit = "document" if stage == "words" else "passage"
            if step.total != 1:
                unit += "s"
            say(f"{title}: {stage} of {step.total:,} {unit}")


@model.command()
def install(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME_OR_FOLDER]", help="On Hugging Face, or on disk. By default a multilingual one."),
    ] = None,
) -> None:
    """Download and convert a model, in place of any other. Needs the extra `meaning`."""
    with as_operator() as actor:
        installed = search_admin.install_model(actor, name)
    say(f"Installed {installed.name}. Vectors follow in the background, or now with `codekeeper index`.")


@model.command()
def remove() -> None:
    """Remove the model and its vectors. Search goes on by words."""
    with as_operator() as actor:
        removed = search_admin.remove_model(actor)
    if removed:
        say(f"Removed {removed.name}.")
    else:
        say("No model is installed.")


app.add_typer(model, name="model")
