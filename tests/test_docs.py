import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from codekeeper.text.links.anchors import Anchors
from codekeeper.text.links.scanning import scan
from tests.commands import CommandLine, plant

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
GUIDES = ROOT / "docs" / "guides"
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def examples(language, page=README):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))


def scanned(page):
    return scan(page.name, page.read_text(encoding="utf-8"))


def target(page, link):
    return (page.parent / link.path).resolve() if link.path else page


@pytest.fixture
def newcomer(tmp_path, monkeypatch):
    """A home folder of its own, so that `init` finds none of the clients of whoever runs this."""
    home = plant(tmp_path / "person", {"notes/a.md": "a"})
    for program in ("git", "mkdir"):
        (home / program).symlink_to(shutil.which(program))
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.chdir(home)
    return home


def follow(cli, page):
    """Run a page's shell examples, and return what each `codekeeper` command printed."""
    said = []
    for line in examples("sh", page).splitlines():
        if line.startswith("codekeeper "):
            if "RUN" in shlex.split(line, comments=True):
                runs = next(text for text in said if text.startswith("RUN"))
                line = line.replace("RUN", re.search(r"^(\w+) .* cli$", runs, re.M)[1])
            words = map(os.path.expanduser, shlex.split(line, comments=True)[1:])
            said.append(cli.ok(*words, input="y\n").decode())
        elif line.startswith(("mkdir ", "printf ", "echo ")):
            subprocess.run(line, shell=True, check=True)
    return said


@pytest.mark.database("sqlite")
def test_the_commands_of_the_readme_work(settings, newcomer):
    cli = CommandLine(settings)
    _, runs = follow(cli, README)
    assert cli.names() == ["notes/a.md"]
    assert runs.split()[-2:] == ["owner", "sync"]


@pytest.mark.database("sqlite")
def test_the_first_steps_work(settings, newcomer):
    *_, diff, _, found, _, status = follow(CommandLine(settings), ROOT / "docs" / "first-steps.md")
    assert "-- Ship\n+- Ship on Monday\n" in diff
    assert "vault/Plan.md" in found
    assert re.search(r"^current +vault/", status, re.M)
    assert (newcomer / "vault" / "Roadmap.md").read_text().endswith("- Ship\n\n## Later\n\n- Measure\n- Rest\n")
    assert (newcomer / "vault" / "Home.md").read_text() == "See [[Roadmap]].\n"


@pytest.mark.database("sqlite")
def test_the_python_of_the_page_on_tools_works(settings, agent, monkeypatch):
    monkeypatch.setenv("CODEKEEPER_HOME", str(settings.home))
    exec(examples("python", ROOT / "docs" / "reference" / "conventions.md"), {})
    assert agent.ok("get_file", file_name="plan.md")["file"]["code"].endswith("Ship.\n\n## Later\n\nMeasure.\n")


@pytest.mark.database("sqlite")
def test_the_recipe_carries_claude_codes_memory_and_skills_between_two_machines(cli, url, token, tmp_path):
    recipe = examples("bash", GUIDES / "folders.md").replace("https://keeper.example.com", url)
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
    lines = [shlex.split(line, comments=True) for line in examples("sh", GUIDES / "sharing.md").splitlines()]
    *_, shares, _ = (CommandLine(settings).ok(*line[1:]).decode() for line in lines)
    assert shares.split()[-3:] == ["write", "guest", "notes/"]


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    for link in scanned(page).links:
        assert target(page, link).exists(), link.target
        if link.fragments:
            there = scanned(target(page, link))
            assert Anchors(there.titles, there.ids).find(link.fragments), link.target


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {target(README, link) for link in scanned(README).links} == set()


def test_the_paths_that_the_pages_on_the_code_name_are_there():
    text = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("architecture.md", "internals.md"))
    paths = set(re.findall(r"`([\w/]+\.py)`", text))
    assert paths
    sources = [path.as_posix() for folder in ("src", "tests") for path in (ROOT / folder).rglob("*.py")]
    assert [path for path in paths if not any(source.endswith(f"/{path}") for source in sources)] == []
