"""Sharing, signing in, repositories, collections and notes, where a slip must not leave a person at a loss."""

import pytest

from codekeeper import limits
from codekeeper.auth.passwords import set_password
from tests.browser import Document

pytestmark = pytest.mark.database("sqlite")

PASSWORD = "correct horse battery"


def test_a_guest_finds_what_they_deleted_and_follows_a_folder_that_a_page_moves(visitor, agent, cli):
    dana = visitor("dana")
    cli.ok("share", "team", "dana", "--write")
    agent.save("team/stays.md", "x")
    file = agent.save("team/goes.md", "x")
    note = agent.ok("create_note", file_name="team/stays.md", content="a passing thought")["note"]
    dana.post(f"/files/{file['id'][:16]}/delete", sha256=file["content_sha256"])
    assert dana.post(f"/notes/{note['id']}/delete", sha256=note["content_sha256"]).status_code == 303
    assert ("stays.md" in dana.text("/files"), "goes.md" in dana.text("/files/trash")) == (True, True)
    assert "a passing thought" in dana.text("/boards/trash")
    visitor().post("/folders/move", folder="team", to="crew")
    assert "/shared/owner/crew/stays.md" in dana.text("/files")


@pytest.mark.parametrize(
    ("typed", "words"), [("Notes", "yet."), ("notes/a.md", "that is a file"), ("notes/*", "without wildcards")]
)
def test_a_share_or_a_token_for_nothing_says_so_and_suggests_the_near_name(visitor, agent, cli, user, typed, words):
    user("dana")
    agent.save("notes/a.md", "x")
    said = [cli.run("share", typed, "dana").stderr, cli.run("token", "create", "--prefix", typed).stderr]
    said += map(visitor().text, ("/settings/sharing", "/settings"))
    for each in said:
        assert (f"Nothing is in {typed}/" in each, words in each, "Did you mean notes/?" in each) == (True,) * 3
    assert cli.run("share", "notes", "dana").stderr == ""


@pytest.mark.slow
def test_a_name_works_in_any_case_and_a_new_password_is_not_throttled(visitor, runtime, user, cli):
    dana = user("Dana")
    assert b"Dana can" in cli.ok("share", "notes", "dana")
    stranger = visitor(None)
    for name in ("dana", "DANA") * limits.PASSWORD_ATTEMPTS_PER_NAME:
        refused = stranger.submit("/sign-in", name=name, password="wrong")
        if refused.status_code == 429:
            break
    assert stranger.submit("/sign-in", name="dAnA", password="wrong").status_code == 429
    set_password(runtime.store, dana, PASSWORD)
    assert stranger.submit("/sign-in", name="dana", password=PASSWORD).status_code == 303


def test_a_repository_in_nobodys_home_is_refused(visitor):
    refused = visitor().post("/admin/repos", name="x", url="~nobodyhere/x")
    assert (refused.status_code, "no user of the name" in refused.text) == (400, True)


def test_a_comparison_names_a_mistyped_ref_and_pages_its_commits(visitor, mirrors, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_ROWS", 2)
    origin = mirrors.origin("project")
    first = origin.commit({"a": "0"}, "start")
    for number in range(3):
        origin.commit({"a": f"next {number}"}, f"step {number}")
    mirrors.admin.add("project", origin.url)
    person = visitor()
    for field in ("base", "ref"):
        refused = person.get("/repos/project/compare", **{field: "mian"}).text
        assert ("named mian. Did you mean main?" in Document(refused).text, 'value="mian"' in refused) == (True, True)
    pages = [person.text("/repos/project/compare", base=first, commits=number) for number in (1, 2)]
    assert [("step 2" in each, "step 0" in each) for each in pages] == [(True, False), (False, True)]


def test_the_folder_of_an_allowed_file_opens_and_shows_only_that(visitor, mirrors, cli):
    origin = mirrors.origin("project")
    origin.commit({"credentials/README.md": "How to", "credentials/live.json": "{}"}, "start")
    mirrors.admin.add("project", origin.url)
    person = visitor()
    assert person.get("/repos/project", path="credentials").status_code == 403
    cli.ok("repo", "set", "project", "--allow", "credentials/README.md")
    shown = person.text("/repos/project", path="credentials")
    assert ("README.md" in shown, "live.json" in shown) == (True, False)


def test_changing_a_collection_keeps_the_readers_page(visitor, agent, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_ROWS", 2)
    url = f"/collections/{agent.ok('create_collection', name='Best')['collection']['id']}"
    keys = [agent.save(name, "x")["id"][:16] for name in "ab"]
    person = visitor()
    for name in "ab":
        added = person.submit(f"{url}?page=2", url, name=name)
    assert added.headers["location"] == f"{url}?page=2#add"
    removed = person.submit(f"{url}?page=2", f"{url}/remove/{keys[0]}")
    assert removed.headers["location"] == f"{url}?page=2#item-{keys[1]}"


@pytest.mark.slow
def test_a_refused_note_shows_why_cancel_asks_and_a_note_is_moved(page, agent, console_errors):
    key = agent.save("long.txt", "line\n" * 300)["id"][:16]
    page.goto(f"/files/{key}")
    page.locator("#L250 .add-note").click()
    page.get_by_label("New note").fill("typed")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("button", name="Cancel").click()
    assert page.get_by_label("New note").input_value() == "typed"

    page.locator("#new-note [name=line]").fill("999")
    page.get_by_role("button", name="Add note").click()
    page.get_by_role("alert").wait_for()
    page.wait_for_function("() => scrollY > 1000")
    assert page.get_by_role("alert").bounding_box()["y"] >= 0
    console_errors.pop()

    page.locator("#new-note [name=line]").fill("250")
    page.get_by_role("button", name="Add note").click()
    page.locator(".note").get_by_text("Move").click()
    page.get_by_label("Its new line").fill("7")
    page.get_by_role("button", name="Put on this line").click()
    page.get_by_text("Put the note on line 7.").wait_for()
