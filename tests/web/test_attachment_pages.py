import re

import pytest
from playwright.sync_api import expect

from codekeeper import limits
from tests.attachments import locked_pdf, pdf, picture

pytestmark = pytest.mark.database("sqlite")

SEND = """([kind, name, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], name));
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  document.querySelector(".editor").dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, options));
}"""


def uploaded(person, name, data, **fields):
    return person.post("/files/upload", files={"files": (name, data)}, **fields).headers["location"]


def widths(page):
    return page.locator("main img").evaluate_all("images => images.map((image) => image.naturalWidth)")


@pytest.mark.slow
def test_an_uploaded_picture_is_shown_compared_and_downloaded(visitor, page):
    person = visitor()
    url = uploaded(person, "a.png", picture(size=(40, 30)))
    uploaded(person, "a.png", picture(size=(50, 30)), replace="on")
    for path, expected in {"": [50], "?version=1": [40], "/diff": [40, 50]}.items():
        page.goto(url + path)
        assert widths(page) == expected
    expect(page.get_by_role("link", name="Edit")).to_have_count(0)
    assert person.get(f"{url}/download", version=1).content == picture(size=(40, 30))
    assert "not text" in person.get(f"{url}/edit").text


def test_a_pdf_shows_its_text_and_any_other_attachment_its_download(visitor):
    person = visitor()
    url = uploaded(person, "a.pdf", pdf("First", "The walrus"))
    assert "The walrus" in person.text(url)
    assert "a.pdf" in person.text("/search", q="walrus")
    assert person.get(f"{url}/download").headers["content-type"] == "application/octet-stream"
    assert "It needs a password." in person.text(uploaded(person, "b.pdf", locked_pdf()))
    assert "Download it to open it." in person.text(uploaded(person, "c.zip", b"PK\3\4\0\xff"))


@pytest.mark.slow
def test_a_pasted_dropped_or_chosen_picture_is_stored_beside_the_page_and_linked(agent, page, cli):
    page.goto(f"/files/{agent.save('notes/a.md', 'Look: ')['id'][:16]}/edit")
    editor = page.get_by_label("Text")
    editor.press("End")
    first, second = picture("red"), picture("blue")
    page.evaluate(SEND, ["paste", "my shot.png", list(first)])
    expect(editor).to_have_value("Look: " + (link := "![my shot](attachments/my%20shot.png)"))
    page.evaluate(SEND, ["drop", "my shot.png", list(first)])
    expect(editor).to_have_value(f"Look: {link}{link}")
    with page.expect_file_chooser() as chosen:
        page.get_by_role("button", name="Attach").click()
    chosen.value.set_files({"name": "my shot.png", "mimeType": "image/png", "buffer": second})
    expect(editor).not_to_have_value(f"Look: {link}{link}")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved as version 2")
    _, other, same = cli.names()
    assert (same, cli.ok("cat", same), cli.ok("cat", other)) == ("notes/attachments/my shot.png", first, second)
    assert agent.text("notes/a.md").endswith(f"({other.removeprefix('notes/').replace(' ', '%20')})")


@pytest.mark.slow
def test_a_refused_attachment_says_why_and_leaves_the_text(page, console_errors, cli, monkeypatch):
    page.goto("/files/new")
    page.get_by_label("Text").fill("typed")
    page.evaluate(SEND, ["paste", "a.png", list(picture())])
    expect(page.locator("output")).to_contain_text("Give the file a name first")
    page.get_by_label("Name").fill("a.md")
    monkeypatch.setattr(limits, "ATTACHMENT_BYTES", 10)
    page.evaluate(SEND, ["paste", "a.png", list(picture())])
    expect(page.locator("output")).to_contain_text("an attachment 25 MiB")
    expect(page.get_by_label("Text")).to_have_value("typed")
    assert (cli.names(), "413" in console_errors.pop()) == ([], True)


@pytest.mark.slow
def test_no_svg_or_html_runs_script_or_loads_anything(visitor, page, url):
    person, asked = visitor(), []
    active = f'<script>fetch("{url}/leak")</script><image href="{url}/leak"/><img src="{url}/leak"/>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="70" height="9" onload="fetch(\'{url}/leak\')">{active}</svg>'
    page.context.on("request", lambda request: asked.append(request.url))
    for name, data in {"a.svg": svg, "a.html": active, "binary.html": active + "\0", "a.png": active + "\0"}.items():
        page.goto(address := uploaded(person, name, data.encode()))
        assert name != "a.svg" or widths(page) == [70]
        with page.expect_download():
            page.get_by_role("link", name="Download").click()
        headers = person.get(f"{address}/download").headers
        assert "html" not in headers["content-type"] and headers["content-security-policy"].endswith("; sandbox")
    assert [each for each in asked if "leak" in each] == []


@pytest.mark.slow
def test_an_attachment_goes_on_its_own_line_at_the_end_until_the_text_has_been_clicked(agent, page):
    text = "---\na: b\n---\n# Title"
    page.goto(f"/files/{agent.save('a.md', text)['id'][:16]}/edit")
    page.locator("[type=file]").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": picture()})
    expect(page.get_by_label("Text")).to_have_value(f"{text}\n\n![a](attachments/a.png)\n")


@pytest.mark.slow
def test_attachments_follow_a_new_page_whose_folder_changes_before_it_is_saved(agent, page, cli):
    cli.ok("put", "old/attachments/kept.png", input=picture("green"))
    cli.ok("put", "new/attachments/a.png", input=picture("blue"))
    page.goto("/files/new?name=old/p.md")
    for name, colour in (("a", "red"), ("kept", "green")):
        page.evaluate(SEND, ["paste", f"{name}.png", list(picture(colour))])
        expect(page.get_by_label("Text")).to_have_value(re.compile(f"{name}.png"))
    page.reload()
    page.get_by_label("Name").fill("new/p.md")
    page.get_by_role("button", name="Create file").click()
    expect(page.get_by_role("status")).to_contain_text("Created")
    linked = [row["resolved"] for row in cli.json("links", "new/p.md", "--out")]
    assert [cli.ok("cat", name) for name in linked] == [picture("red"), picture("green")]
    assert [name for name in cli.names() if name.startswith("old/")] == ["old/attachments/kept.png"]


@pytest.mark.slow
def test_two_tabs_of_a_new_file_have_a_draft_each(page):
    other = page.context.new_page()
    for tab, text in ((page, "first"), (other, "second")):
        tab.goto("/files/new")
        expect(tab.get_by_label("Text")).to_have_value("")
        tab.get_by_label("Text").fill(text)
    page.reload()
    expect(page.get_by_label("Text")).to_have_value("first")
    other.close()
    page.locator("#drafts a").click()
    expect(page.get_by_label("Text")).to_have_value("second")
