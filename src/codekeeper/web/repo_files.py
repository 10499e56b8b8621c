"""Repositories, their folders and files, and the user's notes on those."""

import posixpath
from collections import Counter
from functools import partial

from starlette.responses import Response

from codekeeper import limits
from codekeeper.answers.repo_files import BlobText, text_of
from codekeeper.git import Entry, without_credentials
from codekeeper.refusal import Refusal
from codekeeper.services.mirrors import mirror_of
from codekeeper.store import notes
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.note_writes import create_note
from codekeeper.store.notes import Target
from codekeeper.store.repos import readable_repos
from codekeeper.text.languages import language_of
from codekeeper.tools.note_access import open_repo
from codekeeper.tools.repo_access import readable_file
from codekeeper.web.addresses import linked_path
from codekeeper.web.browsing import Browsing, browse
from codekeeper.web.code import code_page
from codekeeper.web.errors import status_of, wording
from codekeeper.web.forms import Form
from codekeeper.web.markdown import Rendered, render_markdown
from codekeeper.web.notes import place_url, shown_notes
from codekeeper.web.pages import Pages
from codekeeper.web.rights import call_of, visited_repo
from codekeeper.web.visit import Visit

ROWS_OF_A_FOLDER = 500

pages = Pages()


@pages.get("/repos")
def overview(visit: Visit) -> Response:
    with visit.runtime.store.connect() as connection:
        readable = readable_repos(connection, visit.caller.user)
    repos = [(repo, without_credentials(repo.url), mirror_of(visit.runtime, repo).status()) for repo in readable]
    return visit.render("repos.html", repos=repos)


@pages.get("/repos/{repo}")
def view(visit: Visit) -> Response:
    def folder_or_file(at: Browsing) -> Response:
        folder = at.snapshot.folder(visit.query["path"])
        return _file_page(at, Form([])) if folder is None else _folder_page(at, folder)

    return browse(visit, folder_or_file)


@pages.post("/repos/{repo}")
def add_note(visit: Visit, form: Form) -> Response:
    call, name = call_of(visit), visited_repo(visit).name
    try:
        repo, entry = readable_file(call, name, visit.query["path"])
        with visit.writing() as writer:
            target = Target.of_repo_file(open_repo(call, writer, repo.name).name, entry.path)
            note = create_note(writer, target, form.text("text"), NoteFields(title=form["title"], color=form["color"]))
    except Refusal as refusal:
        is_elsewhere = refusal.code == "not_found"
        problem = "A note needs a file that is on the default branch." if is_elsewhere else wording(refusal)
        return browse(visit, partial(_file_page, form=form, status=status_of(refusal), problem=problem))
    return visit.redirect(place_url(note))


def _folder_page(at: Browsing, folder: str) -> Response:
    start = len(folder) + bool(folder)
    inside = [(entry, *entry.path[start:].partition("/")[:2]) for entry in at.snapshot.files(folder)]
    folders = Counter(name for _, name, slash in inside if slash)
    files = {name: entry for entry, name, slash in inside if not slash}
    page, last_page, skip = at.visit.query.page(len(folders) + len(files), ROWS_OF_A_FOLDER)
    names = [*sorted(folders), *files][skip : skip + ROWS_OF_A_FOLDER]
    readme = next((entry for name, entry in files.items() if name.lower() == "readme.md"), None)
    text = _text(at, readme) if readme and page == 1 else None
    with at.visit.reading() as reader:
        noted = {each.path: each.note_count for each in notes.noted_paths(reader, at.repo.name)}
    return at.render(
        "repo_folder.html",
        path=folder,
        rows=[(name, posixpath.join(folder, name), files.get(name), folders[name]) for name in names],
        noted=noted,
        readme=readme,
        rendered=_rendered(at, readme, text) if readme and text else None,
        page=page,
        pages=last_page,
    )


def _file_page(at: Browsing, form: Form, status: int = 200, problem: str = "") -> Response:
    query = at.visit.query
    entry = at.snapshot.entry(query["path"])
    text, language = _text(at, entry), language_of(entry.path)
    is_markdown = language == "markdown" and entry.kind == "file"
    wants_source = query["source"] or query["line"] or query["page"]
    rendered = _rendered(at, entry, text) if text and is_markdown and not wants_source else None
    code = None
    if text and text.text and not rendered:
        code = code_page(text, language, page=query.number("page", 1), line=query.number("line"))
    with at.visit.reading() as reader:
        noted = any(each.path == entry.path for each in notes.noted_paths(reader, at.repo.name))
        stickies = shown_notes(reader, Target.of_repo_file(at.repo.name, entry.path)) if noted else []
    shown = {"entry": entry, "text": text, "is_markdown": is_markdown, "rendered": rendered, "code": code}
    return at.render(
        "repo_file.html", status=status, problem=problem, path=entry.path, stickies=stickies, form=form, **shown
    )


def _text(at: Browsing, entry: Entry) -> BlobText | None:
    """None for a file that is binary or too large."""
    is_served = at.snapshot.size(entry) <= limits.REPO_FILE_BYTES
    return text_of(at.visit.runtime.store.contents, at.snapshot, entry) if is_served else None


def _rendered(at: Browsing, entry: Entry, text: BlobText) -> Rendered | None:
    return render_markdown(text.text, lambda link: at.url(path=linked_path(entry.path, link)))
