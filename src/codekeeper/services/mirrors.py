"""Where this host keeps its mirror of each repository."""

from codekeeper.git import Mirror
from codekeeper.services.runtime import Runtime
from codekeeper.store.repos import Repo

MIRRORS = "mirrors"


def mirror_of(runtime: Runtime, repo: Repo) -> Mirror:
    return Mirror(runtime.settings.home / MIRRORS / repo.id, repo.secret_patterns)
