"""The arguments of a write that the hash guard protects."""

from typing import Literal

from pydantic import Field

from codekeeper.store.guard import Guard
from codekeeper.tools.arguments import WriteArguments


class GuardedArguments(WriteArguments):
    # A blank hash is a guard that went missing on the way, not a wish to write without one.
    keeps_blank = frozenset({"expected_content_sha256"})

    expected_content_sha256: str | None = Field(None, description="As last read; refuses if changed since")

    def guard(self) -> Guard:
        return Guard.parse(self.expected_content_sha256)


class MergingArguments(GuardedArguments):
    on_conflict: Literal["refuse", "merge"] = "refuse"
    dry_run: bool = False

    def guard(self) -> Guard:
        return Guard.parse(self.expected_content_sha256, merge=self.on_conflict == "merge")
