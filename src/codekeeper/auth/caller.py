"""A user, as narrowed by the credential and the connection that a call came through."""

from dataclasses import dataclass, replace
from typing import Self

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.accounts import User
from codekeeper.store.database import Author

TOOLSETS = ("files", "notes", "collections", "repos")
LOCAL = "local"


@dataclass(frozen=True)
class Caller:
    user: User
    # What history shows beside the user: the name of a token, a client or a command.
    via: str
    # The id of a token or grant. It scopes retry keys; all local use is one credential.
    credential: str = LOCAL
    can_write: bool = True
    budget: int = limits.MAX_BUDGET_BYTES
    toolsets: frozenset[str] = frozenset(TOOLSETS)
    is_agent: bool = True

    @property
    def author(self) -> Author:
        return Author(self.user.id, self.via, self.is_agent)

    def narrowed(self, *, toolsets: str | None = None, max_bytes: int | None = None) -> Self:
        """With no more than these toolsets, separated by commas, and this budget."""
        chosen = self.toolsets & parse_toolsets(toolsets) if toolsets else self.toolsets
        budget = self.budget if max_bytes is None else min(self.budget, check_budget(max_bytes))
        return replace(self, toolsets=chosen, budget=budget)


def parse_toolsets(names: str) -> frozenset[str]:
    chosen = frozenset(names.replace(",", " ").split())
    if not chosen or not chosen.issubset(TOOLSETS):
        raise Refusal("invalid_toolsets", f"Choose among {', '.join(TOOLSETS)}, separated by commas.")
    return chosen


def check_budget(max_bytes: int) -> int:
    if not limits.MIN_BUDGET_BYTES <= max_bytes <= limits.MAX_BUDGET_BYTES:
        raise Refusal(
            "invalid_max_bytes", f"A budget is from {limits.MIN_BUDGET_BYTES} to {limits.MAX_BUDGET_BYTES} bytes."
        )
    return max_bytes
