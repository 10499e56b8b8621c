"""This module reads what a person changed in a form, and their answers to the clashes that `clashes.html` shows."""

import hashlib
from functools import partial

from codekeeper.core.changes.merge import TEXT, Dispute, Draft
from codekeeper.text.names import CONTROL_CHARACTERS
from codekeeper.web.framework.forms import Form
from codekeeper.web.render.textarea import Textarea


def draft_of(form: Form, *fields: str) -> Draft:
    """Return a draft of those fields that differ from what the page showed, which the form says in `old_NAME`."""
    changed: dict[str, tuple[str | None, str]] = {}
    for name in fields:
        old = None
        if f"old_{name}" in form:
            old = form.text(f"old_{name}")
        new = form.text(name)
        if name in form and old != new:
            changed[name] = (old, new)
    return Draft(changed, partial(answer_to, form))


def with_exact(draft: Draft, field: str, stored: str) -> Draft:
    """Return the draft with a field's old value as it is stored, where a browser could not show that to the byte.

    This applies only if the field is still as the page showed it.
    """
    if field not in draft.fields:
        return draft
    old, new = draft.fields[field]
    if old == Textarea(stored).shown:
        return draft.with_field(field, stored, Textarea(stored).saved(new))
    if old == one_line(stored):
        return draft.with_field(field, stored, new)
    return draft


def one_line(text: str) -> str:
    """Return a text as an <input> can hold it, with a space for each control character."""
    return CONTROL_CHARACTERS.sub(" ", text)


def pick_field(dispute: Dispute) -> str:
    """Return the name of the field in which a person picks a side of a clash.

    The name depends on both sides, so that a choice never settles a clash that the person has not seen.
    """
    return _field("pick", dispute, dispute.clash.ours, dispute.clash.theirs)


def own_field(dispute: Dispute) -> str:
    """Return the name of the field in which a person types a third text for a clash.

    The name depends on the place alone, so that the text is kept when either side changes again.
    """
    return _field("own", dispute)


def shown_side(text: str) -> str:
    """Return one side of a clash as a textarea shows it, without its last line end."""
    return Textarea(text).shown.removesuffix("\n")


def _field(prefix: str, dispute: Dispute, *texts: str) -> str:
    identity = repr((dispute.field, dispute.clash.start, texts))
    digest = hashlib.sha256(identity.encode()).hexdigest()
    return f"{prefix}-{digest[:16]}"


def answer_to(form: Form, dispute: Dispute, scope: str = "") -> str | None:
    """Return what the person chose for a dispute, if anything. The names of its fields start with `scope`."""
    # A draft brings its choices back on a page that does not show them. They are then only ticked, and asked again.
    if "shows_clashes" not in form:
        return None
    clash = dispute.clash
    pick = form[scope + pick_field(dispute)]
    own = form.text(scope + own_field(dispute))
    if pick != "own":
        return {"mine": clash.ours, "theirs": clash.theirs, "both": clash.theirs + clash.ours}.get(pick)
    if dispute.field != TEXT or not own:
        return own
    return Textarea(clash.ours or clash.theirs).saved(own.removesuffix("\n") + "\n")
