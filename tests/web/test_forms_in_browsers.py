"""Double clicks, refusals, and what a person can do to accounts, boards and collections."""

import re
import socket

import pytest
from starlette.responses import PlainTextResponse

from codekeeper.auth.passwords import check_password, set_password
from codekeeper.core import accounts
from codekeeper.core.actors import local_actor
from tests.connectors import Connector, query_of
from tests.servers import serving, wait_until

pytestmark = [pytest.mark.database("sqlite"), pytest.mark.slow]

PASSWORD = "correct horse battery"


def path_of(file):
    return f"/files/{file['id'][:16]}"


def test_a_double_click_or_a_reload_acts_once(stranger, network, agent, runtime, visitor):
    person, network.latency = stranger, 0.2
    person.open(person.link("owner"))
    person.press("Sign in", twice=True)
    person.open("/boards")
    person.write("New note", "only one")
    person.press("Add note", twice=True)
    assert (person.reads(".sticky .prose"), person.reads("[role=status]")) == ("only one", "Added the note.")
    person.open("/settings")
    person.press("Create token", twice=True)
    secret = person.reads("#secret pre")
    person.reload()
    assert person.reads("#secret pre") == secret
    person.press("Done")
    assert (person.reads(".rows code"), "not used yet" in person.reads()) == (f"{secret[:10]}…", True)
    headers = {"Authorization": f"Bearer {secret}"}
    visitor(None).http.get(f"{network.url}/api/agent/primer", headers=headers).raise_for_status()
    person.reload()
    assert "last used just now" in person.reads()


def test_consent_allows_by_keyboard_makes_one_grant_and_replaces_a_wider_one(person, network, visitor, runtime):
    def grants():
        return [grant.can_write for grant in accounts.list_grants(local_actor(runtime, via="cli"))]

    network.latency = 0.2
    with serving(PlainTextResponse("Connected")) as client:
        connector = Connector(visitor(None).http, redirect_uris=[f"{client}/callback"])
        person.open(connector.url())
        assert "connected already" not in person.reads()
        person.enter("Budget, in bytes", control=True)
        assert connector.redeem(query_of(person.run("() => location.href"))["code"]).is_success
        assert grants() == [True]
        person.open(connector.url())
        person.click("Only read")
        person.click("Replace Read and write")
        person.press("Allow", twice=True)
    assert grants() == [False]


def test_a_stale_or_refused_form_comes_back_with_the_way_forward(person, agent):
    path = path_of(agent.save("a.txt", "one"))
    agent.ok("append_file", file_name="a.txt", content="two")
    for page, button in (("history", "Restore"), ("details", "Move to trash")):
        person.open(f"{path}/{page}")
        agent.ok("append_file", file_name="a.txt", content="more")
        person.press(button)
        assert "It changed after you opened" in person.reads("[role=alert]")
        person.press(button)
        assert person.reads("[role=status]").startswith(("Restored version 2", "Moved the file"))
    agent.save("a.txt", "another")
    person.open("/files/trash")
    person.press("Restore")
    assert "Another file has that name" in person.reads("[role=alert]")
    person.write("Restore it under the name", "b?/../c")
    person.press("Restore")
    assert person.value("Restore it under the name") == "b?/../c"
    person.write("Restore it under the name", "b.txt")
    person.press("Restore")
    assert agent.text("b.txt") == "one\ntwo\nmore"


def test_an_admin_adds_disables_and_enables_users_and_a_link_resets_a_password(person, runtime, user):
    set_password(runtime.store, user("dana"), "a forgotten password")
    person.open("/admin/users")
    person.write("Name", "Dana")
    person.press("Add user")
    assert (person.reads("[role=alert]"), person.value("Name")) == ("There is already a user named dana.", "Dana")
    person.press(".rows li:first-child .danger")
    assert "Export files" in person.reads()
    person.press("Enable")
    person.write("Name", "अनिल")
    person.press("Add user")
    assert "A sign-in link for अनिल" in person.reads()
    person.press("Sign-in link")
    person.open(re.search(r"http\S+", person.reads("pre"))[0])
    person.press("Set a new password")
    person.write("New password", PASSWORD)
    person.write("New password again", PASSWORD)
    person.press("Save password")
    assert check_password(runtime.store, "dana", PASSWORD, "")[0].name == "dana"
    assert "Current password" in person.reads()


def test_boards_collections_and_items_are_changed_and_deleted(person, agent):
    board = agent.ok("create_board", name="old")["board"]["id"]
    for each, content in ((board, "kept"), (agent.ok("list_boards")["boards"][0]["id"], "other")):
        agent.ok("create_board_note", board_id=each, content=content, title="Taken")
    person.open(f"/boards/{board}")
    person.click("Rename")
    person.write("New name", "חדש")
    person.press("Rename board")
    assert [each["name"] for each in agent.ok("list_boards")["boards"]] == ["Default", "חדש"]
    person.press("Delete board")
    person.press("Trash")
    person.press("Restore")
    person.write("Restore it under the title", "Free")
    person.press("Restore")
    assert (person.reads("[aria-label=Boards]"), person.reads(".sticky .prose")) == ("Default 2 Trash", "other kept")

    agent.save("a.txt", "a")
    collection = {"collection_id": agent.ok("create_collection", name="old")["collection"]["id"]}
    agent.ok("add_to_collection", file_name="a.txt", folder="first", **collection)
    person.open("/collections/{collection_id}".format(**collection))
    agent.ok("add_to_collection", file_name="a.txt", folder="moved", **collection)
    person.click("Edit")
    person.write("Its note", "read this")
    person.press("Save item")
    assert [(each["folder"], each["note"]) for each in agent.ok("get_collection_items", **collection)["items"]] == [
        ("moved", "read this")
    ]
    person.click("Edit details")
    person.write("Name", "new")
    person.press("Save collection")
    assert person.reads("h1") == "new"
    person.press("Delete")
    assert (agent.ok("list_collections")["collections"], agent.text("a.txt")) == ([], "a")
    person.open("/?all=1")
    for words in ("renamed the board", "deleted the board", "deleted the collection"):
        assert words in person.reads()


def test_repository_forms_keep_their_values_and_the_ref_picker_leads_on(person, mirrors):
    origin = mirrors.origin("project")
    origin.commit({"old.txt": "needle"})
    origin.git("branch", "release-1")
    origin.commit({"new.txt": "needle"})
    mirrors.admin.add("project", origin.url)
    person.open("/admin/repos/project")
    for field, value in (("[name=hide]", "a" * 2_000), ("[name=docs_folder]", "../docs")):
        person.write(field, value)
        person.enter(field)
        assert (bool(person.reads("[role=alert]")), person.value(field)) == (True, value)
    for page in ("/search?q=needle&case=on&files=*.txt", "?path=new.txt"):
        for typed in ("lease", "release-1~0") if "search" in page else ("lease",):
            person.open(f"/repos/project{page}")
            person.click("Choose a branch or tag")
            person.write("Branch, tag or commit", typed)
            person.enter("Branch, tag or commit")
            assert query_of(person.run("() => location.href")) == query_of(page) | {
                "ref": "release-1" if typed == "lease" else typed
            }
    assert ("Nothing has this path here" in person.reads(), person.reads(".menu summary")) == (True, "release-1")
    person.press("Try the default branch")
    assert person.reads(".line") == "needle"
    mirrors.admin.change("project", url=f"{origin.url}-gone")
    person.open("/admin/repos/project")
    person.press("Sync now")
    assert "The sync failed" in person.reads("[role=alert]")
    assert "Sync now" in person.reads() or "Try again" in person.reads()


def test_a_slow_clone_shows_its_progress_and_then_its_form_again(person):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"git://127.0.0.1:{silent.getsockname()[1]}/slow.git"
        person.open("/admin/repos")
        person.write("Name", "slow")
        person.write("[name=url]", url)
        submit = "() => { setTimeout(() => document.querySelector('main form').requestSubmit()) }"
        person.leave(lambda: person.run(submit), until="document.body.innerText.includes('so far')")
    wait_until(lambda: "Try again" in person.reads())
    assert (person.value("Name"), person.value("[name=url]"), "so far" in person.reads()) == ("slow", url, False)


# Of the first match in the page's text: whether its first character is drawn left of its last.
RUNS_FROM_LEFT = """(wanted) => {
  const texts = document.createTreeWalker(document.querySelector("main .card"), NodeFilter.SHOW_TEXT);
  while (!texts.nextNode().data.includes(wanted));
  const node = texts.currentNode, range = new Range(), at = node.data.indexOf(wanted);
  const left = (index) => (range.setStart(node, index), range.setEnd(node, index + 1), range.getBoundingClientRect().x);
  return left(at) < left(at + wanted.length - 1);
}"""
DOCUMENT = """<script> tags, List<String>, Vec<I> and a <div> stay, with `<b>` and <b>bold</b>.

ראו https://example.com/a/very/long/address/that/outweighs/the/sentence/by/far

הערך הוא -5 בשפת C++ היום:

- first English item
- second English item

| שם | ערך |
|---|---|
| timeout | milliseconds |

```python
x = "שלום עולם גדול"
```

[the line](app.py#L1205)
"""


def test_text_is_shown_as_it_was_written_and_runs_its_own_way(person, agent):
    def directions(selector):
        return person.run("(all) => [...document.querySelectorAll(all)].map((each) => each.dir)", selector)

    agent.save("app.py", "pass\n" * 1_204 + "here\n")
    person.open(path := path_of(agent.save("a.md", DOCUMENT)))
    assert person.reads(".prose p").startswith(
        "<script> tags, List<String>, Vec<I> and a <div> stay, with <b> and bold"
    )
    assert directions(".prose > :is(p, ul, table)") == ["ltr", "rtl", "rtl", "rtl", "rtl", "ltr"]
    for page in ("?source=1", "/diff", ""):
        person.open(path + page)
        assert [person.run(RUNS_FROM_LEFT, text) for text in ("-5", "C++", "הערך")] == [True, True, False]
        assert directions(".line > code")[2:15:12] == (["rtl", "ltr"] if page else [])
    person.press("the line")
    assert person.reads(".chosen") == "here"


def test_names_tags_and_searches_are_taken_as_meant(person, agent, tmp_path):
    (upload := tmp_path / 'דו"ח.txt').write_text("text")
    person.open("/files/upload")
    person.find("[type=file]").attach(upload)
    person.press("Upload")
    assert agent.text('דו"ח.txt') == "text"
    agent.save("tagged.txt", "a", tags=["Été"])
    person.open("/files?tag=éTÉ")
    assert person.reads(".rows .title") == "tagged.txt"
    agent.save("gone.txt", "a needle")
    agent.ok("create_note", file_name="gone.txt", content="its needle")
    agent.ok("create_note", file_name="tagged.txt", content="live needle")
    agent.ok("delete_file", file_name="gone.txt")
    person.open("/files?q=needle")
    assert person.reads("[role=note]") == "1 file in the trash matches: gone.txt"
    person.open("/boards/search?q=needle+")
    assert person.reads(".sticky .prose, [role=note]") == "1 note in the trash matches: its needle live needle"


def test_history_shows_renames_descriptions_every_author_and_a_notes_whole_text(person, agent, connect):
    path = path_of(agent.save("a.txt", "1", description="at first"))
    agent.ok("rename_file", file_name="a.txt", new_name="b.txt")
    for client in ("second", "third"):
        connect(client=client).ok("append_file", file_name="b.txt", content=client)
    agent.ok("update_file_description", file_name="b.txt", description="later")
    person.open(f"{path}/history")
    assert person.reads(".relabelled") == "Description changed from at first to later Renamed from a.txt to b.txt"
    person.open(f"{path}/diff?from=1&to=3")
    assert "second, third wrote version 2 to version 3" in person.reads()
    text = " ".join(lines := [f"line{number}" for number in range(20)])
    note = agent.ok("create_note", file_name="b.txt", content="\n".join(lines[:-1]))["note"]["id"]
    for content in ("\n".join(lines), "newest"):
        agent.ok("update_note", note_id=note, content=content)
    person.open(f"/notes/{note}/history?version=2")
    assert person.reads("pre") == text
