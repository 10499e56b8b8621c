"""Who may read which repository. One that is not shared with the caller looks missing."""

from codekeeper.refusal import Refusal
from codekeeper.repos import Entry, Mirror
from codekeeper.repos.paths import similar
from codekeeper.store import repos
from codekeeper.store.repos import Repo
from codekeeper.tools.runtime import Runtime
from codekeeper.tools.tool import Call


def mirror_of(runtime: Runtime, repo: Repo) -> Mirror:
    return Mirror(runtime.settings.home / "mirrors" / repo.id, repo.secret_patterns)


def readable_repo(call: Call, name: str) -> Repo:
    """Refuses with `missing_repo` or `repo_not_mirrored`."""
    if not name.strip():
        raise Refusal("missing_repo", "Name a repository. codekeeper_list_repos shows them.")
    with call.runtime.store.connect() as connection:
        repo = repos.find_repo(connection, name)
        if repo and repos.may_read(connection, call.caller.user, repo):
            return repo
        known = [each.name for each in repos.readable_repos(connection, call.caller.user)]
    hint = "No repository of this name is mirrored and shared with you. codekeeper_list_repos shows those that are."
    raise Refusal("repo_not_mirrored", hint, suggestions=similar(name[:256], known))


def readable_file(call: Call, name: str, path: str) -> tuple[Repo, Entry]:
    """A file on the default branch. `Entry.path` is the path as the repository spells it.

    Refuses as `readable_repo` does, and with `missing_path`, `path_denied`, `not_found` or the state of the mirror.
    """
    repo = readable_repo(call, name)
    with mirror_of(call.runtime, repo).open() as repository:
        return repo, repository.resolve().entry(path)
