import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from codekeeper.text.links.scanning import scan
from tests.commands import CommandLine, plant

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def examples(language, page=README):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))


def links(page):
    return {(page.parent / link.path).resolve() for link in scan(page.name, page.read_text(encoding="utf-8")).links}


@pytest.mark.database("sqlite")
def test_the_commands_of_the_readme_work_in_a_clone(settings, tmp_path, monkeypatch):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "docs", clone / "docs")
    shutil.copy(ROOT / "src" / "codekeeper" / "keeper.py", clone)
    monkeypatch.chdir(clone)
    # So that `init` finds none of the clients of whoever runs this.
    home = plant(tmp_path / "person", {"notes/a.md": "a"})
    (home / "git").symlink_to(shutil.which("git"))
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, str(home))
    for step in ("init", "add .", "-c user.name=Test -c user.email=test@example.com commit --no-gpg-sign -m All"):
        subprocess.run(["git", *step.split()], check=True, capture_output=True)
    lines = [shlex.split(line, comments=True) for line in examples("sh").splitlines() if line.startswith("codekeeper ")]
    said = (CommandLine(settings).ok(*map(os.path.expanduser, line[1:]), input="y\n").decode() for line in lines)
    _, status, *_, ranked, search, _, diff, runs = said
    assert re.search(r"^current +notes/", status, re.M)
    assert "manual/undo.md" in ranked
    assert "keeper.py" in search
    assert "-# Using the tools\n+# Tools\n" in diff
    assert len(runs.splitlines()) == 4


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
def test_the_recipe_carries_claude_codes_memory_and_skills_between_two_machines(cli, url, token, tmp_path):
    recipe = examples("bash", ROOT / "docs" / "vault.md").replace("https://keeper.example.com", url)
    memories = {"desk": ".claude/projects/-home-a-app/memory", "laptop": ".claude/projects/-Users-a-app/memory"}
    skill = ".claude/skills/review/SKILL.md"
    private = {".claude/.credentials.json": "secret", ".claude/projects/-home-a-app/talk.jsonl": "private"}
    plant(tmp_path / "desk", {skill: "Review.\n", f"{memories['desk']}/MEMORY.md": "- one\n"} | private)
    for machine, memory in memories.items():
        for line in recipe.replace(".claude/projects/PROJECT/memory", memory).splitlines():
            words = shlex.split(line.replace("~", str(tmp_path / machine)))
            cli.ok(*words[1:], home=tmp_path / machine / "data", token=token())
    assert (tmp_path / "laptop" / skill).read_text() == "Review.\n"

    for machine, memory in memories.items():
        plant(tmp_path / machine / memory, {"MEMORY.md": f"- one\n- {machine}\n"})
    for machine in ("desk", "laptop", "desk"):
        cli.ok("status", home=tmp_path / machine / "data")
    texts = {(tmp_path / machine / memory / "MEMORY.md").read_text() for machine, memory in memories.items()}
    assert texts == {"- one\n- desk\n- laptop\n"}
    assert sorted(cli.names()) == ["claude/memory/app/MEMORY.md", "claude/skills/review/SKILL.md"]


@pytest.mark.database("sqlite")
def test_the_commands_of_the_page_on_sharing_work(settings):
    lines = [shlex.split(line, comments=True) for line in examples("sh", ROOT / "docs" / "sharing.md").splitlines()]
    *_, shares, _ = (CommandLine(settings).ok(*line[1:]).decode() for line in lines)
    assert shares.split()[-3:] == ["write", "guest", "notes/"]


def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page():
    assert [target for page in (README, *PAGES) for target in links(page) if not target.exists()] == []
    assert {page.resolve() for page in PAGES} - links(README) == set()
