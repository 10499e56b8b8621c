"""This module holds the command that takes a text out of all history."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from codekeeper.cli.console import as_operator, print_table, say, standard_input
from codekeeper.core import admin, redaction
from codekeeper.core.actors import Actor
from codekeeper.core.redaction import Occurrences, as_ranges
from codekeeper.refusal import Refusal
from codekeeper.text.decoding import decode
from codekeeper.text.redaction import LONGEST_CHARS, Redaction

# Where the answer is read when stdin was a pipe, which the text has used up.
TERMINAL = Path("CONIN$" if os.name == "nt" else "/dev/tty")
_QUESTION = "Replace it in all these places? This cannot be undone."
_MOST_BYTES = 4 * LONGEST_CHARS

app = typer.Typer()


@app.command()
def redact(
    yes: Annotated[bool, typer.Option("--yes", help="Confirm without being asked.")] = False,
    scan: Annotated[
        bool, typer.Option("--scan", help="Change nothing, and list the credentials of a published shape.")
    ] = False,
    user: Annotated[str | None, typer.Option("--user", help="Only this user's things. Default: everyone's.")] = None,
) -> None:
    """Replace the text on stdin in every version, label, event and cache. This cannot be undone."""
    with as_operator() as operator:
        owners = redaction.owners(operator, user)
        if scan:
            _scan(owners)
        else:
            _redact(operator, owners, _read_text(), is_confirmed=yes)


def _scan(owners: Sequence[Actor]) -> None:
    rows = []
    for owner in owners:
        for each in redaction.scan(owner):
            rows.append((owner.user.name, each.kind, as_ranges(each.numbers), each.line, each.title))
    if rows:
        print_table(("USER", "KIND", "VERSIONS", "LINE", "NAME"), rows)
    else:
        say("No credential of a published shape is in any version.")


def _redact(operator: Actor, owners: Sequence[Actor], text: Redaction, *, is_confirmed: bool) -> None:
    results = [(owner, redaction.find(owner, text)) for owner in owners]
    rows = [(owner.user.name, *row) for owner, found in results for row in _rows(found)]
    if rows:
        print_table(("USER", "FOUND IN", "NAME"), rows)
    changeable = [(owner, found) for owner, found in results if found.can_redact]
    if changeable:
        for name in admin.backups_from_upgrades(operator):
            say(f"This also deletes {name}, the copy that was made before an upgrade.")
        if not is_confirmed:
            _confirm()
    for owner, found in changeable:
        redaction.redact(owner, text, found)
    # Also when nothing was found, which finishes a redaction that was interrupted.
    redaction.erase_remains(operator)
    if changeable:
        say("Redacted. If it was a credential, revoke it too.")
    if any(found.attachments for _, found in results):
        hint = "The attachments above still hold the text, since they cannot be edited. Delete and purge them."
        raise Refusal("attachment_holds_text", hint)
    if not rows:
        say("The text is nowhere in the store.")


def _rows(found: Occurrences) -> list[tuple[str, str]]:
    rows = [(f"versions {as_ranges(each.numbers)}", each.title) for each in found.texts]
    rows += [(f"attachment, versions {as_ranges(each.numbers)}", each.title) for each in found.attachments]
    rows += [(f"{count:,} of", title) for title, count in found.others.items()]
    return rows


def _read_text() -> Redaction:
    stream = standard_input()
    if stream.isatty():
        say("Paste the text to redact. End it with Ctrl-D on a line of its own, or on Windows Ctrl-Z.")
    data = stream.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise Refusal("invalid_text", f"The text to redact has at most {LONGEST_CHARS:,} characters.")
    return Redaction(decode(data, strict=True).text)


def _confirm() -> None:
    try:
        terminal = TERMINAL.open(encoding="utf-8", errors="replace")
    except OSError:
        raise Refusal("not_confirmed", "There is no terminal to ask on. Nothing was changed: give --yes.") from None
    with terminal:
        typer.echo(f"{_QUESTION} [y/N]: ", nl=False, err=True)
        answer = terminal.readline()
    if answer.strip().lower() not in ("y", "yes"):
        raise typer.Abort
