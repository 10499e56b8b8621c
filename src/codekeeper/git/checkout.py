"""What a user's own checkout says of its files. Read through libgit2, so that none of its hooks or helpers runs."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Checkout:
    tracked: list[str]
    # Those that hold ignore rules beside .gitignore, the strongest first.
    exclude_files: list[Path]


def read_checkout(folder: Path) -> Checkout | None:
    """None if it cannot be opened, as when it is damaged or another user's."""
    import pygit2

    try:
        repository = pygit2.Repository(str(folder), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
        tracked = [entry.path for entry in repository.index]
    except (pygit2.GitError, OSError, ValueError):
        return None
    own, config = Path(repository.path), repository.config
    # A linked worktree shares the main one's.
    common = own / (own / "commondir").read_text().strip() if (own / "commondir").exists() else own
    users = config["core.excludesFile"] if "core.excludesFile" in config else "~/.config/git/ignore"  # noqa: SIM401
    return Checkout(tracked, [common / "info" / "exclude", Path(users or "").expanduser()])
