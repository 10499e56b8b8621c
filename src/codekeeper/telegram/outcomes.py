"""This module words what came of a request: a write with its Undo button, or a refusal."""

from codekeeper.core.chat_writes import ChatOutcome
from codekeeper.refusal import Refusal, Remedy
from codekeeper.telegram.replies import Button, ChatReply, Piece, inline
from codekeeper.text.counts import counted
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


def written(outcome: ChatOutcome) -> ChatReply:
    """Say what a write did, and offer to take it back."""
    buttons = []
    if outcome.change_id and outcome.verb != "undone":
        buttons.append(Button("Undo", "undo", (outcome.change_id,)))
    pieces = _words_for(outcome)
    if outcome.warning:
        # It may name a file.
        pieces += ["\n", inline(outcome.warning, HINT_CHARS)]
    return ChatReply(pieces, [buttons])


def refused(refusal: Refusal) -> ChatReply:
    """Say why nothing was done. The hint is verbatim, since it may name a file."""
    hint = refusal.hint.replace("`max`", str(refusal.details.get("max")))
    pieces: list[Piece] = ["Not done. ", inline(hint, HINT_CHARS)]
    if refusal.remedy in REMEDIES:
        pieces.append(f"\n{REMEDIES[refusal.remedy]}")
    return ChatReply(pieces)


def _words_for(outcome: ChatOutcome) -> list[Piece]:
    if outcome.is_proposed:
        return ["Proposed. It waits for the folder's owner."]
    name = inline(outcome.file_name)
    changes = counted(outcome.count, "change")
    match outcome.verb:
        case "saved" | "restored" if not outcome.change_id:
            return ["That is already the content of ", name]
        case "saved":
            return _words_for_save(outcome)
        case "restored":
            return [f"Restored, as version {outcome.version}: ", name]
        case "deleted":
            return ["Moved to the trash: ", name]
        case "undone" if not outcome.count:
            return ["Nothing was left to undo."]
        case "undone":
            return [f"Undid {changes}."]
        case "accepted" | "rejected":
            words = f"{outcome.verb.capitalize()} {changes}."
            if outcome.left:
                words += f" Still waiting: {outcome.left:,}."
            return [words]
    return ["That was done already."]


def _words_for_save(outcome: ChatOutcome) -> list[Piece]:
    pieces: list[Piece] = ["Saved as "]
    if outcome.version > 1:
        pieces.append(f"version {outcome.version} of ")
    pieces.append(inline(outcome.file_name))
    if outcome.media_type == UNKNOWN:
        pieces.append("\nIts bytes are kept, but it cannot be read as text.")
    return pieces
