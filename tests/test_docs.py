import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from codekeeper.text.links.syntax import scan
from tests.commands import CommandLine

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def examples(language, page=README):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))


def links(page):
    return {(page.parent / link.path).resolve() for link in scan(page.read_text(encoding="utf-8")).links}


@pytest.mark.database("sqlite")
def test_the_commands_of_the_readme_work_in_a_clone(settings, tmp_path, monkeypatch):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "docs", clone / "docs")
    shutil.copy(ROOT / "src" / "codekeeper" / "keeper.py", clone)
    monkeypatch.chdir(clone)
    for step in ("init", "add .", "-c user.name=Test -c user.email=test@example.com commit --no-gpg-sign -m All"):
        subprocess.run(["git", *step.split()], check=True, capture_output=True)
    lines = [shlex.split(line, comments=True) for line in examples("sh").splitlines() if line.startswith("codekeeper ")]
    *_, ranked, search, _, diff, runs = (CommandLine(settings).ok(*line[1:]).decode() for line in lines)
    assert "manual/undo.md" in ranked
    assert "keeper.py" in search
    assert "-# Using the tools\n+# Tools\n" in diff
    assert len(runs.splitlines()) == 3


@pytest.mark.database("sqlite")
def test_the_python_of_the_page_on_tools_works(settings, agent, monkeypatch):
    monkeypatch.setenv("CODEKEEPER_HOME", str(settings.home))
    exec(examples("python", ROOT / "docs" / "tools.md"), {})
    assert agent.ok("get_file", file_name="plan.md")["file"]["code"].endswith("Ship.\n\n## Later\n\nMeasure.\n")


@pytest.mark.database("sqlite")
def test_the_commands_of_the_vault_guide_work(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in examples("sh", ROOT / "docs" / "vault.md").splitlines():
        shell, found, command = line.partition("codekeeper ")
        text = subprocess.run(shell.removesuffix("| "), shell=True, check=True, capture_output=True).stdout
        if found:
            CommandLine(settings).ok(*shlex.split(command, comments=True), input=text)
    assert (tmp_path / "vault" / "Roadmap.md").read_text().endswith("- Ship on Monday\n- Rest\n")
    assert (tmp_path / "vault" / "Home.md").read_text() == "See [[Roadmap]].\n"


@pytest.mark.database("sqlite")
def test_the_commands_of_the_page_on_sharing_work(settings):
    lines = [shlex.split(line, comments=True) for line in examples("sh", ROOT / "docs" / "sharing.md").splitlines()]
    *_, shares, _ = (CommandLine(settings).ok(*line[1:]).decode() for line in lines)
    assert shares.split()[-3:] == ["write", "guest", "notes/"]


def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page():
    assert [target for page in (README, *PAGES) for target in links(page) if not target.exists()] == []
    assert {page.resolve() for page in PAGES} - links(README) == set()
