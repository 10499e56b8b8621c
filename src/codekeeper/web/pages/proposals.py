"""These pages show a proposal as a diff.

A person accepts or rejects all of it, one file or one hunk, or edits a text first.
"""

from functools import partial

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import files, proposals
from codekeeper.core.changes.accepting import ProposalClash
from codekeeper.core.changes.differences import Difference
from codekeeper.core.proposals import Part, Verdict
from codekeeper.core.records import File, Note, Proposal
from codekeeper.refusal import Refusal
from codekeeper.text.counts import counted
from codekeeper.web.framework.drafts import answer_to
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.pages.files import download_of
from codekeeper.web.pages.reviews import render_review, window_of
from codekeeper.web.render.addresses import file_url
from codekeeper.web.render.reviews import CardMaker
from codekeeper.web.render.textarea import Textarea

pages = Pages()


@pages.get("/proposals/{proposal_id}")
def review(visit: Visit) -> Response:
    """Show a page of what waits, as it was at the revision at which its review began."""
    actor = visit.actor
    proposal = _proposal(visit)
    revision = min(visit.query.number("revision", proposal.revision), proposal.revision)
    total = proposals.count(actor, proposal, revision)
    if not total:
        revision = proposal.revision
        total = proposals.count(actor, proposal, revision)
    window = window_of(visit.query, total)
    listed = proposals.differences(actor, proposal, revision, skip=window.skip, limit=window.limit)

    maker = CardMaker(actor, window)
    cards = [maker.card(index, [each], _url(each)) for index, each in enumerate(listed.values())]
    return render_review(
        visit,
        "proposal.html",
        window,
        cards,
        {"revision": revision, "accepted": None},
        proposal=proposal,
        revision=revision,
        has_newer=revision < proposal.revision,
        steps={card.position: step for card, step in zip(cards, listed, strict=True)},
        is_editable=_is_editable,
    )


@pages.post("/proposals/{proposal_id}/accept", max_bytes=limits.BODY_BYTES)
def accept(visit: Visit, form: Form) -> Response:
    """Accept what the form names, with its answers to any clashes."""
    verdict = proposals.accept(visit.actor, visit.path["proposal_id"], _part(form), settle=partial(_settle, form))
    return _after(visit, form, verdict, f"Accepted {_amount(form, verdict)}.")


@pages.post("/proposals/{proposal_id}/reject")
def reject(visit: Visit, form: Form) -> Response:
    """Reject what the form names, with its reason."""
    verdict = proposals.reject(visit.actor, visit.path["proposal_id"], _part(form), form["reason"])
    return _after(visit, form, verdict, f"Rejected {_amount(form, verdict)}.")


@pages.get("/proposals/{proposal_id}/edit")
def edit_page(visit: Visit) -> Response:
    """Show one proposed text in an editor."""
    proposal = _proposal(visit)
    if not visit.query["step"]:
        return visit.redirect(f"/proposals/{proposal.id}")
    difference, textarea = _edited(visit, proposal)
    return visit.render("proposal_edit.html", proposal=proposal, difference=difference, text=textarea.shown)


@pages.post("/proposals/{proposal_id}/edit", max_bytes=limits.BODY_BYTES)
def accept_edited(visit: Visit, form: Form) -> Response:
    """Accept one file or note with the text that the person typed."""
    proposal = _proposal(visit)
    _, textarea = _edited(visit, proposal)
    step = visit.query.number("step")
    part = Part(max(form.number("revision"), step), step=step)
    text = textarea.saved(form["text"])
    verdict = proposals.accept(visit.actor, proposal.id, part, text=text, settle=partial(_settle, form))
    # The way back is to the review, and not to this editor.
    review_url = f"/proposals/{proposal.id}?page={form.number('from_page', 1)}"
    return _after(visit, Form([("back", review_url), ("at", form["at"])]), verdict, "Accepted it with your edits.")


@pages.get("/proposals/{proposal_id}/download")
def download(visit: Visit) -> Response:
    """Send a proposed file, so that an attachment can be looked at before it is accepted."""
    proposal = _proposal(visit)
    if visit.query["step"]:
        file = proposals.difference(visit.actor, proposal, visit.query.number("step")).after
        if isinstance(file, File):
            return download_of(visit.actor, file)
    return visit.redirect(f"/proposals/{proposal.id}")


def _proposal(visit: Visit) -> Proposal:
    return proposals.get(visit.actor, visit.path["proposal_id"])


def _part(form: Form) -> Part:
    """Return the part of a proposal that a form names: all of a revision, one step of it, or one hunk of that."""
    step = None
    hunk = None
    if form["step"]:
        step = form.number("step")
        if form["hunk"]:
            hunk = form.number("hunk")
    return Part(form.number("revision"), step=step, hunk=hunk)


def _settle(form: Form, each: ProposalClash) -> str | None:
    """Return the text that the form chose for a clash, by one side for all clashes or by its own answer."""
    clash = each.dispute.clash
    if form["side"]:
        return {"proposed": clash.ours, "current": clash.theirs}.get(form["side"])
    return answer_to(form, each.dispute, scope=f"{each.step}-")


def _amount(form: Form, verdict: Verdict) -> str:
    if form["hunk"]:
        return "those lines"
    return counted(verdict.count, "change")


def _after(visit: Visit, form: Form, verdict: Verdict, outcome: str) -> Response:
    """Lead back to the reader's place, or once nothing waits, to what was accepted."""
    if verdict.warning:
        outcome += f" {verdict.warning}"
    if verdict.left:
        review_url = f"/proposals/{visit.path['proposal_id']}"
        return visit.go_back(form, review_url, outcome, revision=verdict.revision, accepted=verdict.run)
    outcome += " Nothing of the proposal waits any more."
    if verdict.run:
        return visit.redirect(f"/runs/{verdict.run}", outcome)
    return visit.redirect("/", outcome)


def _is_editable(difference: Difference) -> bool:
    after = difference.after
    if not isinstance(after, File | Note) or after.deleted_at or getattr(after, "media_type", None):
        return False
    return after.size <= limits.EDITOR_CHARS and getattr(after, "lines", 0) <= limits.EDITOR_LINES


def _edited(visit: Visit, proposal: Proposal) -> tuple[Difference, Textarea]:
    difference = proposals.difference(visit.actor, proposal, visit.query.number("step"))
    if not _is_editable(difference):
        raise Refusal("not_text", "That has no text which can be edited here.")
    assert isinstance(difference.after, File | Note)
    return difference, Textarea(files.text(visit.actor, difference.after).text)


def _url(difference: Difference) -> str | None:
    """Return the address of the record as it is stored, if it has a page."""
    before = difference.before
    if isinstance(before, File):
        return file_url(before)
    if isinstance(before, Note):
        return f"/notes/{before.id}"
    return None
