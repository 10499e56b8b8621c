"""Notes on repository files. They stay when the file leaves the default branch."""

from typing import Any

from codekeeper.answers.budget import Json
from codekeeper.answers.paging import Item, fill
from codekeeper.git.paths import checked_path
from codekeeper.refusal import Refusal
from codekeeper.services.mirrors import mirror_of
from codekeeper.store import notes
from codekeeper.store.database import Writer
from codekeeper.store.notes import Target
from codekeeper.store.repos import Repo
from codekeeper.text.secrets import SecretPaths
from codekeeper.tools import tool
from codekeeper.tools.arguments import ReadArguments
from codekeeper.tools.note_access import open_repo
from codekeeper.tools.note_targets import Listing, NewTitledNote
from codekeeper.tools.tool import Call


class ListRepoNotePaths(ReadArguments):
    repo_name: str


@tool.reads("notes")
def list_repo_note_paths(call: Call, args: ListRepoNotePaths) -> Json:
    """List the files of a repository that have your notes."""
    (start,) = call.request.place(int) or (0,)
    with call.reading() as reader:
        repo = open_repo(call, reader, args.repo_name)
        noted = notes.noted_paths(reader, repo.name)

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "repo_name": repo.name, "count": len(rows), "paths": rows}

    secrets = SecretPaths(repo.secret_patterns)
    shown = (entry for entry in noted if entry.number >= start and not secrets.hides(entry.path))
    items = (Item({"repo_path": entry.path, "note_count": entry.note_count}, (entry.number,)) for entry in shown)
    return fill(call.request, items, shape)


class ListRepoNotes(Listing):
    repo_name: str
    repo_path: str


@tool.reads("notes")
def list_repo_notes(call: Call, args: ListRepoNotes) -> Json:
    """List your notes on a repository file, oldest first."""
    with call.reading() as reader:
        repo = open_repo(call, reader, args.repo_name)
        target = Target.of_repo_file(repo.name, _path(call, repo, args.repo_path, in_mirror=False))
        if not notes.count_notes(reader, target):
            target = Target.of_repo_file(repo.name, _path(call, repo, args.repo_path, in_mirror=True))
        call.request = call.request.changed(repo_path=target.repo_path)
        about = {"target": "repo", "repo_name": repo.name, "repo_path": target.repo_path}
        return args.answer(call, reader, target, about)


class CreateRepoNote(NewTitledNote):
    repo_name: str
    repo_path: str


@tool.writes("notes")
def create_repo_note(call: Call, args: CreateRepoNote, writer: Writer) -> Json:
    """Put a private note of up to 20,000 characters on a repository file. A title is unique there."""
    repo = open_repo(call, writer, args.repo_name)
    return args.create(writer, Target.of_repo_file(repo.name, _path(call, repo, args.repo_path, in_mirror=True)))


def _path(call: Call, repo: Repo, path: str, *, in_mirror: bool) -> str:
    """In its one spelling, unless it is secret. With `in_mirror`, the default branch must have that file."""
    try:
        if not in_mirror:
            return checked_path(path, SecretPaths(repo.secret_patterns))
        with mirror_of(call.runtime, repo).open() as repository:
            return repository.resolve().entry(path).path
    except Refusal as refusal:
        if refusal.code in ("not_found", "missing_path"):
            raise Refusal("repo_file_not_found", refusal.hint, **refusal.details) from None
        raise
