import pytest
from playwright.sync_api import expect
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.routing import Route, Router

from codekeeper.auth.passwords import set_password
from codekeeper.core.actors import token_actor
from tests.connectors import Connector, query_of
from tests.servers import serving

pytestmark = pytest.mark.database("sqlite")

NAME = "העוזר <img src=x onerror=alert(1)>"
PASSWORD = "correct horse battery"


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def test_sign_in_leads_on_to_a_search_and_its_line(signed_out_page, agent, runtime, user):
    page = signed_out_page
    agent.save("plan.md", "# תוכנית\n\nוהקובץ מוכן\n")
    set_password(runtime.store, user(), PASSWORD)
    page.goto("/files?q=קובץ")
    page.get_by_label("Name").fill("owner")
    page.get_by_label("Password").fill(PASSWORD)
    click(page, "Sign in")
    page.locator("mark", has_text="קובץ").click()
    expect(page.locator(".chosen")).to_have_text("והקובץ מוכן")


@pytest.mark.slow
def test_an_edit_that_races_an_agent_merges_and_keeps_every_other_byte(page, agent):
    text = "\ufeff\nmine\r\nlone\rcr\0\n\r\ntheirs\nno end"
    page.goto(f"/files/{agent.save('a.txt', text)['id'][:16]}/edit")
    agent.ok("edit_file", file_name="a.txt", old_string="theirs", new_string="THEIRS")
    editor = page.get_by_label("Text")
    editor.fill(editor.input_value().replace("mine", "MINE"))
    click(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("merged")
    assert agent.text("a.txt") == text.replace("mine", "MINE").replace("theirs", "THEIRS")


def test_a_conflict_keeps_what_was_typed_and_can_be_undone(page, agent, console_errors):
    page.goto(f"/files/{agent.save('a.txt', 'one')['id'][:16]}/edit")
    agent.ok("edit_file", file_name="a.txt", old_string="one", new_string="theirs")
    page.get_by_label("Text").fill("\nmine")
    click(page, "Save")
    assert (page.get_by_label("Text", exact=True).input_value(), agent.text("a.txt")) == ("\nmine", "theirs")
    assert "409" in console_errors.pop()
    page.get_by_label("Keep mine").check()
    click(page, "Save with these choices")
    assert agent.text("a.txt") == "\nmine"
    page.goto("/")
    page.get_by_role("link", name="Diff").first.click()
    click(page, "Restore version 2")
    assert agent.text("a.txt") == "theirs"


@pytest.mark.slow
def test_a_note_is_added_beside_its_line_edited_and_deleted(page, agent):
    file = agent.save("a.txt", "one\ntwo\n")
    page.goto(f"/files/{file['id'][:16]}")
    agent.ok("edit_file", file_name="a.txt", old_string="one", new_string="zero\none")
    page.locator("#L2").hover()
    page.locator("#L2 .add-note").click()
    page.keyboard.type("why?")
    click(page, "Add note")
    expect(page.locator("#L3 + .beside .prose")).to_have_text("why?")
    page.locator(".note > details > summary").click()
    page.get_by_label("Note", exact=True).fill("למה?")
    click(page, "Save note")
    assert [note["content"] for note in agent.ok("list_notes", file_name="a.txt")["notes"]] == ["למה?"]
    page.locator(".note > details > summary").click()
    click(page, "Delete note")
    assert agent.ok("list_notes", file_name="a.txt")["count"] == 0


@pytest.mark.slow
def test_a_token_is_made_copied_and_revoked_by_keyboard_at_phone_width(page, runtime):
    page.set_viewport_size({"width": 375, "height": 700})
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto("/settings")
    page.get_by_label("Name").fill("laptop")
    page.keyboard.press("Enter")
    page.locator("#secret").get_by_role("button", name="Copy").press("Enter")
    page.get_by_text("Copied").wait_for()
    assert token_actor(runtime, page.evaluate("navigator.clipboard.readText()")).via == "laptop"
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.get_by_role("link", name="Done").press("Enter")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke").press("Enter")
    page.get_by_text("No tokens yet").wait_for()


def callback(request):
    """Sends the browser on to another origin, as hosted clients do."""
    return RedirectResponse(request.url.replace(hostname="localhost", path="/done"))


@pytest.mark.slow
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
        page.get_by_role("radio", name="Only read").check()
        assert page.get_by_role("heading", level=2).inner_text() == NAME
        page.get_by_label("Budget").fill("12345")
        page.get_by_role("button", name="Allow").click()
        page.get_by_text("Connected").wait_for()
    returned = query_of(page.url)
    caller = token_actor(runtime, connector.redeem(returned["code"]).json()["access_token"])
    assert (returned["state"], caller.via, caller.can_write, caller.budget) == ("kept", NAME, False, 12345)
