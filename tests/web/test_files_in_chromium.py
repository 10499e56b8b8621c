import pytest
from playwright.sync_api import expect

from codekeeper.auth.passwords import set_password

pytestmark = pytest.mark.database("sqlite")


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def test_sign_in_leads_on_to_a_search_and_its_line(signed_out_page, agent, runtime, user):
    page = signed_out_page
    agent.save("plan.md", "# תוכנית\n\nוהקובץ מוכן\n")
    set_password(runtime.store, user(), "a long password")
    page.goto("/files?q=קובץ")
    page.get_by_label("Name").fill("owner")
    page.get_by_label("Password").fill("a long password")
    click(page, "Sign in")
    page.locator("mark", has_text="קובץ").click()
    expect(page.locator(".chosen")).to_have_text("והקובץ מוכן")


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
    expect(page.locator(".added")).to_have_text("theirs")
    assert (page.get_by_label("Text").input_value(), agent.text("a.txt")) == ("\nmine", "theirs")
    assert "409" in console_errors.pop()
    click(page, "Replace version 2")
    assert agent.text("a.txt") == "\nmine"
    page.goto("/")
    page.get_by_role("link", name="Diff").first.click()
    click(page, "Restore version 2")
    assert agent.text("a.txt") == "theirs"


def test_a_note_is_added_beside_its_line_edited_and_deleted(page, agent):
    file = agent.save("a.txt", "one\ntwo\n")
    page.goto(f"/files/{file['id'][:16]}")
    agent.ok("edit_file", file_name="a.txt", old_string="one", new_string="zero\none")
    page.locator("#L2 .add-note").click()
    page.keyboard.type("why?")
    click(page, "Add note")
    expect(page.locator("#L3 + .beside .prose")).to_have_text("why?")
    page.locator(".note summary").click()
    page.get_by_label("Note", exact=True).fill("למה?")
    click(page, "Save note")
    assert [note["content"] for note in agent.ok("list_notes", file_name="a.txt")["notes"]] == ["למה?"]
    page.locator(".note summary").click()
    click(page, "Delete note")
    assert agent.ok("list_notes", file_name="a.txt")["count"] == 0
