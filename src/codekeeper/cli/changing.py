"""The commands that change content share this: a dry run, and the report of a write."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from codekeeper.answers.budget import Json
from codekeeper.answers.writes import dry_run_answer, with_link_warning, with_outcome
from codekeeper.cli.console import acting_as, print_json, say, show_text, warn
from codekeeper.core.changes.commit import commit, rehearse
from codekeeper.core.changes.plan import Plan

DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]


@dataclass(frozen=True)
class WriteReport:
    """A report is what a command says of its write: the answer that a tool would give, and the same for a person."""

    answer: Json
    summary: str
    # Prints what goes before the summary, such as a table of the files.
    print_details: Callable[[], None] = lambda: None


def change(user: str, build: Callable[[Plan], WriteReport], *, dry_run: bool, as_json: bool = False) -> None:
    """Commit a write as this user, or only show it, and print its report."""

    def reported(plan: Plan) -> WriteReport:
        report = build(plan)
        answer = with_link_warning(report.answer, plan)
        if dry_run:
            return replace(report, answer=dry_run_answer(answer, plan))
        return replace(report, answer=with_outcome(answer, plan))

    with acting_as(user) as actor:
        report = rehearse(actor, reported) if dry_run else commit(actor, reported)
    if as_json:
        print_json(report.answer)
        return
    if "diff" in report.answer:
        show_text(report.answer["diff"] or "Nothing would change.\n")
    if "diff" not in report.answer or "undone" in report.answer:
        report.print_details()
        say(report.summary)
    if "proposed" in report.answer:
        say(f"That is only proposed, as {report.answer['proposal']}, until the folder's owner accepts it.")
    if "warning" in report.answer and "counts" not in report.answer:
        warn(report.answer["warning"])
