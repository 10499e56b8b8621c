"""The budget to suggest for a client. Its name is only a hint, and the user has the last word."""

from codekeeper.clients import find_client

# For a client whose limit is not known.
CAUTIOUS_BYTES = 40_000

# Part of the name that a client gives itself, and the client whose budget suits it. The first match counts.
_KNOWN = {
    "claude code": "claude-code",
    "claude": "claude-desktop",
    "visual studio code": "vscode",
    "vs code": "vscode",
    "codex": "codex",
    "gemini": "gemini",
    "cursor": "cursor",
}


def suggested_budget(client_name: str, server_budget: int) -> int:
    for part, key in _KNOWN.items():
        if part in client_name.lower():
            return find_client(key).budget_within(server_budget)
    return min(CAUTIOUS_BYTES, server_budget)
