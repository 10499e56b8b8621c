"""A repository at the ref that a page asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from starlette.responses import Response

from codekeeper.git import Repository, Snapshot
from codekeeper.refusal import Refusal
from codekeeper.services.mirrors import mirror_of
from codekeeper.store.repos import Repo
from codekeeper.web.addresses import repo_url
from codekeeper.web.errors import status_of
from codekeeper.web.rights import visited_repo
from codekeeper.web.visit import Visit

PICKED_REFS = 200

# The status, title and words for each way in which a repository cannot be shown. The tools' hints speak of tools.
_PROBLEMS = {
    "not_found": (404, "Nothing has this path here", "It may be on another branch."),
    "path_denied": (403, "This path is secret", "It matches one of the repository's secret patterns."),
    "ref_not_mirrored": (
        404,
        "No such branch, tag or commit",
        "The repository is empty, or no sync has brought it yet.",
    ),
    "repo_not_mirrored": (404, "The first sync failed", "The list of repositories says why."),
    "sync_in_progress": (503, "The first sync is running", "Reload this page in a moment."),
}


@dataclass(frozen=True)
class Browsing:
    visit: Visit
    repo: Repo
    repository: Repository
    snapshot: Snapshot

    @property
    def ref_name(self) -> str:
        snapshot = self.snapshot
        return snapshot.commit[:7] if snapshot.ref == snapshot.commit else snapshot.ref.removeprefix("refs/tags/")

    def url(self, page: str = "", /, **query: object) -> str:
        """Another page at the same ref."""
        return repo_url(self.repo.name, page, **{"ref": self.visit.query["ref"]} | query)

    def refs(self, kind: str) -> list[tuple[str, str]]:
        """The newest ones, and the default branch: each by name, and spelt so that no namesake stands in for it."""
        names = [ref.name for ref in self.repository.refs if ref.kind == kind][:PICKED_REFS]
        default = self.repository.default_branch
        if kind == "branch":
            return [(name, name) for name in dict.fromkeys([default, *names]) if name]
        return [(name, f"refs/tags/{name}") for name in names]

    def crumbs(self, path: str) -> list[tuple[str, str]]:
        parts = path.split("/") if path else []
        return list(zip(parts, accumulate(parts, "{}/{}".format), strict=True))

    def render(self, template: str, /, *, status: int = 200, **context: object) -> Response:
        return self.visit.render(template, status=status, at=self, repo=self.repo, **context)


def browse(visit: Visit, view: Callable[[Browsing], Response], ref: str | None = None) -> Response:
    repo = visited_repo(visit)
    try:
        with mirror_of(visit.runtime, repo).open() as repository:
            return view(Browsing(visit, repo, repository, repository.resolve(ref or visit.query["ref"])))
    except Refusal as refusal:
        status, title, words = _PROBLEMS.get(refusal.code, (status_of(refusal), "That did not work", refusal.hint))
        paths = refusal.details.get("suggestions", []) if refusal.code == "not_found" else []
        return visit.render("repo_problem.html", status=status, repo=repo, title=title, words=words, paths=paths)
