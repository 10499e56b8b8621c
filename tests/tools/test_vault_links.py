"""Links and tags in folders that were synced or imported, and what mending may tell those who read a page."""

import json
import posixpath
import random
import re
from urllib.parse import quote

import pytest

from codekeeper.core import files, links, listings, moves
from codekeeper.core.actors import local_actor
from codekeeper.core.records import FileFilter
from codekeeper.search import link_graphs

sqlite_only = pytest.mark.database("sqlite")


@pytest.fixture
def bring(cli, tmp_path):
    """Writes a folder, which is a vault unless told otherwise, and syncs or imports it under a prefix."""

    def bring(texts, *options, prefix="notes", command="sync", is_vault=True, **settings):
        folder = tmp_path / f"disk-{prefix}"
        (folder / (".obsidian" if is_vault else "")).mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
        cli.ok(command, folder, "--prefix", prefix, *options, **settings)

    return bring


def broken(agent):
    return [row["target"] for row in agent.rows("links", "list_links", broken=True)]


def rename(agent, old, new, **more):
    return agent.ok("rename_file", file_name=old, new_name=new, **more)


@pytest.mark.parametrize("command", ["sync", "import"])
def test_markdown_links_in_a_vault_are_resolved_and_mended_by_name(agent, bring, command):
    monday = "[a](Blue%20Glaze.md) [b](pots/Blue%20Glaze.md) ![](cup.svg) ![](../img/cup.svg) [c](../lost.md)"
    bring({"log/Mon.md": monday, "pots/Blue Glaze.md": "blue", "img/cup.svg": "<svg/>"}, command=command)
    assert broken(agent) == ["../lost.md"]
    assert rename(agent, "notes/pots/Blue Glaze.md", "notes/pots/Teal.md")["links_updated"] == 2
    assert rename(agent, "notes/log/Mon.md", "notes/old/2026/")["links_updated"] == 1
    expected = "[a](Teal.md) [b](pots/Teal.md) ![](cup.svg) ![](../../img/cup.svg) [c](../lost.md)"
    assert agent.text("notes/old/2026/Mon.md") == expected


@sqlite_only
@pytest.mark.slow
def test_a_folder_becomes_a_vault_at_its_next_sync_also_over_http_and_stays_one(agent, bring, token, url, monkeypatch):
    texts = {"a/p.md": "[a](b.md)", "z/b.md": "b"}
    bring(texts, is_vault=False)
    assert broken(agent) == ["b.md"]
    monkeypatch.setenv("CODEKEEPER_TOKEN", token())
    bring({}, "--server", url)
    assert broken(agent) == []
    bring(texts, prefix="notes/", command="import", is_vault=False)
    assert broken(agent) == []


@sqlite_only
def test_a_vault_inside_an_imported_folder_is_a_root_too(agent, bring):
    bring({"v/.obsidian/app.json": "{}", "v/a/p.md": "[a](z/b.md)", "v/z/b.md": "b"}, command="import", is_vault=False)
    assert broken(agent) == []


@sqlite_only
def test_the_prefix_never_enters_a_vault_and_no_link_leaves_it(agent, bring):
    agent.save("Outside.md", "[[Road]]")
    bring({"Old/Page.md": "[[Road]] [[Outside]]", "Road.md": "road"})
    rename(agent, "notes/Road.md", "notes/Page.md")
    assert (agent.text("notes/Old/Page.md"), agent.text("Outside.md")) == ("[[Page]] [[Outside]]", "[[Page]]")
    assert "broke 1 link that cannot reach" in rename(agent, "notes/Page.md", "Gone.md")["hint"]
    assert agent.text("notes/Old/Page.md") == "[[Page]] [[Outside]]"


def test_a_root_follows_its_folder_there_and_back_and_goes_with_a_purge(agent, bring, cli):
    bring({"a/p.md": "[a](z/b.md)", "z/b.md": "b"})
    moved = rename(agent, "notes/", "vaults/clay/")
    assert (moved["links_updated"], broken(agent)) == (0, [])
    cli.ok("undo", moved["change_id"])
    assert broken(agent) == []
    cli.ok("rm", "notes/")
    cli.ok("purge", "--yes")
    agent.save("notes/a/p.md", "[a](z/b.md)")
    agent.save("notes/z/b.md", "b")
    assert broken(agent) == ["z/b.md"]


@sqlite_only
def test_canvases_front_matter_and_html_are_listed_and_mended(agent, bring):
    def canvas(name):
        nodes = [
            {"subpath": "#Heat", "file": f"pots/{name}.md", "type": "file"},
            {"type": "text", "text": f'"שלום" 🙂\n[[{name}|it]] `[[Potter\'s wheel]]`'},
        ]
        return json.dumps({"nodes": nodes}, indent="\t")

    def page(name):
        yaml = name.replace("'", "''")
        address = name.replace(" ", "%20")
        attribute = address.replace("'", "%27")
        return (
            f'---\nup: \'[[{yaml}]]\'\nsee:\n  - "and [[{name}#Heat]]"\n  - "[a]({address}.md)"\n---\n'
            f"[[{name}]](2020) <a class=x href='pots/{attribute}.md#Heat'>a</a>\n\n"
            f'<p><img alt="a" src="pots/{attribute}.md"><!-- <img src="old.png"> --></p>\n'
        )

    old = "Potter's wheel"
    bring({f"pots/{old}.md": "# Heat", "b/Board.canvas": canvas(old), "p.md": page(old)})
    inward = agent.rows("links", "list_links", file_name=f"notes/pots/{old}.md")
    assert ([row["line"] for row in inward], broken(agent)) == ([5, 10, 2, 4, 5, 7, 7, 9], [])
    assert rename(agent, f"notes/pots/{old}.md", "notes/pots/Dana's kiln.md")["links_updated"] == 8
    assert (agent.text("notes/b/Board.canvas"), agent.text("notes/p.md")) == (
        canvas("Dana's kiln"),
        page("Dana's kiln"),
    )


@pytest.mark.parametrize("reader", ["guest", "token", "guest's token"])
def test_a_private_name_is_never_written_into_a_page_that_others_read(agent, cli, user, reader):
    shared = "[[Budget]] [[Budget#Costs]] [b](../private/Budget.md) ![](../private/on-disk.png)"
    agent.save("private/Budget.md", "# Costs\n")
    agent.save("private/Index.md", "[[Budget]]")
    agent.save("team/Plan.md", shared)
    if reader == "guest":
        cli.ok("share", "team", user("dana").name)
    elif reader == "token":
        cli.ok("token", "create", "--prefix", "team")
    else:
        for folder in ("team", "private"):
            cli.ok("share", folder, user("dana").name)
        cli.ok("token", "create", "--prefix", "/shared/owner/team", "--user", "dana")

    answer = rename(agent, "private/Budget.md", "private/Layoffs.md")
    assert answer["hint"] == "This broke 3 links on pages whose guest or confined agent may not see the new name."
    assert (agent.text("team/Plan.md"), agent.text("private/Index.md")) == (shared, "[[Layoffs]]")
    rename(agent, "private/Layoffs.md", "private/Budget.md")
    assert "broke 1 link" in rename(agent, "private/Budget.md", "Severance", section="Costs")["hint"]
    rename(agent, "private/", "merger/")
    assert agent.text("team/Plan.md") == shared
    rename(agent, "merger/", "private/")

    # A path that only gains a step up tells nothing new, and nor does a name that has come into their reach.
    rename(agent, "team/Plan.md", "team/old/")
    assert agent.text("team/old/Plan.md") == shared.replace("../", "../../")
    rename(agent, "private/Budget.md", "team/old/Open.md")
    assert agent.text("team/old/Plan.md").startswith("[[Open]] [[Open#Costs]] [b](Open.md)")


@sqlite_only
def test_readers_who_follow_a_folder_are_told_no_private_name_by_its_move(agent, cli):
    for name in ("old/layoffs/Budget.md", "new/Budget.md", "old/Rules.md"):
        agent.save(name, "text")
    agent.save("old/team/Plan.md", "[[Budget]] [r](../Rules.md)")
    cli.ok("token", "create", "--prefix", "old/team")
    answer = rename(agent, "old/team/", "new/team/")
    assert agent.text("new/team/Plan.md") == "[[Budget]] [r](../../old/Rules.md)"
    assert answer["hint"] == "This broke 1 link on pages whose guest or confined agent may not see the new name."


PLAN = "# Plan\r\n\r\n## Next steps ##\r\n[[#Next steps]]\r\n\r\n### Notes\r\n\r\nLater\r\n-----\r\n\r\n### Notes\r\n"


def test_a_heading_is_renamed_with_the_links_to_it(agent, bring, cli):
    def home(title, encoded, slug):
        return f"[[Plan#{title}|a]] ![[Plan#{title}#Notes]] [a](Plan.md#{encoded}) [b](Plan.md#{slug}) [[Plan#Later]]"

    card = '{"nodes":[{"file":"Plan.md","subpath":"#%s"}]}'
    bring(
        {"Plan.md": PLAN, "Home.md": home("next steps", "Next%20steps", "next-steps"), "b.canvas": card % "Next steps"}
    )
    answer = rename(agent, "notes/Plan.md", "Steps: now", section="Next steps")
    assert (answer["links_updated"], "warning" in answer, broken(agent)) == (6, False, [])
    assert agent.text("notes/Home.md") == home("Steps now", "Steps%20now", "steps-now")
    assert agent.text("notes/b.canvas") == card % "Steps now"
    assert cli.ok("cat", "notes/Plan.md").decode() == PLAN.replace("Next steps #", "Steps: now #").replace(
        "Next steps", "Steps now"
    )
    assert cli.ok("mv", "notes/Plan.md", "Soon", "--section", "Later") == b"Renamed the heading. Links mended: 1.\n"
    refused = agent.call("rename_file", file_name="notes/Plan.md", section="Soon", new_name="a\n\nb")
    assert refused["error"] == "invalid_title"


@sqlite_only
def test_renaming_a_heading_renumbers_the_links_to_its_twin(agent):
    agent.save("Plan.md", PLAN)
    agent.save("Home.md", "[a](Plan.md#notes) [b](Plan.md#notes-1)")
    rename(agent, "Plan.md", "First", section="Notes #1")
    assert agent.text("Home.md") == "[a](Plan.md#first) [b](Plan.md#notes)"


@sqlite_only
def test_any_other_edit_that_breaks_links_to_a_heading_says_so(agent, cli, visitor):
    key = agent.save("Plan.md", "# One\n\n# Two\n\n# Three\n\n# Four\n\n# Five\n\n# Unused\n\ntext ^block\n")["id"][:16]
    agent.save(
        "Home.md",
        "[[Plan#One]] [a](Plan.md#one) [[Plan#Two]] [[Plan#Three]] [[Plan#Four]] [[Plan#Five]] [[Plan#^block]]",
    )
    one = "This breaks 1 link to a heading or block, in Home.md."

    def warning(old, new, **more):
        return agent.ok("edit_file", file_name="Plan.md", old_string=old, new_string=new, **more).get("warning")

    assert warning("One", "1", dry_run=True) == warning("One", "1") == one.replace("1 link", "2 links")
    assert [warning("Unused", "Spare"), warning(" ^block", "")] == [None, one]
    assert "warning" not in agent.ok("replace_in_files", old_string="Two", new_string="2", file_pattern="*.md")
    assert rename(agent, "Plan.md", "3", section="Three", update_links=False)["warning"] == one
    assert one in cli.run("put", "Plan.md", input=agent.text("Plan.md").replace("Four", "4")).stderr
    person = visitor()
    saved = person.submit(f"/files/{key}/edit", text="# Five")
    assert one in person.text(saved.headers["location"])


def test_every_filter_by_tag_means_the_same_tags(agent, cli, visitor):
    texts = {
        "commas.md": "---\ntags: clay, glaze\n---\n",
        "hash.md": '---\ntags: ["#Clay"]\n---\n',
        "nested.md": "---\ntags:\n  - clay/red\n---\n",
        "text.md": "Of #clay.",
        "other.md": "---\ntags: [clayey, red/clay]\n---\n`#clay`",
        "code.py": "#clay",
    }
    for name, text in texts.items():
        agent.save(name, text)
    agent.save("kept.txt", "a", tags=["CLAY/blue"])
    expected = ["commas.md", "hash.md", "kept.txt", "nested.md", "text.md"]
    for asked in ({"tag": "clay"}, {"tag": "#clay"}, {"where": ["tags=clay"]}):
        assert agent.ok("list_files", names_only=True, **asked)["names"] == expected
        assert sorted(row["file_name"] for row in agent.rows("files", "list_files", per_page=2, **asked)) == expected
    assert agent.ok("list_files", names_only=True, where=["tags!=clay"])["names"] == ["other.md"]
    assert [row["file_name"] for row in cli.json("ls", "--tag", "clay/red")] == ["nested.md"]
    shown = visitor().text("/files", tag="clay")
    assert [name for name in sorted([*texts, "kept.txt"]) if name in shown] == expected
    agent.ok("delete_file", file_name="text.md")
    assert agent.ok("list_files", names_only=True, tag="clay", trashed=True)["names"] == ["text.md"]


@sqlite_only
def test_a_new_process_checks_only_the_pages_that_a_change_can_affect(agent, cli, runtime, monkeypatch):
    monkeypatch.setattr(link_graphs, "CHECKPOINT_PAGES", 3)
    for name, text in {
        "a.md": "[[b#Part]]",
        "b.md": "# Part",
        "c.md": "[[d]]",
        "e.md": "[f](f/)",
        "g.md": "[[h]]",
    }.items():
        agent.save(name, text)
    cli.ok("links")
    # Even a call that has run out of time leaves its checkpoint.
    assert len(links.listed(local_actor(runtime, via="test"), broken=True, seconds=0).edges) == 3
    checked = []
    out_of = link_graphs.Graph.out_of
    monkeypatch.setattr(link_graphs.Graph, "out_of", lambda *given: checked.append(given[1]) or out_of(*given))

    def broken_in_new_process():
        return [row["target"] for row in json.loads(cli.run("links", "--broken", "--json").stdout)]

    assert (broken_in_new_process(), checked) == (["d", "f/", "h"], [])
    cli.put("b.md", "# Other")
    cli.put("f/d.md", "d")
    assert broken_in_new_process() == ["b#Part", "h"]
    assert "g.md" not in checked


FOLDERS = ["", "a/", "a/b/", "b/", "b/a/", "תיק ישן/", "x (1)/"]
NAMES = ["Note.md", "a.md", "v1.2.md", "דף חדש.md", "Dana's & co.md", "note.txt", "cup.svg"]
PATH = re.compile(r"""(?<=\[\[)[^\]#|]*|(?<=\]\()[^)#]*|(?<=src=")[^"]*|(?<="file": ")[^"]*""")


def random_link(chance, page, name):
    relative = posixpath.relpath(f"/{name}", posixpath.dirname(f"/{page}"))
    path = chance.choice([name, posixpath.basename(name), relative, f"./{relative}", f"/{name}", name.upper()])
    path = chance.choice([path, path.removesuffix(".md")])
    return chance.choice([f"[[{path}]]", f"![[{path}#Part|שם]]", f"[t]({quote(path)})", f'a <img src="{quote(path)}">'])


@sqlite_only
@pytest.mark.slow
def test_after_random_moves_in_a_vault_every_link_means_the_same_file_and_only_paths_differ(
    runtime, bring, pytestconfig
):
    chance = random.Random(pytestconfig.getoption("seed"))
    every = [folder + name for folder in FOLDERS for name in NAMES]
    names = chance.sample(every, 14)
    texts = {}
    for page in names:
        body = "\r\n\r\n".join(random_link(chance, page, chance.choice(names)) for _ in range(6))
        texts[page] = f'---\r\nup: "[[{chance.choice(names)}]]"\r\n---\r\n{body}'
    texts["Board.canvas"] = json.dumps({"nodes": [{"file": name} for name in names]}, ensure_ascii=False)
    bring(texts)
    actor = local_actor(runtime, via="test")

    def state():
        """Return each file's name, its text without paths, and the files that its links mean, by its key."""
        found = {file.name: file for file in listings.by_name(actor, FileFilter())}
        meant = {name: [] for name in found}
        for edge in links.listed(actor).edges:
            meant[edge.page].append(found[edge.resolved].key if edge.resolved in found else None)
        texts = {name: files.text(actor, file).text for name, file in found.items()}
        assert not any("notes/" in text for text in texts.values())
        return {file.key: (name, PATH.sub("", texts[name]), meant[name]) for name, file in found.items()}

    first = latest = state()
    mended = 0
    for turn in range(200):
        taken = [name for name, _, _ in latest.values()]
        old = chance.choice([name for name in taken if not name.endswith(".canvas")])
        if old.count("/") > 1 and chance.random() < 0.2:
            moved = moves.rename(actor, posixpath.dirname(old) + "/", f"notes/{chance.choice(FOLDERS)}new{turn}/")
        else:
            free = [name for name in every if f"notes/{name}" not in taken and name[-3:] == old[-3:]]
            moved = moves.rename(actor, old, f"notes/{chance.choice(free)}")
        assert moved.links.broken == 0
        mended += moved.links.mended
        latest = state()
        for key, (_, text, meant) in latest.items():
            assert text == first[key][1], turn
            assert all(old in (None, new) for old, new in zip(first[key][2], meant, strict=True)), turn
    assert mended > 500
