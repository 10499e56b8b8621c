"""The commits that led to a commit."""

from dataclasses import dataclass
from datetime import datetime

from codekeeper import limits
from codekeeper.git.command import Git
from codekeeper.git.paths import spellings
from codekeeper.git.refs import git_time
from codekeeper.text.secrets import SecretPaths

_FIELDS = ("%H", "%P", "%an", "%ae", "%at", "%B")
_FORMAT = "--format=" + "".join(f"{field}%x00" for field in _FIELDS)
_MAX_COUNT = 2**30  # git counts in 32 bits


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    author: str
    email: str
    time: datetime
    message: str
    truncated: bool
    """The message, author or email was longer than `limits.COMMIT_FIELD_BYTES`."""


def read_log(git: Git, commit: str, path: str, secrets: SecretPaths, skip: int, limit: int) -> list[Commit]:
    window = (f"--skip={min(skip, _MAX_COUNT)}", f"--max-count={min(limit, _MAX_COUNT)}")
    options = ("--no-commit-header", "--encoding=UTF-8", _FORMAT, *window)
    fields = git.records("rev-list", *options, commit, "--", *_pathspecs(path, secrets), end=b"\0")
    return [_commit(*row) for row in zip(*[fields] * len(_FIELDS), strict=True)]


def _pathspecs(path: str, secrets: SecretPaths) -> list[bytes]:
    """A folder's log leaves out the commits that changed nothing in it but secrets."""
    if not path:
        return []
    hidden = [f":(exclude,glob,icase)**/{pattern}{below}" for pattern in secrets.patterns for below in ("", "/**")]
    return [b":(literal)" + name for name in spellings(path)] + [pathspec.encode() for pathspec in hidden]


def _commit(commit: bytes, parents: bytes, author: bytes, email: bytes, time: bytes, message: bytes) -> Commit:
    return Commit(
        id=commit.strip().decode(),
        parents=tuple(_text(parents).split()),
        author=_text(author),
        email=_text(email),
        time=git_time(_text(time)),
        message=_text(message).strip(),
        truncated=max(len(author), len(email), len(message)) > limits.COMMIT_FIELD_BYTES,
    )


def _text(field: bytes) -> str:
    text = field[: limits.COMMIT_FIELD_BYTES].decode(errors="replace")
    # The cut may have split a character.
    return text.removesuffix("\ufffd") if len(field) > limits.COMMIT_FIELD_BYTES else text
