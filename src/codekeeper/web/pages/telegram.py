"""This tab of Settings links a Telegram chat, lists the links and ends one."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import chats
from codekeeper.core.chats import Invitation
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.lookups import found
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit

pages = Pages()


@pages.get("/settings/telegram")
def telegram_page(visit: Visit) -> Response:
    """Show the user's linked chats."""
    return _page(visit, None)


@pages.post("/settings/telegram")
def invite_chat(visit: Visit, form: Form) -> Response:
    """Show a new link. This is a page and not a redirect, so that the code is in no address or cookie."""
    return _page(visit, chats.invite(visit.actor))


@pages.post("/settings/telegram/{chat_id}/revoke")
def revoke_chat(visit: Visit, form: Form) -> Response:
    """End a chat's link."""
    found(chats.revoke, visit, visit.path["chat_id"])
    return visit.redirect("/settings/telegram", "Unlinked the chat.")


def _page(visit: Visit, invitation: Invitation | None) -> Response:
    return visit.render(
        "settings_telegram.html",
        chats=chats.linked_chats(visit.actor),
        invitation=invitation,
        minutes=limits.CHAT_CODE_SECONDS // 60,
        has_bot=bool(visit.actor.runtime.settings.telegram_token),
    )
