import pytest

from tests.browser import Document

pytestmark = pytest.mark.database("sqlite")


def path_of(file):
    return f"/files/{file['id'][:16]}"


def test_a_download_is_never_served_as_html(agent, visitor):
    headers = visitor().get(path_of(agent.save("דף.html", "<p>")) + "/download").headers
    assert (headers["content-type"], headers["x-content-type-options"]) == ("application/octet-stream", "nosniff")
    assert headers["content-disposition"] == "attachment; filename*=UTF-8''%D7%93%D7%A3.html"


def test_a_long_file_is_edited_a_page_at_a_time(agent, visitor):
    text = "".join(f"line {number}\r\n" for number in range(20_000))
    path, person = path_of(agent.save("long.txt", text)), visitor()
    fields = person.form(f"{path}/edit?page=2", f"{path}/edit")
    assert fields["text"].count("\n") == 1_000
    person.http.post(f"{path}/edit", data=fields | {"text": fields["text"].replace("line 1500", "edited")})
    assert person.get(f"{path}/download").content == text.replace("line 1500\r", "edited\r").encode()


def test_the_editor_says_when_a_save_broke_a_data_file(agent, visitor):
    path, person = path_of(agent.save("a.toml", "a = 1\n")), visitor()
    answer = person.http.post(f"{path}/edit", data=person.form(f"{path}/edit") | {"text": "a ="}, follow_redirects=True)
    assert "Saved as version 2. This change makes the file invalid TOML at line 1" in answer.text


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


def test_the_search_box_lists_files_and_notes_best_first_with_links_to_their_lines(agent, visitor):
    path = path_of(agent.save("guide.md", "# Intro\n\nHello.\n\n# Backups\n\nWe copy the databases <nightly>.\n"))
    note = agent.ok("create_note", file_name="guide.md", content="Which database?")["note"]["id"]
    person = visitor()
    (box,) = (given for _, given in Document(person.get("/").text).tags if given.get("role") == "search")
    page = person.get(box["action"], q="when is the database copied").text
    links = [given["href"] for _, given in Document(page).tags if given.get("class") == "title"]
    assert links == [f"{path}?line=5#L5-L7", f"{path}#note-{note}"]
    assert "<mark>copy</mark> the <mark>databases</mark> &lt;nightly&gt;" in page
    assert "test-client" in Document(page).text
    assert "Nothing matches" in person.get(box["action"], q="database", author="someone else").text
