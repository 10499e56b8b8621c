"""Home by runs, reviewing and undoing one, and what sharing and confining look like."""

import pytest

from tests.agents import over_http
from tests.browser import Document
from tests.connectors import Connector

pytestmark = pytest.mark.database("sqlite")


def buttons(person, path):
    return [fields for action, fields, _ in Document(person.get(path).text).buttons if action.endswith("/undo")]


@pytest.fixture
def review(agent, cli):
    """The address of an agent's run over three of a person's files."""
    for name in "abc":
        cli.put(f"{name}.md", "one\ntwo\n")
    agent.ok("replace_in_files", old_string="two", new_string="שתיים")
    agent.ok("rename_file", file_name="c.md", new_name="d.md")
    return f"/runs/{agent.ok('list_changes')['changes'][-1]['run']}"


@pytest.mark.slow
def test_home_leads_to_a_runs_diff_where_a_file_or_the_rest_is_undone(page, review, agent, cli):
    cli.put("b.md", "one\nmine\n")
    page.goto("/")
    page.locator(".run", has_text="test-client · 2 changes to 3 files").get_by_text("Review").click()
    assert page.locator(".line.added").all_inner_texts() == ["שתיים"] * 3
    assert "Name: c.md → d.md" in page.locator("section", has_text="d.md").inner_text()
    page.locator("section", has_text="a.md").get_by_role("button", name="Undo").click()
    page.get_by_text("Undone", exact=True).wait_for()
    assert (agent.text("a.md"), agent.text("d.md")) == ("one\ntwo\n", "one\nשתיים\n")
    page.get_by_role("button", name="Undo the rest").click()
    page.get_by_text("Kept, because later work overlaps: 1.").wait_for()
    assert [agent.text(f"{name}.md") for name in "bc"] == ["one\nmine\n", "one\ntwo\n"]


def test_an_undo_that_later_work_overtook_is_refused_on_the_runs_page(visitor, review, agent, cli):
    person = visitor()
    everything = buttons(person, review)[0]
    cli.put("b.md", "one\nmine\n")
    refused = person.http.post(f"{review}/undo", data=everything)
    assert (refused.status_code, "Undo the rest" in refused.text, agent.text("a.md")) == (409, True, "one\nשתיים\n")


def test_one_change_is_reviewed_by_itself(visitor, review):
    person = visitor()
    links = [
        given["href"] for _, given in Document(person.get("/changes").text).tags if "?change=" in given.get("href", "")
    ]
    assert ("d.md" in person.text(links[0]), "a.md" in person.text(links[0])) == (True, False)


def test_a_folder_is_shared_in_settings_and_its_reader_is_offered_no_change(visitor, agent, connect):
    owner, dana, key = visitor(), visitor("dana"), agent.save("notes/plan.md", "[next](next.md)")["id"][:16]
    assert "no user of that name" in owner.submit("/settings/sharing", folder="notes", user="dan").text
    owner.submit("/settings/sharing", folder="notes", user="dana")
    assert "/shared/owner/notes/ Read only" in dana.text("/")
    assert "plan.md" in dana.text("/folders", path="/shared/owner/notes/")
    assert ("Edit" in dana.text(f"/files/{key}"), "owner (test-client)" in dana.text(f"/files/{key}")) == (False, True)
    assert dana.post(f"/files/{key}/delete", sha256="0" * 64).status_code == 403

    owner.submit("/settings/sharing", folder="notes", user="dana", scope="write")
    dana.submit(f"/files/{key}/edit", text="hers")
    dana.post("/files/upload", folder="/shared/owner/notes", files={"files": ("next.md", b"next")})
    assert ("dana (web)" in owner.text(f"/files/{key}/history"), agent.text("notes/next.md")) == (True, "next")
    assert "dana (web) · 2 changes to 2 files" in owner.text("/")
    owner.submit("/settings/sharing", "/settings/sharing/stop")
    assert dana.get(f"/files/{key}").status_code == 404


def test_a_token_and_a_client_are_confined_where_they_are_let_in(visitor, agent, url):
    person = visitor()
    for name in ("notes/a", "notes-private/a"):
        agent.save(name, "text")
    made = Document(person.submit("/settings", "/settings/tokens", prefix="notes").text).text
    secret = next(word for word in made.split() if word.startswith("ckmcp_"))
    connector = Connector(person.http)
    renewed = connector.refresh(connector.tokens(prefix="notes/")).json()
    for each in (secret, renewed["access_token"]):
        with over_http(f"{url}/mcp", each) as caller:
            assert caller.ok("list_files", names_only=True)["names"] == ["notes/a"]
    assert ["Only notes/" in person.text(page) for page in ("/settings", "/settings/clients")] == [True, True]


def test_undo_all_leaves_what_the_page_never_showed(visitor, review, agent):
    person = visitor()
    everything = buttons(person, review)[0]
    agent.save("later.md", "unseen")
    after = person.http.post(f"{review}/undo", data=everything).headers["location"]
    assert [agent.text(name) for name in ("a.md", "later.md")] == ["one\ntwo\n", "unseen"]
    assert "More work has arrived" in person.text(after)


@pytest.mark.slow
def test_undoing_a_file_keeps_the_page_and_the_place(visitor, agent):
    for number in range(60):
        agent.save(f"{number:02}.md", "x")
    person = visitor()
    review = f"/runs/{agent.ok('list_changes', by_run=True)['runs'][0]['run']}"
    after = person.http.post(f"{review}/undo", data=buttons(person, f"{review}?page=2")[3]).headers["location"]
    assert ("page=2" in after, after.endswith("#item-53")) == (True, True)
    assert "52.md new +1 −0 Undone" in person.text(after)


def test_a_run_that_deletes_a_board_is_told_in_plain_words(visitor, agent):
    board = agent.ok("create_board", name="Ideas")["board"]["id"]
    agent.ok("create_board_note", board_id=board, content="text", title="First")
    person = visitor()
    person.post(f"/boards/{board}/delete")
    shown = person.text(f"/runs/{agent.ok('list_changes', by_run=True)['runs'][0]['run']}")
    assert all(words in shown for words in ("A run by you", "The note First on the board Ideas deleted"))
    assert ("deleted the board Ideas" in person.text("/"), "Default" in shown + person.text("/")) == (True, False)
