"""The package as users get it. Dependencies are borrowed from this environment, so nothing is downloaded."""

import json
import os
import shutil
import subprocess
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from mcp import StdioServerParameters
from uv import find_uv_bin

from tests.agents import connected
from tests.commands import plant, tree
from tests.servers import WAIT_SECONDS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
CODE = b"def greet():\r\n    return 'hello'\r\n"


def run(*command, cwd, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, timeout=WAIT_SECONDS)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def uv(*arguments, environment):
    offline = ["--offline", "--no-cache", "--no-build-isolation", "--python", environment / "bin" / "python"]
    run(find_uv_bin(), *arguments, *offline, cwd=environment)


@pytest.fixture
def source(tmp_path):
    """A git repository of what is in the checkout now, committed or not."""
    copy = tmp_path / "source"
    shutil.copytree(ROOT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        run(*git, *step, cwd=copy, GIT_CONFIG_GLOBAL=os.devnull)
    return copy


@pytest.fixture
def environment(tmp_path):
    folder = tmp_path / "environment"
    venv.create(folder, symlinks=True)
    # The .pth files of a folder that is added in this way are not read, so the checkout stays out of sight.
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder


def do_the_main_job(environment, folder):
    command, home = environment / "bin" / "codekeeper", {"CODEKEEPER_HOME": str(folder / "home")}
    run(command, "import", plant(folder / "in", {"app.py": CODE}), cwd=folder, **home)
    server = json.loads(run(command, "connect", "cursor", cwd=folder, **home))["mcpServers"]["codekeeper"]
    assert server["command"] == str(command)
    with connected(StdioServerParameters(**server, cwd=folder)) as agent:
        assert "return 'hello'" in json.dumps(agent.ok("get_file", file_name="app.py", symbol="greet"))
        agent.ok("edit_file", file_name="app.py", old_string="hello", new_string="שלום")
    run(command, "export", "out", cwd=folder, **home)
    assert tree(folder / "out") == {"app.py": CODE.replace(b"hello", "שלום".encode())}


def test_the_wheel_holds_every_file_and_does_the_main_job(source, environment, tmp_path):
    uv("build", source, "--out-dir", tmp_path / "dist", environment=environment)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if name.startswith("codekeeper/")}
    assert packed == set(tree(source / "src"))
    for needed in ("py.typed", "store/migrations/versions/", "outline/queries/", "web/templates/"):
        assert any(name.startswith(f"codekeeper/{needed}") for name in packed)
    uv("pip", "install", "--no-deps", wheel, environment=environment)
    shutil.rmtree(source)
    do_the_main_job(environment, tmp_path)


def test_an_install_from_a_git_url_does_the_main_job(source, environment, tmp_path):
    uv("pip", "install", "--no-deps", f"git+{source.as_uri()}", environment=environment)
    shutil.rmtree(source)
    do_the_main_job(environment, tmp_path)
