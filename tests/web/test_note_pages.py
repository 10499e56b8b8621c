import json

import pytest

from tests.browser import Document

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture
def note(agent):
    board = agent.ok("list_boards")["boards"][0]["id"]
    return agent.ok("create_board_note", board_id=board, content="one\r\ntwo", title="Plan")["note"]["id"]


def stored(agent, note):
    return agent.ok("get_note", note_id=note)["note"]


def test_a_note_on_a_new_board_reaches_the_agents_and_the_search(agent, visitor):
    person = visitor()
    board = person.submit("/boards", name="רעיונות").headers["location"]
    assert person.submit("/boards", name="רעיונות").status_code == 400
    person.submit(board, f"{board}/notes", title="כותרת", text="ראשון\r\nוהשני", color="pink")
    (note,) = agent.ok("list_board_notes", board_id=board.rpartition("/")[2])["notes"]
    assert (note["content"], note["color_id"]) == ("ראשון\nוהשני", "pink")
    assert "וה<mark>שני</mark>" in person.get("/boards/search", q="שני").text
    refused = person.submit(board, f"{board}/notes", title="כותרת", text="kept")
    assert (refused.status_code, Document(refused.text).forms[f"{board}/notes"]["text"]) == (400, "kept")


def test_an_edit_that_meets_an_agents_keeps_both_until_the_person_chooses(agent, visitor, note):
    person, path = visitor(), f"/notes/{note}/edit"
    fields = person.form(path)
    theirs = agent.ok("note_str_replace", note_id=note, old_string="one", new_string="theirs")["note"]
    refused = person.http.post(path, data=fields | {"text": "mine\r\ntwo"})
    assert (refused.status_code, stored(agent, note)["content"]) == (409, "theirs\r\ntwo")
    person.http.post(path, data=Document(refused.text).forms[path] | {"over": theirs["content_sha256"]})
    assert stored(agent, note)["content"] == "mine\r\ntwo"


def test_a_new_title_leaves_the_text_that_an_agent_wrote_meanwhile(agent, visitor, note):
    person, path = visitor(), f"/notes/{note}/edit"
    fields = person.form(path)
    agent.ok("update_note", note_id=note, content="theirs", color="blue")
    person.http.post(path, data=fields | {"title": "Mine"})
    assert [stored(agent, note)[key] for key in ("title", "content", "color_id")] == ["Mine", "theirs", "blue"]


def test_a_note_is_restyled_trashed_and_brought_back_to_its_first_text(agent, visitor, note):
    person, path = visitor(), f"/notes/{note}"
    agent.ok("update_note", note_id=note, content="second")
    person.post(f"{path}/look", color="custom", custom="#123456", minimised="yes")
    assert [stored(agent, note)[key] for key in ("color", "is_minimized")] == ["#123456", True]
    person.http.post(f"{path}/delete", data=person.form("/boards", f"{path}/look"))
    assert "Plan" not in person.text("/boards")
    person.submit("/boards/trash", f"{path}/restore")
    person.submit(f"{path}/history?version=1", f"{path}/restore")
    assert stored(agent, note)["content"] == "one\r\ntwo"


def test_the_feed_names_a_notes_board_and_leads_to_each_change_of_its_text(agent, visitor, note):
    agent.ok("update_note", note_id=note, content="second")
    agent.ok("update_note", note_id=note, color="blue")
    person, board = visitor(), agent.ok("list_boards")["boards"][0]["name"]
    links = [given.get("href", "") for _, given in Document(person.get("/changes").text).tags]
    assert [link for link in links if "/history" in link] == [f"/notes/{note}/history?version={n}" for n in (2, 1)]
    assert f"test-client left a note on {board}" in person.text("/changes")


def test_a_file_goes_into_a_collection_and_out_again(agent, visitor):
    person, key = visitor(), agent.save("a.txt", "a")["id"][:16]
    path = person.submit("/collections", name="אוסף").headers["location"]
    assert person.submit(path, name="missing.txt").status_code == 404
    person.submit(path, name="a.txt", folder="קוד", note="read first")
    (item,) = agent.ok("get_collection_items", collection_id=path.rpartition("/")[2])["items"]
    assert (item["file_name"], item["folder"], item["note"]) == ("a.txt", "קוד", "read first")
    assert ["read first" in person.text(path, folder=folder) for folder in ("קוד", "other")] == [True, False]
    person.submit(path, f"{path}/remove/{key}")
    assert ("אוסף 0 files" in person.text("/collections"), agent.text("a.txt")) == (True, "a")


@pytest.mark.database("sqlite", "postgresql")
def test_a_clash_in_a_note_beside_its_line_is_settled_on_the_files_page(agent, visitor):
    person, page = visitor(), f"/files/{agent.save('a.txt', 'a')['id'][:16]}"
    note = agent.ok("create_note", file_name="a.txt", content="old", line=1)["note"]["id"]
    fields = person.form(page, action := f"/notes/{note}/edit")
    agent.ok("update_note", note_id=note, content="theirs", color="blue")
    refused = Document(person.http.post(action, data=fields | {"text": "mine", "color": "pink"}).text)
    assert all(f"{field}: you and test-client" in " ".join(refused.text.split()) for field in ("Line 1", "Colour"))
    picks = {given["name"]: "mine" for _, given in refused.tags if given.get("name", "").startswith("pick-")}
    person.http.post(action, data=refused.forms[action] | picks)
    assert [stored(agent, note)[key] for key in ("content", "color_id")] == ["mine", "pink"]


@pytest.mark.database("sqlite", "postgresql")
@pytest.mark.slow
def test_deleting_a_board_or_a_collection_logs_all_that_it_held(agent, visitor, runtime):
    person, board = visitor(), agent.ok("create_board", name="Plans")["board"]["id"]
    agent.ok("create_board_note", board_id=board, content="kept")
    agent.save("a.txt", "a")
    collection = agent.ok("create_collection", name="Reading")["collection"]["id"]
    agent.ok("add_to_collection", collection_id=collection, file_name="a.txt", note="first")
    for page in (f"/boards/{board}", f"/collections/{collection}"):
        person.submit(page, f"{page}/delete")
    with runtime.store.connect() as connection:
        rows = connection.exec_driver_sql("SELECT kind, previous FROM events WHERE via = 'web' ORDER BY number").all()
    old = {kind: json.loads(previous) for kind, previous in rows}
    assert (old["note_deleted"]["board_id"], old["board_deleted"]["name"]) == (board, "Plans")
    assert (old["item_removed"]["note"], old["collection_deleted"]["name"]) == ("first", "Reading")
