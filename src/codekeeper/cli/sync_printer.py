"""This module tells a person what a sync does, in lines or as JSON."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import typer

from codekeeper.cli.console import print_json, printable, say, warn
from codekeeper.transfer.disk import OWN_FOLDER
from codekeeper.transfer.sync.report import Action, SyncOutcome

TROUBLES = (Action.CONFLICT, Action.FAILED)
# A first sync names at most this many of the files that it skips.
NAMED_SKIPS = 10
# The count on a terminal is redrawn once for this many files.
PROGRESS_FILES = 100


class SyncPrinter:
    """This prints a line for each file that a sync carries, but in a first sync a count and what needs a look."""

    def __init__(
        self, folder: Path, *, as_json: bool = False, dry_run: bool = False, is_watching: bool = False
    ) -> None:
        self.dry_run = dry_run
        self.counts = Counter[Action]()
        self.is_first = not (dry_run or is_watching or (folder / OWN_FOLDER).exists())
        self.has_linked = False
        self._as_json = as_json
        self._is_watching = is_watching
        self._listed: list[SyncOutcome] = []
        self._shows_progress = self.is_first and not as_json and sys.stderr is not None and sys.stderr.isatty()

    def __call__(self, outcome: SyncOutcome) -> None:
        """Count one thing that was done, and show it if it is worth a line."""
        self.counts[outcome.action] += 1
        if self._as_json and not self._is_watching:
            self._listed.append(outcome)
        elif not (outcome.is_news or self.dry_run):
            return
        elif self._as_json:
            print_json(_row(outcome))
        elif outcome.action in TROUBLES:
            self._show_progress("")
            warn(_line(outcome))
        elif not self.is_first or (outcome.action is Action.SKIPPED and self.counts[outcome.action] <= NAMED_SKIPS):
            self._show_progress("")
            say(_line(outcome))
        elif self.counts.total() % PROGRESS_FILES == 1:
            self._show_progress(f"Files synced so far: {self.counts.total():,}")

    def sum_up(self) -> None:
        """Print the counts."""
        self._show_progress("")
        counts = self.counts
        if self._as_json:
            print_json({action.value: counts[action] for action in Action} | {"listed": list(map(_row, self._listed))})
            return
        parts = [f"{counts[action]} {action.replace('_', ' ')}" for action in Action if counts[action]]
        if counts.keys() <= {Action.SKIPPED}:
            parts.insert(0, "Nothing to do")
        summary = f"{', '.join(parts)}."
        if self.dry_run:
            summary += " This was a dry run."
        say(summary)
        if self.has_linked:
            say("The folder is linked, so it stays current. `codekeeper sync DIR --stop` ends that.")

    def _show_progress(self, text: str) -> None:
        if self._shows_progress:
            typer.echo(f"\r{text:40}\r", err=True, nl=False)


def _line(outcome: SyncOutcome) -> str:
    line = f"{outcome.action.replace('_', ' ')}: {outcome.name}"
    if outcome.to and outcome.action in TROUBLES:
        kept = "it" if outcome.reason else "the disk's version"
        line += f": {kept} is kept as {outcome.to}"
    elif outcome.to:
        line += f" -> {outcome.to}"
    if outcome.reason:
        line += f": {outcome.reason}"
    return line


def _row(outcome: SyncOutcome) -> dict[str, Any]:
    row = {"action": outcome.action.value, "name": outcome.name, "to": outcome.to, "reason": outcome.reason}
    return {key: printable(value) for key, value in row.items() if value}
