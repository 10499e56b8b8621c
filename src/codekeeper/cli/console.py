"""Every command uses this: the store as one user, stdin, and output through which no stored text drives a terminal."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer
from typer.core import TyperGroup

from codekeeper import limits
from codekeeper.answers.budget import encode
from codekeeper.core import admin, linked, stdio_confinements
from codekeeper.core.actors import Actor, local_actor, operator
from codekeeper.core.records import Confinement
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal, Remedy
from codekeeper.settings import load_settings

SHOWN_NAMES = 10
ABILITIES = {"read": "only read", "propose": "read and propose", "write": "read and write"}

# A command waits this long for an index that a tool would leave to the next call.
INDEX_WAIT_SECONDS = 30 * 60

UserOption = Annotated[str, typer.Option("--user", metavar="NAME", help="The user to act as.")]
ConfineOption = Annotated[
    list[str] | None,
    typer.Option("--prefix", metavar="FOLDER", help="Confine it to this folder's files and notes; once for each."),
]
ReadFolderOption = Annotated[
    list[str] | None, typer.Option("--read", metavar="FOLDER", help="Confine it, and let it only read this folder.")
]
ReadRepoOption = Annotated[
    list[str] | None, typer.Option("--repo", metavar="NAME", help="Confine it, and let it read this repository.")
]
ProposeOption = Annotated[
    bool, typer.Option("--propose", help="Writes wait as a proposal, until a person accepts them with `review`.")
]
ProjectOption = Annotated[
    str | None, typer.Option("--project", metavar="FOLDER", help="The project: a folder of saved files.")
]


class Commands(TyperGroup):
    """This group runs a command so that, however it fails, it says why in one line and exits with 1."""

    def invoke(self, ctx: Any) -> Any:
        """Run the command, and report a refusal, an I/O error or an argument that is not UTF-8."""
        _JsonOutput.is_owed = False
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            failure = refusal
        except BrokenPipeError:
            raise  # The reader has what it wanted, and Typer ends quietly.
        except OSError as error:
            cause = error.strerror or str(error)
            if error.filename:
                cause = f"{error.filename}: {error.strerror}"
            failure = Refusal("io_error", f"{cause}.")
        except Exception as error:
            # The store's library wraps the error of a value that it could not encode.
            if not isinstance(error.__cause__ or error, UnicodeEncodeError):
                raise
            failure = Refusal("invalid_utf8", "An argument or a setting holds bytes that are not UTF-8.")
        report_refusal(failure)
        raise typer.Exit(1)


class _JsonOutput:
    """This holds whether the running command was given --json, and has printed none yet."""

    is_owed = False


def _note_json_option(is_given: bool) -> bool:
    _JsonOutput.is_owed = is_given
    return is_given


def report_refusal(refusal: Refusal) -> None:
    """Say why a command failed in one line on stderr, and with --json also as a tool's answer on stdout."""
    warn(f"codekeeper: {explain(refusal)}")
    if _JsonOutput.is_owed:
        from codekeeper.answers.refusals import refusal_answer

        with suppress(Refusal, OSError, ValueError):
            print_json(refusal_answer(refusal, limits.MAX_BUDGET_BYTES) | {"hint": refusal.worded(REMEDIES)})


def program() -> typer.Typer:
    """Return an empty group of commands that can be run as `codekeeper`."""
    return typer.Typer(
        cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


@contextmanager
def opened() -> Iterator[Runtime]:
    """Open the store that the settings name, without touching its linked folders."""
    with closing(Runtime(load_settings())) as runtime:
        yield runtime


@contextmanager
def acting_as(user: str, via: str = "cli") -> Iterator[Actor]:
    """Open the store as a user, with its linked folders kept current."""
    with opened() as runtime, _with_linked_folders(runtime):
        yield local_actor(runtime, user, via=via, is_agent=False)


@contextmanager
def reading_as(user: str, name: str) -> Iterator[Actor]:
    """Open the store as a user who only reads one file, which alone is then looked at on disk."""
    with opened() as runtime:
        linked.catch_up(runtime, only=name)
        yield local_actor(runtime, user, via="cli", is_agent=False)
        _warn_of_stopped_folders(runtime)


@contextmanager
def as_operator() -> Iterator[Actor]:
    """Open the store as whoever looks after it, with its linked folders kept current."""
    with opened() as runtime, _with_linked_folders(runtime):
        yield operator(runtime)


@contextmanager
def _with_linked_folders(runtime: Runtime) -> Iterator[None]:
    with linked.kept_current(runtime):
        yield
    _warn_of_stopped_folders(runtime)


def _warn_of_stopped_folders(runtime: Runtime) -> None:
    for link, trouble in linked.troubles(runtime):
        if trouble.code:
            warn(f"codekeeper: warning: {link.path} is {trouble.state}, and was not synced. See `codekeeper status`.")


def confinement_of(folders: list[str] | None, read_folders: list[str] | None, repos: list[str] | None) -> Confinement:
    """Return the confinement that --prefix, --read and --repo ask for."""
    return Confinement.parse(folders or (), read_folders or (), repos or ())


def remember_confinement(actor: Actor, confinement: Confinement) -> None:
    """Tell the store of a stdio server's folders. One that cannot be written to, as on a full disk, stops nothing."""
    try:
        stdio_confinements.remember(actor, confinement)
    except Refusal as refusal:
        # A client may send stderr to a log on the same disk.
        with suppress(OSError):
            warn(f"codekeeper: warning: Renames do not know of this confinement yet. {refusal.hint}")


def in_default_project(actor: Actor, project: str | None) -> Actor:
    """Return the actor in a project: the given one, or else the linked folder that holds the working directory."""
    if project is None:
        with suppress(OSError):
            project = linked.prefix_at(actor, Path.cwd())
    return actor.in_project(project)


def warn_of_place(runtime: Runtime) -> None:
    """Warn of each risk in where the store is kept."""
    for caution in admin.cautions(operator(runtime)):
        warn(f"codekeeper: warning: {caution}")


def standard_input() -> BinaryIO:
    """Return stdin as bytes, or refuse if the process was started without one."""
    if sys.stdin is None:
        raise Refusal("closed_stream", "There is no stdin to read from.")
    return sys.stdin.buffer


JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.", callback=_note_json_option)]

# Controls, line separators, overrides of the text's direction, and the bytes of a path that is not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROLS_THAT_JSON_ALLOWS = re.compile(r"[\x7f-\x9f]")

# `grep` and `replace` share these.
GlobOption = Annotated[str | None, typer.Option("--glob", "-g", help="Only files that match, such as '*.py,!test/'.")]
RegexOption = Annotated[bool, typer.Option("--regex", "-E", help="The text is an RE2 regular expression.")]
WordOption = Annotated[bool, typer.Option("--word-regexp", "--word", "-w", help="Only whole words.")]
CaseOption = Annotated[bool, typer.Option("--case-sensitive/--ignore-case", "-s/-i", help="Whether case counts.")]

REMEDIES: dict[Remedy, str] = {
    "export_as_utf8": "Change it, or write the file as UTF-8 with `codekeeper cat`.",
    "list_changes": "`codekeeper log` shows changes, and with --runs runs.",
    "list_files": "`codekeeper ls` shows them.",
    "list_proposals": "`codekeeper review` lists them.",
    "list_repos": "`codekeeper repo list` shows them.",
    "list_shares": "`codekeeper share` lists those that are.",
    "name_encoding": "Name its encoding with --encoding.",
    "name_version": "To go back to an earlier text, give --version.",
    "partial_undo": "--partial undoes the rest.",
    "resend_file": "`codekeeper diff` shows the change.",
    "restore_file": "`codekeeper restore` brings it back.",
    "retry": "A write may or may not have been made.",
    "review_again": "`codekeeper review ID` prints it.",
    "settle_clashes": "Choose with --on-clash, or clash by clash in the web app.",
    "save_over": "Choose another.",
}


def printable(text: str) -> str:
    """Escape every character that could drive a terminal or break a line."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def write(data: bytes) -> None:
    """Write exactly these bytes to stdout, or raise an error."""
    if sys.stdout is None:
        raise Refusal("closed_stream", "There is no stdout to write to.")
    sys.stdout.flush()
    # Past the buffer, which would keep what a full disk refused and fail again at exit. A raw write may take a part.
    stream = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]


def say(line: str) -> None:
    """Print one line on stdout, made harmless for a terminal."""
    write(f"{printable(line)}\n".encode())


def show_text(text: str) -> None:
    """Print lines of stored text: exactly into a pipe, and made harmless on a terminal."""
    if sys.stdout is not None and sys.stdout.isatty():
        text = "\n".join(printable(line.removesuffix("\r").expandtabs()) for line in text.split("\n"))
    write(text.encode())


def warn(line: str) -> None:
    """Print one line on stderr, made harmless for a terminal."""
    typer.echo(printable(line).encode(), err=True)


def print_json(value: Any) -> None:
    """Print a value as one line of JSON."""
    _JsonOutput.is_owed = False
    text = _CONTROLS_THAT_JSON_ALLOWS.sub(lambda found: f"\\u{ord(found[0]):04x}", encode(value).decode())
    write(f"{text}\n".encode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a line for each row, never wrapped or cut. The last column is not padded, so long text belongs there."""
    from rich.cells import cell_len

    table = [headings, *([_cell(value) for value in row] for row in rows)]
    widths = [max(cell_len(row[column]) for row in table) for column in range(len(headings) - 1)]

    def line(row: Sequence[str]) -> str:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=False))
        return "  ".join([*padded, row[-1]]).rstrip()

    write("".join(f"{line(row)}\n" for row in table).encode())


def explain(refusal: Refusal) -> str:
    """Put a refusal in one line for a person: its hint, its suggestions, names and problems, and its code."""
    sentences = [refusal.worded(REMEDIES)]
    suggestions = refusal.details.get("suggestions")
    if suggestions:
        sentences.append(f"Did you mean {' or '.join(map(str, suggestions))}?")
    names = refusal.details.get("names")
    if names and refusal.code != "file_exists":
        shown = ", ".join(names[:SHOWN_NAMES])
        if len(names) > SHOWN_NAMES:
            shown += ", ..."
        sentences.append(f"See {shown}.")
    for problem in refusal.details.get("problems", ()):
        if problem["msg"] != refusal.hint:
            sentences.append(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}")
    line = " ".join(sentences).replace("`max`", str(refusal.details.get("max", "`max`")))
    return f"{line} ({refusal.code})"


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return "-" if value is None else printable(str(value))
