from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from tests.attachments import picture
from tests.browser import Document

pytestmark = pytest.mark.database("sqlite")

HOME = """\
---
status: <b>open</b>
up: "[[Plan]]"
---
[[plan#Next: steps|the plan]] [[Nowhere]] [[Plan#Gone]] `[[Plan]]` [folder](work/)

![[chart.png|20]] ![again](work/chart.png) ![far](https://x.invalid/a.png) ![near](//x.invalid/a.png) ![[lost.png]] ![[Plan#Lost]]

> [!warning]- Mind *this*
> Hidden at first.

> [!NOTE]
> Always shown.
"""


@pytest.fixture
def home(agent, cli):
    agent.save("work/Plan.md", "text\n\n" * 80 + "## Next: steps\n")
    cli.ok("put", "work/chart.png", input=picture())
    return f"/files/{agent.save('Home.md', HOME)['id'][:16]}"


@pytest.mark.slow
def test_a_page_shows_its_properties_pictures_callouts_and_broken_links(home, page, url):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(home)
    article = page.locator("article")
    expect(article.locator(".properties tr")).to_have_text(["status<b>open</b>", "upPlan"])
    expect(article.locator(".broken")).to_have_text(["Nowhere", "Plan > Gone", "lost.png", "Plan > Lost"])
    expect(article.locator("code")).to_have_text("[[Plan]]")
    expect(article.locator("img").last).to_have_js_property("naturalWidth", 40)
    assert article.locator("img").evaluate_all("images => images.map((image) => image.width)") == [20, 40]
    expect(article.locator(".markdown-alert-note p")).to_have_text(["Note", "Always shown."])
    expect(page.get_by_text("Hidden at first.")).to_be_hidden()
    article.locator(".markdown-alert-warning summary").click()
    expect(page.get_by_text("Hidden at first.")).to_be_visible()
    assert [each for each in asked if not each.startswith(url)] == []


@pytest.mark.slow
def test_a_wiki_link_leads_to_its_heading_and_a_backlink_leads_back(home, page):
    page.goto(home)
    page.get_by_role("link", name="the plan").click()
    expect(page.get_by_role("heading", name="Next: steps")).to_be_in_viewport()
    page.get_by_role("region", name="Backlinks").get_by_role("link", name="Home.md").click()
    page.get_by_role("link", name="Nowhere").click()
    expect(page.get_by_label("Name")).to_have_value("Nowhere.md")


def test_a_rename_in_the_browser_mends_links_unless_told_not_to(home, agent, visitor):
    person = visitor()
    details = f"{person.get('/files/named', name='work/Plan.md').url.path}/details"
    assert "Links mended: 4." in person.text(person.submit(details, name="work/Aim.md").headers["location"])
    assert 'up: "[[Aim]]"' in agent.text("Home.md")
    assert "Links broken: 2." in person.text(
        person.post("/folders/move", folder="work/", to="play/").headers["location"]
    )


def test_no_link_or_callout_carries_markup_into_the_page(agent, visitor):
    mark = '"><img src=x onerror=1><script>'
    agent.save(f"{mark}.md", f"[[a|{mark}]]")
    text = f"""---\n'{mark}': '[[{mark}]]'\n---\n[[{mark}#{mark}|{mark}]] ![[{mark}]] [[javascript:1]]\n\n> [!x] {mark}\n"""
    text += f'\n<img src="a.png" alt="{mark[1:]}" width="1&quot; onload=&quot;1"> <a href="/\\x.invalid">a</a> <a href=" //x.invalid">b</a>'
    tags = Document(visitor().get(f"/files/{agent.save('a.md', text)['id'][:16]}").text).tags
    assert [name for _, given in tags for name in given if name.startswith("on")] == []
    addresses = [given[name] for _, given in tags for name in ("href", "src") if name in given]
    assert [each for each in addresses if not each.startswith(("/static/", "/files", "#")) and "x" in each] == []


def test_a_shared_page_shows_its_pictures_and_nothing_of_the_rest(agent, cli, home, user, visitor):
    key = agent.save("work/a.md", "![[chart.png]] [[Plan]] [[Home]] [new](/work/b.md)")["id"][:16]
    user("dana")
    cli.ok("share", "work", "dana")
    dana = visitor("dana")
    tags = Document(dana.get(f"/files/{key}").text).tags
    (source,) = [given["src"] for tag, given in tags if tag == "img" and "loading" in given]
    assert dana.get(source).content == picture()
    assert [unquote(given["href"]) for _, given in tags if given.get("class") == "broken"] == [
        f"/files/new?name=/shared/owner/work/{name}" for name in ("Home.md", "b.md")
    ]
    plan = dana.text("/files/named", name="/shared/owner/work/Plan.md")
    assert "Backlinks 1" in plan and "Home.md" not in plan
