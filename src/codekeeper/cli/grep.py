"""This command searches saved files or a repository, as grep does."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Annotated

import typer

from codekeeper.cli.console import (
    CaseOption,
    GlobOption,
    JsonOption,
    RegexOption,
    UserOption,
    WordOption,
    acting_as,
    print_json,
    printable,
    report_refusal,
    say,
    warn,
    write,
)
from codekeeper.core import repos
from codekeeper.core.actors import Actor
from codekeeper.core.records import OWNER
from codekeeper.core.search import LineSearch, repo_lines, saved_lines
from codekeeper.refusal import Refusal
from codekeeper.text.match.deadlines import timeout
from codekeeper.text.match.query import Matcher

app = typer.Typer()

# The exit codes of grep.
NO_MATCH = 1
TROUBLE = 2
# A person can interrupt a search, so it need not end within a tool's deadline.
GREP_SECONDS = 24 * 60 * 60


@dataclass(frozen=True)
class _Matches:
    """This holds the numbers of one file's matching lines, and all of its lines."""

    path: str
    numbers: list[int]
    lines: list[bytes]


@app.command()
def grep(
    query: Annotated[str, typer.Argument(help="The text to find.")],
    repo: Annotated[str | None, typer.Option(metavar="NAME", help="Search this repository, not saved files.")] = None,
    ref: Annotated[str | None, typer.Option(help="The repository's branch, tag or commit.")] = None,
    glob: GlobOption = None,
    regex: RegexOption = False,
    case_sensitive: CaseOption = False,
    whole_word: WordOption = False,
    context: Annotated[int, typer.Option("--context", "-C", min=0, metavar="N", help="Lines round each match.")] = 0,
    names_only: Annotated[bool, typer.Option("--files-with-matches", "-l", help="Print only the names.")] = False,
    count: Annotated[bool, typer.Option("--count", "-c", help="Print each file's number of matching lines.")] = False,
    vendored: Annotated[bool, typer.Option("--vendored", help="Search a repository's vendored files too.")] = False,
    as_json: JsonOption = False,
    user: UserOption = OWNER,
) -> None:
    """Print matching lines as NAME:LINE:TEXT, or with --json an object to a line.

    Exits with 0 if there are any, 1 if none, and 2 on an error. With -s, it shows what `replace` would change.
    """
    if repo is None and (ref or vendored):
        raise typer.BadParameter("--ref and --vendored go only with --repo.")
    try:
        matcher = Matcher(query, regex=regex, case_sensitive=case_sensitive, whole_word=whole_word)
        with acting_as(user) as actor:
            with _searched(actor, matcher, repo, ref, glob, vendored) as searches:
                for number, matches in enumerate(chain.from_iterable(map(_by_file, searches))):
                    if names_only or count:
                        _print_file(matches, count, as_json)
                    elif as_json:
                        _print_objects(matches, context)
                    else:
                        _print_lines(matches, context, is_first=number == 0)
            actor.runtime.compact_corpora()
    except Refusal as refusal:
        report_refusal(refusal)
        raise typer.Exit(TROUBLE) from None
    if glob and not any(search.paths for search in searches):
        warn("codekeeper: --glob selects no file.")
    if not any(search.scan.total for search in searches):
        raise typer.Exit(NO_MATCH)


@contextmanager
def _searched(
    actor: Actor, matcher: Matcher, name: str | None, ref: str | None, glob: str | None, vendored: bool
) -> Iterator[list[LineSearch]]:
    deadline = time.monotonic() + GREP_SECONDS
    if name is None:
        with saved_lines(actor, matcher, deadline, file_pattern=glob) as searches:
            yield searches
        return
    place = repos.RepoRef(repos.get(actor, name), ref)
    with repo_lines(actor, place, matcher, deadline, file_pattern=glob, include_vendored=vendored) as (_, search):
        yield [search]


def _by_file(search: LineSearch) -> Iterator[_Matches]:
    for index, hits in groupby(search.scan.hits(), key=lambda found: found[0]):
        lines = search.text(index).removesuffix(b"\n").split(b"\n")
        yield _Matches(search.paths[index], [hit.line for _, hit in hits], lines)
    if search.scan.stopped_at:
        raise timeout()


def _print_file(matches: _Matches, count: bool, as_json: bool) -> None:
    if as_json:
        print_json({"path": matches.path, "count": len(matches.numbers)})
    elif count:
        say(f"{matches.path}:{len(matches.numbers)}")
    else:
        say(matches.path)


def _print_objects(matches: _Matches, context: int) -> None:
    for number in matches.numbers:
        index = number - 1
        row = {"path": matches.path, "line": number, "text": matches.lines[index]}
        if context:
            row["context_before"] = matches.lines[max(index - context, 0) : index]
            row["context_after"] = matches.lines[index + 1 : index + 1 + context]
        print_json(row)


def _print_lines(matches: _Matches, context: int, *, is_first: bool) -> None:
    """Print one file's matches with their context, as whole lines: exact in a pipe, and harmless on a terminal."""
    matching = set(matches.numbers)
    name = printable(matches.path).encode()
    on_terminal = sys.stdout.isatty()
    printed = []
    last = 0
    for match in matches.numbers:
        first = max(match - context, last + 1)
        follows_other_file = last == 0 and not is_first
        follows_gap = last > 0 and first > last + 1
        if context and (follows_other_file or follows_gap):
            printed.append(b"--\n")
        last = min(match + context, len(matches.lines))
        for number in range(first, last + 1):
            line = matches.lines[number - 1]
            mark = b":" if number in matching else b"-"
            if on_terminal:
                line = printable(line.decode().removesuffix("\r").expandtabs()).encode()
            printed.append(b"%s%s%d%s%s\n" % (name, mark, number, mark, line))
    write(b"".join(printed))
