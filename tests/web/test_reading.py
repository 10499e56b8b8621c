"""A saved page reads as in Obsidian's reading view, and runs the way that its language does."""

import re

import pytest
from playwright.sync_api import expect

from tests.attachments import pdf, picture
from tests.browser import Document

pytestmark = pytest.mark.database("sqlite")

SOURCE = """\
---
status: unseen
---
# Source

A block.[^a] ^one

## Wanted

Under it, [[Home]].

### Deeper

- first
- second ^item

| head |
|---|
| cell |

^table

## Not wanted

[^a]: Its note.
"""


def path_of(file):
    return f"/files/{file['id'][:16]}"


def article(person, file):
    return re.search(r"<article.*</article>", person.get(path_of(file)).text, re.DOTALL)[0]


def words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


@pytest.fixture
def rendered(agent, visitor):
    """Saves a text as a page, and gives the HTML that a reader is shown of it, without directions."""

    def rendered(text):
        html = article(visitor(), agent.save("Page.md", text))
        return re.sub(r'</?article[^>]*>| (?:dir|rel)="[^"]*"', "", html).strip()

    return rendered


@pytest.mark.parametrize(
    ("embed", "shown"),
    [
        ("Source#^one", "A block. 1 Its note. ↩\ufe0e"),
        ("Source#Wanted", "Wanted Under it, Home . Deeper first second head cell"),
        ("Source#^item", "second"),
        ("Source#^table", "head cell"),
    ],
)
def test_a_section_or_a_block_is_embedded(agent, visitor, embed, shown):
    agent.save("Source.md", SOURCE)
    html = article(visitor(), agent.save("Home.md", f"![[{embed}|from]]"))
    assert words(html) == f"from {shown}"


def test_embeds_stop_at_a_circle_at_a_depth_and_at_the_readers_rights(agent, visitor, cli, user):
    agent.save("private/Pay.md", "salary")
    pages = [agent.save(f"team/{n}.md", f"text{n} ![[{n + 1}]] ![[0]] ![[Pay]]") for n in range(6)]
    cli.ok("share", "team", user("dana").name)
    owners = words(article(visitor(), pages[0]))
    assert (re.findall(r"text\d", owners), "salary" in owners) == (["text0", "text1", "text2", "text3"], True)
    guests = words(article(visitor("dana"), pages[0]))
    assert ("text3" in guests, "salary" in guests) == (True, False)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("a %%b%% c `%%d%%`\n\n%%\n# e\n\nf\n%%", "<p>a  c <code>%%d%%</code></p>"),
        (
            "==a *b*== c == d == `==e==` <u>f</u>",
            "<p><mark>a <em>b</em></mark> c == d == <code>==e==</code> <u>f</u></p>",
        ),
        ("a ^id\n\nx^2", '<p id="md-^id">a </p>\n<p>x^2</p>'),
        ("#a/b, \\#c", '<p><a href="/files?tag=a%2Fb" class="tag">#a/b</a>, #c</p>'),
        ("$x^2$", '<p><math display="inline"><mrow><msup><mi>x</mi><mn>2</mn></msup></mrow></math></p>'),
        ("$5-$10, $5 and $6", "<p>$5-$10, $5 and $6</p>"),
        (r"$\def\a{\a\a}\a$ $x^$", r"<p><code>\def\a{\a\a}\a</code> <code>x^</code></p>"),
    ],
)
def test_obsidians_additions_are_shown_as_it_shows_them(rendered, text, html):
    assert rendered(text) == html


def test_a_line_end_is_a_break_only_in_a_vault(agent, visitor, cli, tmp_path):
    (tmp_path / "vault/.obsidian").mkdir(parents=True)
    cli.ok("import", tmp_path / "vault", "--prefix", "vault")
    pages = [agent.save(name, "---\r\na: b\r\nc: d\r\n---\r\none\r\ntwo") for name in ("vault/a.md", "a.md")]
    assert [article(visitor(), page).count("<br>") for page in pages] == [1, 0]


def test_footnotes_are_numbered_by_their_marks_and_lead_back(rendered):
    html = rendered("[^1]: Ibid.\n\nOne^[Inline [[a]].] two[^1] again[^1].\n\nLast.")
    assert words(html) == "One 1 two 2 again 2 . Last. Inline a . ↩\ufe0e Ibid. ↩\ufe0e"
    assert set(re.findall(r'href="#([^"]*)"', html)) == set(re.findall(r' id="([^"]*)"', html))


def test_no_formula_carries_markup_into_the_page(rendered):
    text = r'$\text{&lt;img src=x onerror=1&gt;} \href{javascript:1}{a} \style{color:red}{b}$ <span class="math">&lt;script&gt;</span>'
    tags = Document(rendered(text)).tags
    assert {tag for tag, _ in tags if not tag.startswith("m")} == {"p"}
    assert not {"href", "style", "onerror"} & {name for _, given in tags for name in given}


def test_a_blocks_first_letter_and_its_pages_language_decide_its_direction(agent, visitor):
    def directions(name, text):
        tags = Document(article(visitor(), agent.save(name, text))).tags
        return [given["dir"] for tag, given in tags if tag in ("h2", "td", "p")]

    hebrew = "## מה זה Kubernetes?\n\n| שם |\n|-|\n| שרת PostgreSQL |\n\nVisual Studio Code חינמי\n\nAll in English."
    assert directions("he.md", hebrew) == ["rtl", "rtl", "rtl", "ltr"]
    english = "Some words that set the language.\n\nשלום is how they say hello there.\n\nVisual Studio Code חינמי"
    assert directions("en.md", english) == ["ltr", "ltr", "ltr"]


def test_the_editor_runs_as_its_page_does(agent, visitor):
    def editor(name, text):
        tags = Document(visitor().get(path_of(agent.save(name, text)) + "/edit").text).tags
        return next((given["dir"], "data-by-line" in given) for _, given in tags if given.get("class") == "editor")

    assert editor("a.md", "שלום לכולם\nAPI חדש\n- [x] משימה") == ("rtl", False)
    assert editor("b.md", "שלום לכולם\n\nimport os") == ("rtl", True)
    assert editor("c.md", "Hello to all of you, שלום") == ("auto", False)


def test_a_search_result_opens_a_picture_or_the_page_of_a_pdf(cli, visitor):
    person = visitor()
    image = path_of(cli.json("put", "a.png", input=picture())["file"])
    assert "Download it" not in person.text(image, line=1)
    assert f'src="{image}/download' in person.get(image, line=1).text

    path = path_of(cli.json("put", "a.pdf", input=pdf(*["text"] * 11, "walrus", ""))["file"])
    html = person.get(path, line=23).text
    assert re.findall(r"/picture\?version=1&amp;page=(\d+)", html) == ["11", "12", "13"]
    assert "walrus" in re.search(r"<details open>.*?</details>", html, re.DOTALL)[0]
    assert "Page 13 of 13 holds no text" in html and "U+000C" not in html
    assert person.get(f"{path}/picture", page=12).content.startswith(b"\x89PNG")
    assert person.get(f"{path}/picture", page=14).status_code == 404


def test_all_backlinks_are_paged(agent, visitor):
    path = path_of(agent.save("Hub.md", "hub"))
    for start in range(0, 64, 16):
        agent.ok(
            "edit_files", files=[{"file_name": f"p{n:02}.md", "code": "[[Hub]]"} for n in range(start, start + 16)]
        )
    person = visitor()
    assert f'href="{path}?backlinks=2#backlinks"' in person.get(path).text
    shown = [name for page in (1, 2) for name in re.findall(r"p\d\d\.md", person.text(path, backlinks=page))]
    assert shown == [f"p{n:02}.md" for n in range(64)]


def test_a_character_that_the_files_encoding_lacks_is_pointed_out(cli, visitor):
    path = path_of(cli.json("put", "a.txt", "--encoding", "windows-1255", input="שלום".encode("cp1255"))["file"])
    person = visitor()
    assert "download is in UTF-8" not in person.text(path)
    person.submit(f"{path}/edit", text="שלום →")
    assert all("download is in UTF-8" in person.text(path) for _ in range(2))


@pytest.mark.slow
def test_a_block_link_leads_to_its_block_and_a_black_icon_shows_in_the_dark(agent, page):
    agent.save("Long.md", "text\n\n" * 80 + "The block. ^far\n")
    agent.save("icon.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    page.emulate_media(color_scheme="dark")
    page.goto(path_of(agent.save("Home.md", "[[Long#^far|go]] ![[icon.svg]]")))
    expect(page.locator("article img")).to_have_css("background-color", "rgb(227, 233, 236)")
    page.get_by_role("link", name="go", exact=True).click()
    expect(page.get_by_text("The block.", exact=True)).to_be_in_viewport()
