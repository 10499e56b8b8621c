"""This module words what came of a request: a write with its Undo button, or a refusal."""

from codekeeper.core.chat_writes import ChatOutcome
from codekeeper.refusal import Refusal, Remedy
from codekeeper.telegram.replies import Button, Piece, Reply, counted, inline
from codekeeper.text.media import UNKNOWN

HINT_CHARS = 1_000

REMEDIES: dict[Remedy, str] = {
    "list_files": "/list shows the files.",
    "list_proposals": "/review shows what waits.",
    "partial_undo": "The web app can undo the rest.",
    "restore_file": "/restore brings it back.",
    "review_again": "/review shows what waits.",
    "settle_clashes": "The web app lets you choose, clash by clash.",
}


def written(outcome: ChatOutcome) -> Reply:
    """Say what a write did, and offer to take it back."""
    buttons = []
    if outcome.change_id and outcome.verb != "undone":
        buttons.append(Button("Undo", "undo", (outcome.change_id,)))
    return Reply(_words_for(outcome), [buttons])


def refused(refusal: Refusal) -> Reply:
    """Say why nothing was done. The hint is verbatim, since it may name a file."""
    hint = refusal.hint.replace("`max`", str(refusal.details.get("max")))
    pieces: list[Piece] = ["Not done. ", inline(hint, HINT_CHARS)]
    if refusal.remedy in REMEDIES:
        pieces.append(f"\n{REMEDIES[refusal.remedy]}")
    return Reply(pieces)


def _words_for(outcome: ChatOutcome) -> list[Piece]:
    if outcome.is_proposed:
        return ["Proposed. It waits for the folder's owner."]
    name = inline(outcome.file_name)
    changes = counted(outcome.count, "change")
    match outcome.verb:
        case "saved" | "restored" if not outcome.change_id:
            return ["That is already the content of ", name]
        case "saved":
            version = f"version {outcome.version} of " if outcome.version > 1 else ""
            caution = "\nIts bytes are kept, but it cannot be read as text." if outcome.media_type == UNKNOWN else ""
            return [f"Saved as {version}", name, caution]
        case "restored":
            return [f"Restored, as version {outcome.version}: ", name]
        case "deleted":
            return ["Moved to the trash: ", name]
        case "undone":
            return [f"Undid {changes}." if outcome.count else "Nothing was left to undo."]
        case "accepted" | "rejected":
            rest = f" Still waiting: {outcome.left:,}." if outcome.left else ""
            return [f"{outcome.verb.capitalize()} {changes}.{rest}"]
    return ["That was done already."]
