"""The same files and history for an agent with CodeKeeper and one with a shell, and what their calls cost."""

import json
import os
import subprocess
from pathlib import Path

from benchmarks import corpus, servers, texts
from codekeeper.text.secrets import SecretPaths

PROJECT = Path(__file__).parents[1]
COMMIT = "3d81fcb"
RELEASE_COMMITS = 40
# The history is linear, so these are replayed on an older commit to make a branch that main has left behind.
BRANCH_START, BRANCH_COMMITS = "9dd9a72", ("515f2fe", "ae26339", "f33fb38")
TODO = """\
# To do

## Today
- Answer the review of the backup fix
- Tag the new release

## This week
- Rotate the staging token
- Move the docs to the new domain

## Later
- Try PostgreSQL 17
- Write the upgrade guide

## Done
- Published the benchmarks
- Ran the mutants of the write path
"""
VAULT = {"vault/Guide.md": "# Guide\n\n## Setup\n\nRun it.\n## Later\n\n" + "Something to try.\n" * 20} | {
    f"vault/{number}.md": f"---\ntags: [page, draft]\n---\nSee [[Guide#Setup]], step {number}.\n"
    for number in range(30)
}
# No user's configuration changes what a command prints, and commits get the same ids on every run.
ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{who}_{field}": value
    for who in ("AUTHOR", "COMMITTER")
    for field, value in {"NAME": "benchmark", "EMAIL": "benchmark@example.com", "DATE": "2027-01-01T00:00Z"}.items()
}


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def bash(folder, command):
    """What a terminal would show."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-c", command], cwd=folder, env=ENVIRONMENT, check=False, **pipes)
    assert done.returncode == 0, (command, done.stdout)
    return done.stdout.decode()


def prepare(scratch):
    """Makes the repository and the folder of files, gives both to CodeKeeper, and returns the files by name."""
    repo, folder, home = scratch / "repo", scratch / "files", scratch / "home"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", "--no-tags", PROJECT, repo], check=True)
    bash(
        repo,
        f"git checkout -q --detach {BRANCH_START} && git remote remove origin && git config core.abbrev 7"
        " && git for-each-ref --format='delete %(refname)' | git update-ref --stdin"
        f" && git checkout -qb fixes && git cherry-pick {' '.join(BRANCH_COMMITS)}"
        f" && git checkout -qb main {COMMIT} && git tag v1 main~{RELEASE_COMMITS} && git tag v2",
    )
    paths = {name: repo / name for name in bash(repo, "git ls-files").splitlines()}
    library = [texts.STANDARD_LIBRARY / "argparse.py", *texts.STANDARD_LIBRARY.glob("asyncio/[a-z]*.py")]
    paths |= {f"lib/{path.relative_to(texts.STANDARD_LIBRARY)}": path for path in library}
    files = {"todo.md": TODO, **VAULT} | {
        name: data.decode()
        for name, path in paths.items()
        if b"\0" not in (data := path.read_bytes()) and "/." not in f"/{name}" and not SecretPaths().hides(name)
    }
    corpus.plant(folder, ((name, text.encode()) for name, text in files.items()))
    servers.run_codekeeper(home, "import", folder)
    servers.run_codekeeper(home, "repo", "add", "project", repo)
    # So that the shell too can undo, and see what changed.
    bash(folder, "git init -q && git add . && git commit -qm Start")
    return files


class Meter:
    """Counts a call as the tool's name, its arguments as JSON, and the text that comes back."""

    def __init__(self):
        self.calls = self.bytes = 0
        # All the text that came back.
        self.seen = ""

    def count(self, tool, arguments, answer):
        self.calls += 1
        self.bytes += len(f"{tool}{compact(arguments)}{answer}".encode())


class Shell(Meter):
    """It starts in the right folder, at no cost."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def __call__(self, command):
        output = bash(self.folder, command)
        self.count("bash", {"command": command}, output)
        self.seen += output
        return output

    def files(self):
        names = bash(self.folder, "find . -name .git -prune -o -type f -printf '%P\\n'").splitlines()
        return {name: (self.folder / name).read_bytes().decode() for name in names}


class Keeper(Meter):
    def __init__(self, connection):
        super().__init__()
        self.connection = connection

    def __call__(self, tool, /, **arguments):
        text = self.connection.text(f"codekeeper_{tool}", **arguments)
        self.count(f"codekeeper_{tool}", arguments, text)
        answer = json.loads(text)
        assert "error" not in answer and "next" not in answer, answer
        self.seen += "".join(f"{leaf}\n" for leaf in leaves(answer))
        return answer

    def files(self):
        names = self.connection.answer("list_files", names_only=True)["names"]
        return {name: self.connection.answer("get_file", file_name=name)["file"].get("code", "") for name in names}


def leaves(value):
    """The keys and plain values of an answer."""
    if isinstance(value, dict):
        value = [*map(list, value.items())]
    return [leaf for part in value for leaf in leaves(part)] if isinstance(value, list) else [value]
