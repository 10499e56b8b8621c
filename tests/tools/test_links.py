import posixpath
import random
import re
from urllib.parse import quote

import pytest

from codekeeper import limits
from codekeeper.core import edits, files, links, listings, moves
from codekeeper.core.actors import local_actor
from codekeeper.core.changes import file_steps
from codekeeper.core.records import FileFilter
from tests.attachments import picture

sqlite_only = pytest.mark.database("sqlite")
VAULT = {
    "Home.md": "[[plan#Next steps]] ![[chart.png|300]]\n[p](work/Plan.md#next-steps) [[Nowhere]] [[Plan#Gone]]\n",
    "work/Plan.md": "\ufeff# Next steps\r\n[home](../Home.md) [here](#next-steps) ![](img/chart.png) `[[Home]]`\r\n",
    "code.py": "# [[Plan]]\n",
}


@pytest.fixture
def vault(agent, cli):
    for name, text in VAULT.items():
        agent.save(name, text)
    cli.ok("put", "work/img/chart.png", input=picture())


def listed(agent, **arguments):
    return [tuple(row.values()) for row in agent.rows("links", "list_links", **arguments)]


def test_links_are_listed_into_a_file_out_of_it_and_to_nowhere(agent, vault):
    gone = ("Home.md", 2, "Plan#Gone", "work/Plan.md", True)
    assert listed(agent, file_name="work/Plan.md") == [
        ("Home.md", 1, "plan#Next steps", "work/Plan.md"),
        ("Home.md", 2, "work/Plan.md#next-steps", "work/Plan.md"),
        gone,
    ]
    out = listed(agent, file_name="work/Plan.md", direction="out")
    assert [row[3] for row in out] == ["Home.md", "work/Plan.md", "work/img/chart.png"]
    assert [row[0] for row in listed(agent, file_name="work/img/chart.png", prefix="work/")] == ["work/Plan.md"]
    assert listed(agent, broken=True) == [("Home.md", 2, "Nowhere"), gone]
    assert listed(agent, broken=True, prefix="work/") == []
    assert agent.call("list_links", file_name="Plan.md")["suggestions"] == ["work/Plan.md"]


@sqlite_only
def test_broken_links_follow_every_change(agent, vault):
    def broken():
        return [row[2] for row in listed(agent, broken=True)]

    assert broken() == ["Nowhere", "Plan#Gone"]
    agent.save("deep/nowhere.md", "[up](../work/img/)")
    assert broken() == ["Plan#Gone"]
    agent.ok("append_file", file_name="work/Plan.md", content="## Gone")
    assert broken() == []
    agent.ok("delete_file", file_name="work/img/chart.png")
    assert broken() == ["chart.png", "../work/img/", "img/chart.png"]


@sqlite_only
def test_any_number_of_links_of_any_length_come_once_within_the_budget(small, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_LINKS", 400)
    long = "/".join(['"' * 250] * 4) + ".md"
    small.save(long, f"[a]({'ש' * 9_000})\n[[b]]")
    small.save("a.md", "".join(f"[[n{n}]]\n" for n in range(450)) + "[[b]]")
    assert [row["line"] for row in small.rows("links", "list_links", broken=True)] == [1, 2, *range(1, 401)]
    assert "first 400 are left out in a.md" in small.ok("list_links", broken=True)["warning"]
    small.save("b.md", "b")
    assert small.ok("rename_file", file_name="b.md", new_name="c.md")["links_updated"] == 2


def test_a_rename_mends_links_in_one_change_or_says_how_many_it_broke(agent, vault):
    answer = agent.ok("rename_file", file_name="work/Plan.md", new_name="Old plans.md")
    assert (answer["links_updated"], answer["file"]["file_name"], answer["file"]["version"]) == (5, "Old plans.md", 2)
    assert agent.text("Home.md") == (
        "[[Old plans#Next steps]] ![[chart.png|300]]\n[p](Old%20plans.md#next-steps) [[Nowhere]] [[Old plans#Gone]]\n"
    )
    assert agent.text("Old plans.md") == VAULT["work/Plan.md"].replace("../", "").replace("img/", "work/img/")
    assert agent.text("code.py") == VAULT["code.py"]
    answer = agent.ok("rename_file", file_name="work/", new_name="play/")
    assert (answer["file_count"], answer["links_updated"]) == (1, 1)
    assert (
        "broke 2 links"
        in agent.ok("rename_file", file_name="play/img/chart.png", new_name="play/a.png", update_links=False)["hint"]
    )
    assert "hint" not in agent.ok("rename_file", file_name="code.py", new_name="other.py")


@sqlite_only
def test_a_rename_keeps_a_link_from_being_captured_and_a_missing_files_link_on_its_aim(agent):
    agent.save("far/away/Note.md", "![](on-disk.png) [a](URL)")
    agent.save("near/p.md", "[[Note]]")
    agent.save("near/other.md", "other")
    agent.ok("rename_file", file_name="near/other.md", new_name="near/Note.md")
    assert agent.text("near/p.md") == "[[away/Note]]"
    agent.ok("rename_file", file_name="far/away/Note.md", new_name="/")
    assert (agent.text("near/p.md"), agent.text("Note.md")) == ("[[../Note]]", "![](far/away/on-disk.png) [a](URL)")


@sqlite_only
@pytest.mark.parametrize("name", ["C# notes.md", "a|b.md", "a]].md"])
def test_a_name_that_a_link_cannot_hold_is_refused_and_nothing_changes(agent, name):
    agent.save("a.md", "a")
    agent.save("p.md", text := "---\nup: '[[a]]'\n---\n")
    assert agent.call("rename_file", file_name="a.md", new_name=name)["error"] == "cannot_update_links"
    assert (agent.text("a.md"), agent.text("p.md")) == ("a", text)


def test_a_link_that_is_written_during_a_rename_is_mended_too(agent, runtime, vault, monkeypatch):
    actor, revise, late = local_actor(runtime, via="other"), file_steps.revise, ["[[Plan]]"]

    def interrupted(*arguments, **options):
        if late:
            edits.save(actor, "late.md", late.pop())
        return revise(*arguments, **options)

    monkeypatch.setattr(file_steps, "revise", interrupted)
    agent.ok("rename_file", file_name="work/Plan.md", new_name="work/Aim.md")
    assert agent.text("late.md") == "[[Aim]]"


FOLDERS = ["", "a/", "A/", "a/b/", "b/", "b/a/", "תיק ישן/", "x (1)/"]
FILES = ["note.md", "Note.md", "a.md", "v1.2.md", "דף חדש.md", "100% & more.md", "data.txt", "note.txt", "note"]
PATH = re.compile(r"(?<=\[\[)[^\]#|\\]*|(?<=\]\()(?:<[^>#]*|[^)#]*)|(?<=\]: )[^\s#]*")


def random_link(chance, page, name, number):
    relative = posixpath.relpath(f"/{name}", posixpath.dirname(f"/{page}"))
    ending = "/".join(name.split("/")[-chance.randint(1, 3) :])
    wiki = chance.choice([ending, ending.removesuffix(".md"), ending.upper(), f"./{relative}", f"/{name}"])
    path = chance.choice(
        [relative, f"./{relative}", f"/{name}", relative.removesuffix(".md"), posixpath.dirname(relative)]
    )
    return chance.choice(
        [
            f"[[{wiki}]]",
            f"![[{wiki}#Part|שם]]",
            f"| a |\n|---|\n| [[{wiki}\\|b]] |",
            f"> [t]({quote(path)}#part)",
            f"![t](<{path.replace('%', '%25')}>)",
            f"[r{number}]: {quote(path) or '.'}",
            f"`{{{{{wiki}}}}}` plain {wiki}",
        ]
    )


@sqlite_only
@pytest.mark.slow
def test_after_any_rename_every_link_means_the_same_file_and_only_paths_differ(runtime, user, times, pytestconfig):
    mended = 0
    for seed in range(times(25, 600)):
        chance = random.Random(f"{pytestconfig.getoption('seed')} {seed}")
        actor = local_actor(runtime, user(f"user{seed}").name, via="test")
        every = [folder + name for folder in FOLDERS for name in FILES]
        names, line_end = chance.sample(every, 10), chance.choice(["\n", "\r\n"])
        texts = [
            "\n\n".join(random_link(chance, page, chance.choice(names + every[:2]), n) for n in range(8))
            for page in names
        ]
        edits.edit_many(
            actor, [edits.FileEdits(n, t.replace("\n", line_end)) for n, t in zip(names, texts, strict=True)]
        )

        def state(actor=actor):
            """By file key: each file's name, its text, and the files that its links mean."""
            found = {file.name: file for file in listings.by_name(actor, FileFilter())}
            meant = {name: [] for name in found}
            for edge in links.listed(actor).edges:
                meant[edge.page].append(found[edge.resolved].key if edge.resolved in found else None)
            return {file.key: (name, files.text(actor, file).text, meant[name]) for name, file in found.items()}

        for turn in range(4):
            before = state()
            taken = [name for name, _, _ in before.values()]
            old = chance.choice(taken)
            folder, new_folder = old[: old.rfind("/") + 1], chance.choice(FOLDERS) + chance.choice(["", f"new{turn}/"])
            moved = {new_folder + name.removeprefix(folder) for name in taken if name.startswith(folder)}
            if folder and moved.isdisjoint(taken) and chance.random() < 0.5:
                moved = moves.rename(actor, folder, new_folder or "/")
            else:
                free = [name for name in every if name not in taken and name.endswith(".md") == old.endswith(".md")]
                moved = moves.rename(actor, old, chance.choice(free))
            for key, (_, text, meant) in state().items():
                _, old_text, old_meant = before[key]
                assert PATH.sub("", text) == PATH.sub("", old_text), seed
                assert [new if old else None for old, new in zip(old_meant, meant, strict=True)] == old_meant, seed
            mended += moved.links.mended
    assert mended > 500


TASKS = {
    "a.md": "---\nstatus: open\ndue: 2026-05-01\ntags: [home]\ndone: false\n---\n",
    "b.md": "+++\nstatus = 'open'\ndue = 2027-03-01\n+++\n",
    "c.md": "---\nstatus: done\n---\n",
    "bad.md": "---\nstatus: [open\n---\n",
    "d.txt": "---\nstatus: open\n---\n",
}


def test_files_are_listed_by_their_front_matter(agent, connect, cli):
    for name, text in TASKS.items():
        agent.save(name, text)
    asked = {"where": ["status=open", "due<2027-01-01"], "fields": ["due", "done", "nothing"]}
    for reader in (agent, connect(answers="brief")):
        answer = reader.ok("list_files", **asked)
        assert [(row["file_name"], row["fields"]) for row in answer["files"]] == [
            ("a.md", {"due": "2026-05-01", "done": False})
        ]
        assert (answer["total"], answer["warning"]) == (1, "The front matter cannot be read in bad.md.")
    assert [row["file_name"] for row in agent.rows("files", "list_files", where=["status=open"], per_page=1)] == [
        "b.md",
        "a.md",
    ]
    assert agent.ok("list_files", where=["tags=home"], names_only=True)["names"] == ["a.md"]
    assert agent.ok("list_files", fields=["status"])["total"] == len(TASKS)
    assert agent.call("list_files", where=["due=>3"])["error"] == "invalid_where"
    assert agent.call("list_files", where=["a=b"], trashed=True)["error"] == "where_and_trashed"
    assert cli.ok("ls", "--where", "status!=open", "--field", "status").split()[-2:] == [b"done", b"c.md"]


@sqlite_only
def test_fields_that_outgrow_the_budget_are_one_call_away(small):
    small.save("a.md", f"---\nlong: {'a' * 9_000}\n---\n")
    (row,) = small.rows("files", "list_files", fields=["long"])
    assert small.send(row["next"])["file"]["code"] == "---"


@sqlite_only
def test_the_commands_list_and_mend_links(cli, vault):
    result = cli.run("links", "--broken")
    assert (result.exit_code, result.stdout.splitlines()) == (
        1,
        ["Home.md:2: Nowhere -> no such file", "Home.md:2: Plan#Gone -> work/Plan.md, no such heading"],
    )
    assert cli.ok("mv", "Home.md", "Start.md") == b"Renamed to Start.md. Links mended: 1.\n"
    assert cli.json("links", "Start.md") == [
        {"file_name": "work/Plan.md", "line": 2, "target": "../Start.md", "resolved": "Start.md"}
    ]
    assert b"Links broken: 2." in cli.ok("mv", "work/", "a/b/", "--no-update-links")


@sqlite_only
def test_a_purge_takes_a_pages_links_off_the_disk(agent, cli, settings):
    def holders():
        return [path for path in settings.home.rglob("*") if path.is_file() and b"Unsaid" in path.read_bytes()]

    cli.put("a.md", "[[Unsaid]]")
    cli.ok("links")
    assert any("pages" in path.parts for path in holders())
    cli.ok("rm", "a.md")
    cli.ok("purge", "--yes")
    assert [path for path in holders() if "search" in path.parts] == []


@sqlite_only
def test_links_resolve_only_among_the_files_that_the_caller_sees(agent, connect, cli, user, vault):
    agent.save("work/Ideas.md", "[[Plan]] [[Home]]")
    user("dana")
    cli.ok("share", "work", "dana", "--write")
    assert [row[2] for row in listed(agent, broken=True, prefix="work/")] == []
    for caller, mount in ((connect(prefix="work/"), ""), (connect("dana"), "/shared/owner/")):
        plan, ideas = f"{mount}work/Plan.md", f"{mount}work/Ideas.md"
        assert listed(caller, file_name=plan) == [(ideas, 1, "Plan", plan)]
        assert listed(caller, broken=True, prefix=mount) == [(ideas, 1, "Home"), (plan, 2, "../Home.md")]
        assert caller.ok("list_files", prefix=mount, where=["a!=b"])["total"] == 2
        assert (
            "broke 1 link."
            in caller.ok("rename_file", file_name=plan, new_name=f"{mount}work/Aim.md", update_links=False)["hint"]
        )
        caller.ok("rename_file", file_name=f"{mount}work/Aim.md", new_name=plan)
    caller.ok("rename_file", file_name=plan, new_name=f"{mount}work/old/Aim.md")
    assert (agent.text("work/Ideas.md"), agent.text("Home.md")) == ("[[Aim]] [[Home]]", VAULT["Home.md"])
    assert listed(agent, broken=True, prefix="work/") == []


@sqlite_only
def test_a_guests_rename_mends_only_the_pages_that_they_may_write(agent, connect, cli, user):
    for name in ("write/Plan.md", "write/a.md", "read/a.md", "private/a.md"):
        agent.save(name, "[[Plan]]")
    user("dana")
    cli.ok("share", "write", "dana", "--write")
    cli.ok("share", "read", "dana")
    names = {"file_name": "/shared/owner/write/Plan.md", "new_name": "/shared/owner/write/Aim.md"}
    answer = connect("dana").ok("rename_file", **names)
    assert (answer["links_updated"], answer["hint"]) == (2, "This broke 1 link on pages that you may only read.")
    assert [row[0] for row in listed(agent, broken=True)] == ["private/a.md", "read/a.md"]
