import pytest
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.routing import Route, Router

from codekeeper.auth.passwords import set_password
from codekeeper.auth.tokens import identify
from tests.connectors import Connector, query_of
from tests.servers import serving

pytestmark = pytest.mark.database("sqlite")

NAME = "העוזר <img src=x onerror=alert(1)>"
PASSWORD = "correct horse battery"


def callback(request):
    """Sends the browser on to another origin, as hosted clients do."""
    return RedirectResponse(request.url.replace(hostname="localhost", path="/done"))


def test_a_person_signs_in_chooses_and_lands_back_at_the_client(signed_out_page, visitor, runtime, user):
    page = signed_out_page
    set_password(runtime.store, user(), PASSWORD)
    routes = [Route("/callback", callback), Route("/done", PlainTextResponse("Connected"))]
    with serving(Router(routes, default=PlainTextResponse("", 204))) as client:
        connector = Connector(visitor(None).http, client_name=NAME, redirect_uris=[f"{client}/callback"])
        page.goto(connector.url(state="kept"))
        page.get_by_label("Name").fill("owner")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_label("Only read").check()
        assert page.get_by_role("heading", level=2).inner_text() == NAME
        page.get_by_label("Budget").fill("12345")
        page.get_by_role("button", name="Allow").click()
        page.get_by_text("Connected").wait_for()
    returned = query_of(page.url)
    caller = identify(runtime.store, connector.redeem(returned["code"]).json()["access_token"])
    assert (returned["state"], caller.via, caller.can_write, caller.budget) == ("kept", NAME, False, 12345)
