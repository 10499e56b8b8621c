"""This command runs the checks of an installation, and prints what they find."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from codekeeper.cli.console import (
    JsonOption,
    print_json,
    say,
)
from codekeeper.refusal import Refusal

if TYPE_CHECKING:
    from codekeeper.cli.checks import Finding

app = typer.Typer()


@app.command()
def doctor(as_json: JsonOption = False) -> None:
    """Check the store, git, the search model, linked folders and clients, and say how to mend what is wrong.

    It connects as each of your clients would. An entry in this folder's project files is only read, since anyone may
    have written it. Exits with 1 if a check fails.
    """
    from codekeeper.cli.checks import findings

    found = list(findings())
    if as_json:
        print_json([asdict(finding) for finding in found])
    else:
        for finding in found:
            print_finding(finding)
    refuse_failures(found)


def print_finding(finding: "Finding") -> None:
    """Print a check's result in columns, and below it any way to mend the fault."""
    say(f"{finding.state:4}  {finding.check:14}  {finding.found}")
    if finding.fix:
        say(f"{'':22}{finding.fix}")


def refuse_failures(found: Iterable["Finding"]) -> None:
    """End the command with an error if any check failed."""
    failed = sum(finding.state == "fail" for finding in found)
    if failed:
        raise Refusal("checks_failed", f"Checks that failed: {failed}.")
