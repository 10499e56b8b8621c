"""This module brings a bare repository up to date with its origin. The caller holds the mirror's lock."""

import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

from codekeeper.git.command import Git, GitFailure
from codekeeper.git.paths import shown
from codekeeper.git.urls import credentials, without_credentials

Progress = Callable[[str], object]

_REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_LEFTOVERS = ("**/*.lock", "gc.pid", "packed-refs.new", "objects/pack/tmp_*", "objects/pack/*.keep")
_CONFIG = (
    "maintenance.auto=false",  # a collection that detached itself would outlive the lock
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=120",
)
_OLDEST_GIT = (2, 33)
_SHA256 = "The origin names its objects by SHA-256, and only SHA-1 repositories can be mirrored."
_PARTIAL = "The origin is a partial clone, and lacks some of its files. Mirror its own origin, or a full clone."
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$CODEKEEPER_GIT_USER" "$CODEKEEPER_GIT_PASSWORD"; }; f'


def git_version() -> str:
    """Return the version of the git program, or raise `GitFailure` if it is too old to make a mirror."""
    output = Git(Path()).run("version").decode(errors="replace")
    version = re.search(r"(\d+)\.(\d+)[.\d]*\b", output)
    if version is None:
        return "unknown"
    if (int(version[1]), int(version[2])) < _OLDEST_GIT:
        raise GitFailure("Mirrors need git {}.{} or later, and this is {}.{}.".format(*_OLDEST_GIT, *version.groups()))
    return version[0]


def prepare(folder: Path) -> None:
    """Create the repository, or clear what a killed git left in it."""
    git_version()
    for pattern in _LEFTOVERS:
        for leftover in list(folder.glob(pattern)):
            leftover.unlink(missing_ok=True)
    # libgit2 reads neither of the newer formats that a user's own settings may ask for.
    formats = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}
    Git(folder, environment=formats).run("init", "--bare", "--quiet", "--template=")


def collect_garbage(folder: Path, timeout: float) -> None:
    """Repack the repository and drop unreachable objects, if git thinks it due. This waits until it is done."""
    Git(folder, timeout, ("gc.autoDetach=false", "gc.writeCommitGraph=false")).run("gc", "--auto", "--quiet")


def write_commit_graph(folder: Path, timeout: float) -> None:
    """Record the paths that each new commit changed, so that a file's log and blame skip the other commits."""
    Git(folder, timeout).run("commit-graph", "write", "--reachable", "--changed-paths", "--split", "--no-progress")


def fetch(folder: Path, url: str, timeout: float, progress: Progress | None) -> str | None:
    """Fetch every branch and tag, and return the origin's default branch, if it names one."""
    git = _client(folder, url, timeout)
    origin = without_credentials(url)
    default_branch = _default_branch(git, origin)
    options = ["--progress", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
    options.append("--update-shallow")
    # --unshallow takes as much history as the origin has by now, and is an error once there is no more to want.
    if (folder / "shallow").exists():
        options.append("--unshallow")

    complaints: deque[str] = deque(maxlen=3)
    reason = None
    try:
        for message in git.messages("fetch", *options, "--end-of-options", origin, *_REFSPECS):
            if message.startswith(("fatal:", "error:")):
                complaints.append(message)
            if "promisor" in message or "lazy fetching" in message:
                reason = _PARTIAL
            elif "mismatched algorithms" in message:
                reason = _SHA256
            if progress:
                progress(message)
    except GitFailure as failure:
        raise GitFailure(reason or " ".join(complaints) or str(failure)) from None
    return default_branch


def _default_branch(git: Git, origin: str) -> str | None:
    for line in git.records("ls-remote", "--symref", "--end-of-options", origin, "HEAD", end=b"\n"):
        target, _, name = line.partition(b"\t")
        if name == b"HEAD" and target.startswith(b"ref: refs/heads/"):
            return shown(target.removeprefix(b"ref: refs/heads/"))
    return None


def _client(folder: Path, url: str, timeout: float) -> Git:
    """Return git for talking to an origin.

    Credentials go to it through a helper, so that they are in no argument, message or file.
    """
    login = credentials(url)
    if not login:
        return Git(folder, timeout, _CONFIG)
    site = "/".join(without_credentials(url).split("/")[:3])
    # The empty value drops the user's own helpers, which would store the password. Ours answers for this site alone.
    helpers = ("credential.helper=", f"credential.{site}.helper={_HELPER}")
    user, password = login
    environment = {"CODEKEEPER_GIT_USER": user, "CODEKEEPER_GIT_PASSWORD": password}
    return Git(folder, timeout, _CONFIG + helpers, environment)
