"""Finding the lines that match a query, in a repository at one commit or in a user's saved files."""

from collections.abc import Sequence
from dataclasses import dataclass

from codekeeper.git import FilePattern, Snapshot
from codekeeper.search import Loader, Scan, Selection
from codekeeper.services.file_index import Shelf
from codekeeper.services.repo_index import loader
from codekeeper.services.runtime import Runtime
from codekeeper.store.database import Reader
from codekeeper.store.repos import Repo
from codekeeper.text.match.query import Matcher


@dataclass(frozen=True)
class LineSearch:
    """`scan` has the total and the hits, which name a file by its index in `paths`. Those are sorted."""

    paths: Sequence[str]
    scan: Scan
    _selection: Selection
    _load: Loader

    def text(self, index: int) -> bytes:
        return self._selection.text(index, self._load)


def search_snapshot(
    runtime: Runtime,
    repo: Repo,
    snapshot: Snapshot,
    matcher: Matcher,
    deadline: float,
    *,
    file_pattern: str | None = None,
    include_vendored: bool = False,
) -> LineSearch:
    scope, load = runtime.indexes.of_repo(repo.id).scope(snapshot, file_pattern, include_vendored), loader(snapshot)
    return LineSearch(scope.paths, scope.selection.scan(matcher, load, deadline), scope.selection, load)


def search_saved(
    runtime: Runtime, reader: Reader, matcher: Matcher, deadline: float, *, file_pattern: str | None = None
) -> LineSearch:
    pattern = FilePattern(file_pattern) if file_pattern else None
    _, every = runtime.indexes.of_user(reader.user_id).current(reader)
    chosen = (entry for entry in every.entries if pattern is None or pattern.matches(entry.file.name))
    shelf = Shelf(every.corpus, sorted(chosen, key=lambda entry: entry.file.name))
    names, load = [entry.file.name for entry in shelf.entries], shelf.loader(reader)
    return LineSearch(names, shelf.selection.scan(matcher, load, deadline), shelf.selection, load)
