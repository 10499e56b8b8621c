"""Real files go in, an agent changes four places, and everything else comes out as it was."""

import importlib.metadata
import json
import os
import shutil
import sysconfig
from pathlib import Path

import pytest

from tests.agents import over_http, over_stdio
from tests.commands import CommandLine, plant, tree

STDLIB = Path(sysconfig.get_path("stdlib"))
# WHOLE_STDLIB=1 takes all of it.
FOLDER = STDLIB if os.environ.get("WHOLE_STDLIB") else STDLIB / "email"


def longest_markdown():
    """Of the READMEs of the installed packages."""
    described = (package.metadata for package in importlib.metadata.distributions())
    texts = (each.get_payload() for each in described if "markdown" in each.get("Description-Content-Type", ""))
    return max((text for text in texts if "\n## " in text and "\r" not in text), key=len)


@pytest.fixture(params=["stdio", "http"])
def agent(request, settings, token):
    if request.param == "stdio":
        client = over_stdio(settings)
    else:
        client = over_http(f"{request.getfixturevalue('url')}/mcp", token())
    with client as agent:
        yield agent


@pytest.mark.database("sqlite")
@pytest.mark.slow
def test_only_the_four_edited_places_differ_after_export(agent, settings, tmp_path):
    cli, document = CommandLine(settings), longest_markdown()
    assert len(document) > 20_000
    sources = shutil.copytree(FOLDER, tmp_path / "in", ignore=shutil.ignore_patterns("site-packages", "__pycache__"))
    originals = tree(sources)
    report = json.loads(cli.run("import", plant(sources, {"GUIDE.md": document}), "--json").stdout)

    lines = document.split("\n")
    prose = [line for line in lines if line[:1].isalpha() and 40 < len(line) < 400 and document.count(line) == 1]
    chosen = [prose[len(prose) * fifth // 5] for fifth in (1, 2, 3, 4)]
    (hit,) = agent.ok("get_file", file_name="GUIDE.md", query=chosen[1])["results"]
    assert hit["line"] == lines.index(chosen[1]) + 1
    toc = agent.rows("toc", "get_file", file_name="GUIDE.md", toc=True)
    heading = [each for each in toc if each["line_range"][0] <= hit["line"]][-1]
    section = agent.ok("get_file", file_name="GUIDE.md", section=" > ".join(heading["breadcrumb"]))
    assert chosen[1] in section["content"]
    edits = [{"old_string": line, "new_string": f"נערך: {line}"} for line in chosen]
    guard = section["file"]["content_sha256"]
    edited = agent.ok("multi_edit_file", file_name="GUIDE.md", edits=edits, expected_content_sha256=guard)
    assert edited["file"]["version"] == 2

    cli.ok("export", tmp_path / "out")
    exported = tree(tmp_path / "out")
    assert exported.pop("GUIDE.md").decode().split("\n") == [f"נערך: {x}" if x in chosen else x for x in lines]
    listed = {Path(row["path"]).relative_to(sources) for row in report["listed"]}
    carried = {name: data for name, data in originals.items() if listed.isdisjoint((Path(name), *Path(name).parents))}
    assert len(carried) > 0.9 * len(originals)
    assert exported == carried
