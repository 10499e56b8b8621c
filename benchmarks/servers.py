"""CodeKeeper and its peers, each as a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.wire import connect

CACHE = Path(__file__).parent / ".cache"
FILESYSTEM = "@modelcontextprotocol/server-filesystem"
FILESYSTEM_VERSION = "2026.8.31"

CODEKEEPER = [sys.executable, "-m", "codekeeper"]
BARE = [sys.executable, str(Path(__file__).parent / "bare_server.py")]


def environment(home, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CODEKEEPER_")}
    # An installed package has its bytecode, so a checkout may write its own.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    return inherited | {f"CODEKEEPER_{name.upper()}": str(value) for name, value in {"home": home, **settings}.items()}


def codekeeper(home, *arguments):
    return connect([*CODEKEEPER, "stdio", *arguments], environment(home))


def run_codekeeper(home, *arguments):
    done = subprocess.run([*CODEKEEPER, *arguments], env=environment(home), check=True, capture_output=True, text=True)
    return done.stdout


def filesystem(folder):
    return connect(["node", filesystem_modules() / FILESYSTEM / "dist" / "index.js", folder])


def filesystem_modules():
    prefix = CACHE / f"filesystem-{FILESYSTEM_VERSION}"
    if not (prefix / "node_modules" / FILESYSTEM).exists():
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", prefix, f"{FILESYSTEM}@{FILESYSTEM_VERSION}"], check=True
        )
    return prefix / "node_modules"
