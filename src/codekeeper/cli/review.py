"""These commands review proposals, and accept or reject them."""

from enum import StrEnum
from typing import Annotated

import typer

from codekeeper.answers.budget import Json, timestamp
from codekeeper.answers.document import warning
from codekeeper.cli.changing import DryRunOption, WriteReport, change
from codekeeper.cli.console import JsonOption, UserOption, acting_as, print_json, print_table, say, show_text, warn
from codekeeper.core import files, proposals
from codekeeper.core.actors import Actor
from codekeeper.core.changes.accepting import ProposalClash
from codekeeper.core.changes.differences import as_patch
from codekeeper.core.changes.plan import Plan
from codekeeper.core.proposals import Part, Verdict, Waiting
from codekeeper.core.records import OWNER

app = typer.Typer()

ProposalId = Annotated[str, typer.Argument(metavar="ID", help="As `review` lists it.")]
PrefixOption = Annotated[str, typer.Option(metavar="P", help="Only files whose names start so, and their notes.")]


class Side(StrEnum):
    """This names the side that wins a clash."""

    PROPOSED = "proposed"
    CURRENT = "current"


@app.command()
def review(
    proposal_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Without it, list the proposals.")] = None,
    prefix: PrefixOption = "",
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """List the proposals that wait for you, or print one as a diff that `git apply` takes.

    `accept` and `reject` then act on what was printed. Work that arrives later stays pending.
    """
    with acting_as(user) as actor:
        if proposal_id is None:
            _list(actor, as_json)
            return
        proposal = proposals.get(actor, proposal_id)
        revision = proposals.revision_to_show(actor, proposal, prefix)
        differences = list(proposals.differences(actor, proposal, revision, prefix).values())
        patch = as_patch(differences, lambda version: files.text(actor, version).text)
        if as_json:
            print_json(_row(Waiting(proposal, len(differences))) | {"diff": "".join(patch)})
        else:
            for piece in patch:
                show_text(piece)
        proposals.note_shown(actor, proposal, revision)
        if revision < proposal.revision:
            warn("Newer work has arrived, which is not shown here. To see it, leave out --prefix.")


@app.command()
def accept(
    proposal_id: ProposalId,
    prefix: PrefixOption = "",
    on_clash: Annotated[
        Side | None, typer.Option(help="Where it clashes with later work: proposed or current.")
    ] = None,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Accept a proposal, merged with what was written since. `undo` takes it back."""

    def settle(each: ProposalClash) -> str | None:
        if on_clash is None:
            return None
        if on_clash is Side.PROPOSED:
            return each.dispute.clash.ours
        return each.dispute.clash.theirs

    def build(plan: Plan) -> WriteReport:
        verdict = proposals.accept(plan, proposal_id, _shown_part(plan, proposal_id, prefix), settle=settle)
        summary = _summary("Accepted", verdict)
        if plan.change_id:
            summary += f" To take it back: codekeeper undo {plan.change_id}"
        answer = {"ok": True, "accepted": verdict.count, "left": verdict.left}
        return WriteReport(answer | warning(verdict.warning), summary)

    change(user, build, dry_run=dry_run, as_json=as_json)


@app.command()
def reject(
    proposal_id: ProposalId,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. The agent is told.")] = "",
    prefix: PrefixOption = "",
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Reject a proposal. Its texts are deleted."""

    def build(plan: Plan) -> WriteReport:
        verdict = proposals.reject(plan, proposal_id, _shown_part(plan, proposal_id, prefix), reason)
        verb = "Would reject" if dry_run else "Rejected"
        summary = _summary(verb, verdict)
        return WriteReport({"ok": True, "rejected": verdict.count, "left": verdict.left}, summary)

    change(user, build, dry_run=dry_run, as_json=as_json)


def _list(actor: Actor, as_json: bool) -> None:
    listed = proposals.waiting(actor)
    if as_json:
        print_json({"proposals": [_row(each) for each in listed]})
    elif listed:
        rows = (
            (each.proposal.id, each.proposal.updated_at, each.count, each.proposal.author, each.proposal.via)
            for each in listed
        )
        print_table(("ID", "CHANGED", "CHANGES", "USER", "VIA"), rows)
    else:
        say("No proposal is waiting.")
    for each in listed:
        # A list says less than a diff, so it does not take the place of one that is yet to be decided on.
        shown = each.proposal.shown
        if shown is None or not proposals.count(actor, each.proposal, shown):
            proposals.note_shown(actor, each.proposal, each.proposal.revision)


def _row(waiting: Waiting) -> Json:
    proposal = waiting.proposal
    return {
        "id": proposal.id,
        "author": {"user": proposal.author, "via": proposal.via},
        "changes": waiting.count,
        "created_at": timestamp(proposal.created_at),
        "updated_at": timestamp(proposal.updated_at),
    }


def _shown_part(plan: Plan, proposal_id: str, prefix: str) -> Part:
    return Part(proposals.get(plan.actor, proposal_id).shown, prefix)


def _summary(verb: str, verdict: Verdict) -> str:
    if verdict.left:
        return f"{verb}: {verdict.count}. Still waiting: {verdict.left}."
    return f"{verb}: {verdict.count}."
