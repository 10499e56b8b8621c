"""These pages take a text out of all of a user's history, starting from one file's History."""

from starlette.responses import Response

from codekeeper.core import admin, redaction
from codekeeper.text.redaction import Redaction
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.lookups import any_file
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit

pages = Pages()


@pages.get("/files/{key}/redact")
def ask(visit: Visit) -> Response:
    """Ask for the text, and list the credentials that the file's versions hold."""
    file = any_file(visit)
    credentials = redaction.scan_file(visit.actor, file.key)
    return visit.render("file_redact.html", file=file, credentials=credentials, as_ranges=redaction.as_ranges)


@pages.post("/files/{key}/redact")
def redact(visit: Visit, form: Form) -> Response:
    """Show where the text is and ask, or once that is confirmed, redact it."""
    file = any_file(visit)
    redaction.require_own_file(visit.actor, file.key)
    text = Redaction(form["text"])
    found = redaction.find(visit.actor, text)
    if "confirmed" not in form:
        return visit.render(
            "file_redact.html",
            file=file,
            text=form["text"],
            found=found,
            backups=admin.backups_from_upgrades(visit.actor),
            as_ranges=redaction.as_ranges,
        )
    if found.can_redact:
        redaction.redact(visit.actor, text, found)
        redaction.erase_remains(visit.actor)
    outcome = "Redacted. If it was a credential, revoke it too."
    if found.attachments:
        outcome += f" Attachments that still hold it: {len(found.attachments):,}."
    return visit.redirect(f"/files/{file.key}/history", outcome)
