"""Builds Claude Code's plugin and Claude Desktop's bundle from `packaging/`. Each passes its maker's validator."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from codekeeper import __version__
from codekeeper.clients import BUDGET_VARIABLE, find_client
from codekeeper.text.data.values import set_value

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "clients" / "node_modules" / ".bin"


def build_plugin(folder: Path) -> Path:
    """A folder that is also its own marketplace. It runs the `codekeeper` that the user has installed."""
    plugin = folder / "claude-code"
    shutil.rmtree(plugin, ignore_errors=True)
    shutil.copytree(ROOT / "packaging" / "claude-code", plugin)
    shutil.copy(ROOT / "LICENSE", plugin)
    _change(plugin / ".claude-plugin" / "plugin.json", {"version": __version__})
    for manifest in ("plugin.json", "marketplace.json"):
        _run("claude", "plugin", "validate", "--strict", plugin / ".claude-plugin" / manifest)
    return plugin


def build_bundle(folder: Path) -> Path:
    """It holds this checkout's source. Claude Desktop has uv install the pinned dependencies."""
    bundle, source = folder / f"codekeeper-{__version__}.mcpb", ROOT / "packaging" / "claude-desktop"
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        shutil.copytree(ROOT / "src", work / "src", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(source / "server.py", work / "src")
        for path in (source / "manifest.json", ROOT / "pyproject.toml", ROOT / "README.md", ROOT / "LICENSE"):
            shutil.copy(path, work)
        budget = str(find_client("claude-desktop").budget)
        _change(work / "manifest.json", {"version": __version__, f"server.mcp_config.env.{BUDGET_VARIABLE}": budget})
        lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
        pins = [line for line in lines if line[:1].isalnum()]
        _change(
            work / "pyproject.toml", {"project.optional-dependencies": None, "tool.uv.constraint-dependencies": pins}
        )
        _run("mcpb", "validate", work / "manifest.json")
        _run("mcpb", "pack", work, bundle)
    return bundle


def _change(path: Path, values: dict[str, Any]) -> None:
    """None removes a key."""
    text = path.read_text(encoding="utf-8")
    for key, value in values.items():
        text = set_value(path.name, text, key, None if value is None else json.dumps(value)).text
    path.write_text(text, encoding="utf-8")


def _run(program: str, *arguments: str | Path) -> None:
    """Apart from the user's own settings and account."""
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "PATH": os.environ["PATH"], "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        done = subprocess.run([PROGRAMS / program, *arguments], env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{program} failed:\n{done.stdout}{done.stderr}")


if __name__ == "__main__":
    (dist := ROOT / "dist").mkdir(exist_ok=True)
    for build in (build_plugin, build_bundle):
        print(build(dist))
