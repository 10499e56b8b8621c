"""A linked folder of 20,000 files (100 MB), and the start-up of the commands that are run most often."""

import json
import shutil
import subprocess
import sys
import sysconfig
import time
from itertools import count
from pathlib import Path

from benchmarks import servers
from benchmarks.results import Result, medians, milliseconds
from benchmarks.search import plant_pieces
from benchmarks.workspace import bash

CALLS = 300
CHANGES = 21
STARTS = 7
NAME = "0/0.txt"
IMPORT = '`python -c "import sqlalchemy"`'


def run(scratch):
    folder = scratch / "folder"
    home = scratch / "home"
    plant_pieces(folder)
    # Outside the folder, so that sync does not take it for a checkout.
    git = f"git --git-dir {scratch}/git --work-tree {folder}"
    bash(scratch, "git init -q --bare git")
    servers.run_codekeeper(home, "ls")
    added = milliseconds(lambda: bash(scratch, f"{git} add ."))
    bash(scratch, f"{git} -c gc.auto=0 commit -qm All")
    synced = milliseconds(lambda: servers.run_codekeeper(home, "sync", folder))
    yield Result("First sync", synced, "`git add`", added, at_most=2)

    unlinked_home = shutil.copytree(home, scratch / "unlinked", ignore=shutil.ignore_patterns("linked"))
    with servers.codekeeper(home) as linked, servers.codekeeper(unlinked_home) as unlinked:
        yield from unchanged(linked, unlinked)
        yield changed(linked, folder, [*git.split(), "status", "--porcelain"])
        while not any(home.glob("linked/*/watched")):
            time.sleep(0.1)
        yield from start_up(home, unlinked_home, folder)


def unchanged(linked, unlinked):
    calls = {"A read": ("get_file", {"file_name": NAME}), "A grep": ("grep_files", {"query": "zebra"})}
    for work, (tool, arguments) in calls.items():
        ours, theirs = medians(
            lambda tool=tool, arguments=arguments: linked.answer(tool, **arguments),
            lambda tool=tool, arguments=arguments: unlinked.answer(tool, **arguments),
            rounds=CALLS,
            warm_up=20,
            burst=10,
        )
        yield Result(f"{work}, with the folder unchanged", ours, "the same with no folder", theirs, at_most=1.5)


def changed(linked, folder, git_status):
    numbers = count()

    def change_and_read():
        line = f"change {next(numbers)}\n"
        with (folder / NAME).open("a") as file:
            file.write(line)
        assert linked.answer("get_file", file_name=NAME)["file"]["code"].endswith(line)

    ours, theirs = medians(
        change_and_read, lambda: subprocess.run(git_status, check=True, capture_output=True), rounds=CHANGES, warm_up=2
    )
    return Result("One file changes on disk, until a read has it", ours, "`git status`", theirs, at_most=1)


def start_up(home, unlinked_home, folder):
    program = Path(sysconfig.get_path("scripts"), "codekeeper")

    def started(*command, home=home, sent=b""):
        return lambda: subprocess.run(
            command, env=servers.environment(home), input=sent, check=True, capture_output=True
        )

    def hook(event):
        sent = {"hook_event_name": event, "cwd": str(folder), "tool_name": "Bash", "tool_input": {"command": "ls"}}
        return started(program, "hook", "claude-code", "0", home, sent=json.dumps(sent).encode())

    commands = {
        "`codekeeper cat`": (started(program, "cat", NAME, home=unlinked_home), 1.6),
        "`codekeeper cat` of a linked file": (started(program, "cat", NAME), None),
        "`codekeeper --version`": (started(program, "--version"), 0.4),
        "A hook before a shell command in the folder": (hook("PreToolUse"), 0.4),
        "The hook after it": (hook("PostToolUse"), 0.4),
    }
    actions = [action for action, _ in commands.values()]
    theirs, *times = medians(started(sys.executable, "-c", "import sqlalchemy"), *actions, rounds=STARTS, warm_up=1)
    for (work, (_, target)), ours in zip(commands.items(), times, strict=True):
        yield Result(work, ours, IMPORT, theirs, at_most=target)
