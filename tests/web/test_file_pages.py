import pytest

from codekeeper.web import editor, file_changes, file_notes, file_view, history
from tests.browser import Document

pytestmark = pytest.mark.database("sqlite")


def path_of(file):
    return f"/files/{file['id'][:16]}"


def test_names_texts_and_notes_stay_text_on_every_page(connect, visitor):
    evil = "\"'><marquee x=1>"
    agent, person = connect(client=evil), visitor()
    path = path_of(agent.save(evil, f"</textarea>{evil}", description=evil, tags=[evil], language=evil))
    agent.ok("create_note", file_name=evil, content=f"</textarea>{evil}", line=1)
    for page in [
        "/",
        "/files",
        f"/files?q={evil}",
        *(path + tab for tab in ("", "/edit", "/history", "/diff", "/details")),
    ]:
        document = Document(person.get(page).text)
        assert evil in document.text, page
        assert not [tag for tag, given in document.tags if tag == "marquee" or "x" in given], page
    assert person.get(f"{path}/download").headers["content-type"] == "application/octet-stream"


def test_another_users_file_is_missing_from_every_route(agent, visitor):
    file = agent.save("mine.txt", "private")
    note = agent.ok("create_note", file_name="mine.txt", content="private")["note"]
    dana, fields = visitor("dana"), {"sha256": file["content_sha256"], "version": "1", "text": "x"}
    routes = [
        route for module in (editor, file_changes, file_notes, file_view, history) for route in module.pages.routes
    ]
    for route in (route for route in routes if "{key}" in route.path):
        path = route.path.format(key=file["id"][:16], note_id=note["id"])
        assert (dana.post(path, **fields) if "POST" in route.methods else dana.get(path)).status_code == 404, path
    assert all("mine.txt" not in dana.get(page).text for page in ("/", "/files", "/files?q=private"))


def test_a_long_file_is_edited_a_page_at_a_time(agent, visitor):
    text = "".join(f"line {number}\r\n" for number in range(20_000))
    path, person = path_of(agent.save("long.txt", text)), visitor()
    fields = person.form(f"{path}/edit?page=2", f"{path}/edit")
    assert fields["text"].count("\n") == 1_000
    person.http.post(f"{path}/edit", data=fields | {"text": fields["text"].replace("line 1500", "edited")})
    assert person.get(f"{path}/download").content == text.replace("line 1500\r", "edited\r").encode()


def test_an_upload_stores_all_of_its_files_or_none(agent, visitor):
    person, files = visitor(), [("files", ("a.txt", b"a\r\n")), ("files", ("b.txt", "שלום".encode("cp1255")))]
    refused = person.post("/files/upload", files=files)
    assert (refused.status_code, "b.txt" in refused.text, agent.ok("list_files")["total"]) == (400, True, 0)
    person.post("/files/upload", files=files, encoding="windows-1255", folder="in/")
    assert (agent.text("in/a.txt"), agent.text("in/b.txt")) == ("a\r\n", "שלום")


def test_a_rename_keeps_the_description_that_an_agent_set_meanwhile(agent, visitor):
    path, person = path_of(agent.save("a.txt", "a")) + "/details", visitor()
    fields = person.form(path)
    agent.ok("update_file_description", file_name="a.txt", description="new")
    person.http.post(path, data=fields | {"name": "b.txt", "tags": "x, y"})
    file = agent.ok("get_file", file_name="b.txt")["file"]
    assert (file["description"], file["tags"]) == ("new", ["x", "y"])


def test_a_trashed_file_whose_name_was_taken_comes_back_under_another(agent, visitor):
    path, person = path_of(agent.save("a.txt", "first")), visitor()
    assert "second" in person.submit("/files/new", name="a.txt", text="second").text
    person.submit(f"{path}/details", f"{path}/delete")
    person.submit("/files/new", name="a.txt", text="second\r\n")
    assert person.submit("/files/trash", f"{path}/untrash").status_code == 409
    person.post(f"{path}/untrash", name="b.txt")
    assert (agent.text("a.txt"), agent.text("b.txt")) == ("second\n", "first")


def test_search_results_go_on_from_page_to_page(agent, visitor):
    for number in range(21):
        agent.save(f"{number}.txt", "needle")
    person = visitor()
    (more,) = (
        given["href"] for _, given in Document(person.get("/files?q=needle").text).tags if given.get("rel") == "next"
    )
    text = Document(person.get(more).text).text
    assert (text.count(".txt"), "0.txt" in text) == (1, True)
