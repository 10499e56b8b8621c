"""CodeKeeper and its peers, each as a process of its own."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.wire import Served, connect

CACHE = Path(__file__).parent / ".cache"
FILESYSTEM = "@modelcontextprotocol/server-filesystem"
FILESYSTEM_VERSION = "2026.8.31"
BASIC_MEMORY_VERSION = "0.24.1"
START_SECONDS = 60

CODEKEEPER = [sys.executable, "-m", "codekeeper"]
BARE = [sys.executable, str(Path(__file__).parent / "bare_server.py")]


def environment(home, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CODEKEEPER_")}
    # An installed package has its bytecode, so a checkout may write its own.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    return inherited | {f"CODEKEEPER_{name.upper()}": str(value) for name, value in {"home": home, **settings}.items()}


def codekeeper(home, *arguments, **settings):
    return connect([*CODEKEEPER, "stdio", *arguments], environment(home, **settings))


def run_codekeeper(home, *arguments, **settings):
    env = environment(home, **settings)
    return subprocess.run([*CODEKEEPER, *arguments], env=env, check=True, capture_output=True, text=True).stdout


def filesystem(folder):
    return connect(["node", filesystem_modules() / FILESYSTEM / "dist" / "index.js", folder])


def filesystem_modules():
    prefix = CACHE / f"filesystem-{FILESYSTEM_VERSION}"
    if not (prefix / "node_modules" / FILESYSTEM).exists():
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", prefix, f"{FILESYSTEM}@{FILESYSTEM_VERSION}"], check=True
        )
    return prefix / "node_modules"


def basic_memory(home):
    """With nothing on that would reach the network, so it searches by words alone."""
    home.mkdir()
    off = ("AUTO_UPDATE", "LOGFIRE_ENABLED")
    on = ("NO_PROMOS", "CLOUD_PROMO_OPT_OUT", "FORCE_LOCAL")
    env = {f"BASIC_MEMORY_{name}": str(name in on).lower() for name in (*off, *on)}
    env |= {"BASIC_MEMORY_LOG_LEVEL": "ERROR", "FASTMCP_CHECK_FOR_UPDATES": "off", "HOME": str(home)}
    return connect([basic_memory_program(), "mcp"], env)


def basic_memory_program():
    venv = CACHE / f"basic-memory-{BASIC_MEMORY_VERSION}"
    if not (venv / "bin" / "basic-memory").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--no-python-downloads", "--python", ">=3.12", venv], check=True)
        subprocess.run([*uv, "pip", "install", "--python", venv, f"basic-memory=={BASIC_MEMORY_VERSION}"], check=True)
        # Without this it downloads no model, and embeds nothing after a write.
        subprocess.run([*uv, "pip", "uninstall", "--python", venv, "sqlite-vec"], check=True)
    return venv / "bin" / "basic-memory"


@contextmanager
def served(home, **settings):
    with listening([*CODEKEEPER, "serve", "--port"], environment(home, **settings)) as (port, process):
        yield Served(f"http://127.0.0.1:{port}", process)


@contextmanager
def listening(command, env):
    """Runs a command whose last argument is to be a port, and yields that port and the process."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen(
        [*command, str(port)], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not accepts(port):
                assert time.monotonic() < deadline, "the server did not start"
                time.sleep(0.1)
            yield port, process
        finally:
            process.terminate()


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
