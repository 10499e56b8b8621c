"""Merging, and drafts that outlive whatever happens to their page."""

import pytest

from codekeeper.auth.passwords import set_password
from codekeeper.core import accounts
from codekeeper.core.actors import local_actor

pytestmark = [pytest.mark.database("sqlite"), pytest.mark.slow]

PASSWORD = "correct horse battery"


def path_of(file):
    return f"/files/{file['id'][:16]}"


def board_note(agent, content, **more):
    board = agent.ok("list_boards")["boards"][0]["id"]
    return agent.ok("create_board_note", board_id=board, content=content, **more)["note"]["id"]


def contents(agent, name):
    return [(note["content"], note["line_start"]) for note in agent.ok("list_notes", file_name=name)["notes"]]


def test_a_tick_merges_with_an_appended_item_and_a_draft_keeps_its_version_through_back(person, agent):
    note = board_note(agent, "- [ ] one\n- [ ] two")
    person.open(f"/notes/{note}/edit")
    person.write("Text", "[x]", over="[ ]")
    person.press("[href$=history]")
    assert "Unsaved draft" in person.reads()
    agent.ok("update_note", note_id=note, content="- [ ] one\n- [ ] two\n- [ ] three")
    person.back()
    person.reload()
    person.press("Save")
    assert agent.ok("get_note", note_id=note)["note"]["content"] == "- [ ] one\n- [x] two\n- [ ] three"
    assert person.stored() == "{}"


def test_each_clash_names_its_author_and_takes_its_own_answer_while_all_else_merges(person, agent, connect):
    person.open(path_of(agent.save("a.txt", "a\r\n1\r\nb\r\n2\r\nc\r\n3\r\nd\r\n")) + "/edit")
    for client, old in (("first", "a"), ("second", "b"), ("second", "c"), ("bystander", "d")):
        connect(client=client).ok("edit_file", file_name="a.txt", old_string=old, new_string=old.upper())
    person.write("Text", "my a\n1\nmy b\n2\nmy c\nthree\nd\n")
    person.press("Save")
    assert [person.reads(f".clash:nth-of-type({n}) legend") for n in (1, 2)] == [
        "Line 1: you and first both changed it",
        "Line 3: you and second both changed it",
    ]
    person.click(".clash:nth-of-type(1) [value=mine]")
    person.click(".clash:nth-of-type(2) [value=theirs]")
    person.write(".clash:nth-of-type(3) textarea", "שלישי")
    agent.ok("edit_file", file_name="a.txt", old_string="A", new_string="AA")
    person.reload()
    person.press("Save")
    # The first choice was made for a text that is gone.
    assert person.reads(".clash:not(:has(:checked)) legend") == "Line 1: you and first, test-client both changed it"
    person.click("Keep both, theirs first")
    person.press("Save with these choices")
    assert agent.text("a.txt") == "AA\r\nmy a\r\n1\r\nB\r\n2\r\nשלישי\r\nthree\r\nD\r\n"
    assert person.stored() == "{}"


def test_details_a_title_and_instructions_overwrite_nothing_unasked(person, agent, runtime):
    person.open(path_of(agent.save("a.txt", "a", description="old", tags=["a, b", "gone"])) + "/details")
    agent.ok("update_file_description", file_name="a.txt", description="theirs", tags=["a, b", "gone", "new"])
    person.write("Description", "mine")
    person.write("Tags", "Mine", over="gone")
    person.press("Save details")
    assert person.reads("legend") == "Description: you and test-client both changed it"
    person.click("Take theirs")
    person.press("Save details")
    file = agent.ok("get_file", file_name="a.txt")["file"]
    assert (file["description"], file["tags"]) == ("theirs", ["a, b", "Mine", "new"])

    person.open(f"/notes/{(note := board_note(agent, 'text', title='old'))}/edit")
    agent.ok("update_note", note_id=note, title="theirs")
    person.write("Title", "mine")
    person.press("Save")
    assert person.reads("legend") == "Title: you and test-client both changed it"

    accounts.set_instructions(cli := local_actor(runtime, via="cli"), "one\ntwo")
    person.open("/settings/instructions")
    accounts.set_instructions(cli, "one\ntwo\nthree")
    person.write("[name=text]", "TWO", over="two")
    person.press("Save")
    assert accounts.instructions(cli) == "one\nTWO\nthree"


def test_a_drafted_line_note_lands_on_its_line_and_an_orphan_goes_back_on_one(person, agent):
    person.open(path_of(agent.save("a.txt", "one\ntwo\n")))
    person.click("#L2 .add-note")
    person.write("New note", "why?")
    person.press("[href$=history]")
    agent.ok("edit_file", file_name="a.txt", old_string="one", new_string="zero\none")
    person.back()
    person.reload()
    person.press("Add note")
    assert contents(agent, "a.txt") == [("why?", 3)]
    agent.ok("edit_file", file_name="a.txt", old_string="two\n", new_string="")
    person.reload()
    agent.ok("edit_file", file_name="a.txt", old_string="zero", new_string="top\nzero")
    person.write("Its new line", "2")
    person.press("Put on this line")
    assert (person.reads("#L3 + .beside .prose"), "is gone" in person.reads()) == ("why?", False)


def test_a_draft_outlives_a_lapsed_sign_in_an_outage_and_the_trash(person, agent, runtime, user, network):
    person.open((path := path_of(agent.save("a.txt", "one\n"))) + "/edit")
    person.write("Text", "שתיים", over="")
    set_password(runtime.store, user(), PASSWORD)
    person.press("Save")
    assert "You were signed out" in person.reads("[role=alert]")
    person.write("Name", "owner")
    person.write("Password", PASSWORD)
    person.press("Sign in")
    assert person.value("Text") == "one\nשתיים"
    network.down = True
    person.press("Save")
    network.down = False
    person.open(path)
    person.press("#drafts a")
    agent.ok("delete_file", file_name="a.txt")
    person.press("Save")
    assert "in the trash" in person.reads("[role=alert]")
    person.press("Restore and save")
    assert (agent.text("a.txt"), person.stored()) == ("one\nשתיים", "{}")


def test_a_draft_outlives_another_form_acts_once_after_a_lost_reply_and_is_not_left_behind(
    person, agent, network, runtime, user
):
    board_note(agent, "other")
    person.open("/boards")
    person.write("New note", "half a thought")
    person.press("Minimise")
    network.loses_replies = True
    person.press("Add note")
    network.loses_replies = False
    person.open("/boards")
    assert person.value("New note") == "half a thought"
    person.press("Add note")
    assert (person.reads().count("half a thought"), person.value("New note")) == (1, "")

    person.write("New note", "private")
    assert "private" in person.stored()
    set_password(runtime.store, user(), PASSWORD)
    person.sign_in("dana")
    person.open("/boards")
    assert (person.value("New note"), person.stored()) == ("", "{}")
    person.write("New note", "private")
    person.press("Sign out")
    assert person.stored() == "{}"


def test_a_draft_whose_place_is_gone_can_still_be_read_and_discarded(person, agent):
    person.open(path := path_of(agent.save("a.txt", "a")))
    person.write("New note", "typed")
    agent.ok("delete_file", file_name="a.txt")
    person.press("Add note")
    assert person.value("What you typed") == "typed"
    person.open(path)
    person.click("Show")
    assert person.value("Unsaved draft") == "typed"
    person.click("Discard")
    assert person.stored() == "{}"


def test_text_on_the_last_line_of_a_page_stays_a_line_of_its_own(person, agent):
    person.open(path_of(agent.save("long.txt", "x\r\n" * 10_001)) + "/edit")
    person.write("Text", "new", over="")
    person.press("Save")
    assert agent.text("long.txt") == "x\r\n" * 1_000 + "new\r\n" + "x\r\n" * 9_001


def test_a_choice_that_a_reload_hides_is_asked_again_and_never_wins_unseen(person, agent):
    person.open(path_of(agent.save("a.txt", "old\n")) + "/edit")
    agent.ok("edit_file", file_name="a.txt", old_string="old", new_string="theirs")
    person.write("Text", "mine\n")
    person.press("Save")
    person.click("Take theirs")
    person.reload()
    assert person.value("Text") == "mine\n"
    person.press("Save")
    assert person.reads("label:has(:checked)") == "Take theirs"
    person.click("Keep mine")
    person.press("Save with these choices")
    assert agent.text("a.txt") == "mine\n"
