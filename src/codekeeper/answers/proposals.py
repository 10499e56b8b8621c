"""These functions tell a proposer what has become of its proposals."""

from codekeeper.answers.budget import Json, clip, timestamp
from codekeeper.core import proposals
from codekeeper.core.actors import Actor
from codekeeper.core.records import Decision

# With these, all the news fits in half of the smallest budget.
NAME_BYTES = 120
REASONS_BYTES = 2_000
WAITING_TOLD = 5
ONLY_ACCEPTED = "This covers only accepted text, and none of your pending proposal."


def news_answer(actor: Actor) -> Json:
    """Return the keys that tell of waiting work and of decisions, or none if the actor has proposed nothing."""
    news = proposals.news(actor)
    rows = [{"id": each.proposal.id, "state": "waiting", "count": each.count} for each in news.waiting[:WAITING_TOLD]]
    room = REASONS_BYTES
    for decision in news.decisions:
        reason = clip(decision.reason, room)
        room -= len(reason.encode())
        rows.append(_decision_row(decision, reason))
    return {"proposals": rows} if rows else {}


def news_lines(actor: Actor) -> list[str]:
    """Return the same news as lines of the primer."""
    lines = []
    for row in news_answer(actor).get("proposals", ()):
        line = f"- {row['id']}: {row['state']}, {row['count']} of your changes"
        if "file_name" in row:
            line += f" (such as {row['file_name']})"
        if "by" in row:
            line += f", decided by {row['by']} at {row['at'][:16]} UTC"
        if "reason" in row:
            line += f". Reason: {' '.join(row['reason'].split())}"
        lines.append(f"{line}\n")
    return lines


def _decision_row(decision: Decision, reason: str) -> Json:
    row = {"id": decision.proposal_id, "state": decision.outcome, "count": decision.count}
    row |= {"by": decision.decided_by, "at": timestamp(decision.at)}
    if decision.first_name:
        row["file_name"] = clip(decision.first_name, NAME_BYTES)
    if reason:
        row["reason"] = reason
    return row
