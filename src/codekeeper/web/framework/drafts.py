"""What a person changed in a form, and their answers to its clashes. `clashes.html` asks for those."""

import hashlib
from functools import partial

from codekeeper.core.changes.merge import TEXT, Dispute, Draft
from codekeeper.text.names import CONTROL_CHARACTERS
from codekeeper.web.framework.forms import Form
from codekeeper.web.render.textarea import Textarea


def draft_of(form: Form, *fields: str) -> Draft:
    """Of the fields that differ from what the page showed, which the form says in `old_NAME`."""
    sent = {name: (form.text(f"old_{name}") if f"old_{name}" in form else None, form.text(name)) for name in fields}
    changed = {name: (old, new) for name, (old, new) in sent.items() if name in form and old != new}
    return Draft(changed, partial(answer_to, form))


def with_exact(draft: Draft, field: str, stored: str) -> Draft:
    """For a field that the browser could not show to the byte: if it is still as it was, its old value is `stored`."""
    if field not in draft.fields:
        return draft
    old, new = draft.fields[field]
    if old == Textarea(stored).shown:
        return draft.with_field(field, stored, Textarea(stored).saved(new))
    return draft.with_field(field, stored, new) if old == one_line(stored) else draft


def one_line(text: str) -> str:
    """As an <input> can hold it."""
    return CONTROL_CHARACTERS.sub(" ", text)


def pick_field(dispute: Dispute) -> str:
    """Named by both sides, so that a choice never settles a clash that the person has not seen."""
    return _field("pick", dispute, dispute.clash.ours, dispute.clash.theirs)


def own_field(dispute: Dispute) -> str:
    """Named by the place alone, so that a third text is kept when either side changes again."""
    return _field("own", dispute)


def shown_side(text: str) -> str:
    return Textarea(text).shown.removesuffix("\n")


def _field(prefix: str, dispute: Dispute, *texts: str) -> str:
    return f"{prefix}-{hashlib.sha256(repr((dispute.field, dispute.clash.start, texts)).encode()).hexdigest()[:16]}"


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
