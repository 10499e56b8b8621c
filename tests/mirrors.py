"""Repositories that a test's store mirrors."""

from codekeeper.core.actors import local_actor
from codekeeper.core.repo_admin import RepoAdmin
from codekeeper.store.identity.users import OWNER
from tests import worst
from tests.origins import Origin

NAME = "𠀀" * 64
REF = "/".join([worst.QUOTES] * 3)
FOLDER = "/".join(["\x01" * 250] * 8)
PATH = f"{FOLDER}/{worst.QUOTES}.md"


class Mirrors:
    def __init__(self, runtime, folder):
        self.admin = RepoAdmin(local_actor(runtime, OWNER, via="test"))
        self._folder = folder
        self._origins = {}

    def origin(self, name="r", **options):
        if name not in self._origins:
            self._origins[name] = Origin(self._folder / f"origin-{len(self._origins)}", **options)
        return self._origins[name]

    def add(self, files, name="r", **options):
        """Commit and mirror, and return the commit."""
        commit = self.origin(name).commit(files)
        self.admin.add(name, self.origin(name).url, **options)
        return commit

    def push(self, files, *arguments, name="r", **options):
        commit = self.origin(name).commit(files, *arguments, **options)
        assert self.admin.sync(name).state == "ok"
        return commit

    def add_the_worst(self, files, **options):
        """With the longest name and default branch."""
        self.origin(NAME, default_branch=REF)
        return self.add(files, NAME, **options)
