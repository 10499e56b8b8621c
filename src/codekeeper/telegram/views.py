"""This module words what the bot shows of files: lists, search results, texts, versions and differences."""

from collections.abc import Sequence
from dataclasses import replace

from codekeeper.core import choices, files, history, ranking
from codekeeper.core.actors import Actor, byline
from codekeeper.core.records import File
from codekeeper.search.documents import SavedFile
from codekeeper.telegram.replies import Button, ChatReply, Piece, inline, shortened, with_document, with_text
from codekeeper.text.counts import counted

LIST_ROWS = 8
RESULT_ROWS = 5
VERSION_ROWS = 5
MOST_RESULTS = 50
LABEL_CHARS = 48
SNIPPET_CHARS = 240

_HEADINGS = {
    "list": "Files",
    "show": "Choose a file to show",
    "download": "Choose a file to download",
    "versions": "Choose a file to see its versions",
    "diff": "Choose a file to see its last change",
    "delete": "Choose a file to move to the trash",
    "restore": "Choose a file to bring back from the trash",
}


def chooser(actor: Actor, command: str, typed: str, page: int) -> ChatReply:
    """List a page of the files whose names hold what was typed, each with a button that gives it to the command."""
    skip = page * LIST_ROWS
    is_of_trash = command == "restore"
    found, total = choices.matching(actor, typed, skip=skip, limit=LIST_ROWS, trashed=is_of_trash)
    if not found:
        return _no_match(typed, is_of_trash)
    pieces: list[Piece] = [f"{_HEADINGS[command]} ({skip + 1}–{skip + len(found)} of {total:,})"]
    rows = []
    for number, file in enumerate(found, skip + 1):
        pieces += [f"\n{number}. ", inline(file.name)]
        rows.append([_choice(command, number, file)])
    return ChatReply(pieces, [*rows, _paging(page, has_more=skip + len(found) < total)])


def search_results(actor: Actor, query: str, page: int) -> ChatReply:
    """List a page of the files that best answer a question, each with its best passage."""
    ranked = ranking.saved(actor, query, MOST_RESULTS, scope="files")
    skip = page * RESULT_ROWS
    heading = "Results for "
    if len(ranked.results) <= skip:
        heading = "Nothing was found for "
    pieces: list[Piece] = [heading, inline(query)]
    rows = []
    for number, result in enumerate(ranked.results[skip : skip + RESULT_ROWS], skip + 1):
        assert isinstance(result.document, SavedFile)
        file = result.document.file
        pieces += [f"\n\n{number}. ", inline(file.name)]
        if result.snippet.strip():
            pieces += ["\n", inline(result.snippet, SNIPPET_CHARS)]
        rows.append([_choice("show", number, file)])
    if ranked.missing:
        pieces.append(f"\n\nNot indexed yet: {counted(ranked.missing, 'file')}. Ask again shortly.")
    return ChatReply(pieces, [*rows, _paging(page, has_more=len(ranked.results) > skip + RESULT_ROWS)])


def show(actor: Actor, newest: File, number: int | None) -> ChatReply:
    """Show a version of a text, or send an attachment."""
    file = files.at_version(actor, newest, number)
    if file.media_type:
        reply = download(actor, newest, number)
    else:
        reply = with_text(_heading(file), files.text(actor, file).text, file.language, file.name)
    row = [Button("Versions", "versions", (file.key, 0))]
    if not file.media_type:
        row.insert(0, Button("Download", "download", (file.key, file.version)))
    return replace(reply, buttons=[row])


def download(actor: Actor, newest: File, number: int | None) -> ChatReply:
    """Send a version as a file, with the bytes that it came in."""
    file = files.at_version(actor, newest, number)
    return with_document(_heading(file), file.name, files.download(actor, file))


def diff(actor: Actor, newest: File, number: int | None) -> ChatReply:
    """Show what a version changed."""
    compared = history.compare(actor, newest, end=number)
    heading: list[Piece] = [f"What version {compared.file.version} changed in ", inline(newest.name)]
    if not compared.diff:
        return ChatReply([*heading, "\nNothing in its text."])
    return with_text(heading, compared.diff, "diff", "changes.diff")


def versions(actor: Actor, newest: File, first: int | None) -> ChatReply:
    """List a page of a file's versions, from the number `first` down."""
    first = files.at_version(actor, newest, first).version
    listed = history.versions(actor, newest, first=first, limit=VERSION_ROWS + 1)
    pieces: list[Piece] = ["Versions of ", inline(newest.name)]
    rows = []
    for version in listed[:VERSION_ROWS]:
        number = version.number
        when = f"{version.created_at.astimezone():%Y-%m-%d %H:%M %Z}"
        author = inline(byline(actor, version.author, version.via))
        pieces += [f"\n{number}. {when}, {counted(version.size, 'byte')}, by ", author]
        row = [
            Button(f"Show {number}", "show", (newest.key, number)),
            Button(f"Diff {number}", "diff", (newest.key, number)),
        ]
        if number != newest.version or newest.deleted_at:
            row.append(Button(f"Restore {number}", "restore", (newest.key, newest.last_event, number)))
        rows.append(row)

    paging = []
    if first < newest.version:
        paging.append(Button("‹ Newer", "from", (newest.key, min(first + VERSION_ROWS, newest.version))))
    if len(listed) > VERSION_ROWS:
        paging.append(Button("Older ›", "from", (newest.key, listed[-1].number)))
    return ChatReply(pieces, [*rows, paging])


def _no_match(typed: str, is_of_trash: bool) -> ChatReply:
    if typed and is_of_trash:
        return ChatReply(["No file in the trash has this in its name: ", inline(typed)])
    if typed:
        return ChatReply(["No file has this in its name: ", inline(typed)])
    if is_of_trash:
        return ChatReply(["The trash is empty."])
    return ChatReply(["There are no files yet."])


def _heading(file: File) -> Sequence[Piece]:
    if file.deleted_at:
        return [f"Version {file.version}, in the trash: ", inline(file.name)]
    return [f"Version {file.version}: ", inline(file.name)]


def _choice(command: str, number: int, file: File) -> Button:
    """Return the button that gives a file to a command. A version of 0 stands for the newest."""
    label = f"{number}. {shortened(file.name, LABEL_CHARS)}"
    if command == "delete":
        return Button(label, "delete", (file.key, file.last_event))
    if command == "restore":
        return Button(label, "restore", (file.key, file.last_event, 0))
    if command == "list":
        return Button(label, "show", (file.key, 0))
    return Button(label, command, (file.key, 0))


def _paging(page: int, *, has_more: bool) -> list[Button]:
    row = []
    if page:
        row.append(Button("‹ Back", "page", (page - 1,)))
    if has_more:
        row.append(Button("More ›", "page", (page + 1,)))
    return row


# What can be seen of one file, by the name of the command and of the button's verb.
OF_FILE = {"show": show, "download": download, "diff": diff, "versions": versions}
