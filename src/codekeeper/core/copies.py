"""This module copies saved files, or a part of one, so that nobody has to send a text that the store has."""

from dataclasses import dataclass, replace

from codekeeper import limits
from codekeeper.core import edits, links
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.file_steps import Saved
from codekeeper.core.changes.plan import Plan
from codekeeper.core.edits import Locate
from codekeeper.core.files import Labels, missing_file, require_version
from codekeeper.core.guards import UNGUARDED
from codekeeper.core.link_mending import LinkReport, follow_moved_text
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import LABELS, File, FileFilter, files_by_name, find_trashed
from codekeeper.text.content import Content, file_content
from codekeeper.text.ingest import Body
from codekeeper.text.languages import language_of
from codekeeper.text.names import clean_folder, clean_name, is_folder


@dataclass(frozen=True)
class CopySource:
    """A source is a version of a saved file, and what is taken from it: all its bytes, or the text of a part."""

    file: File
    taken: Body | str


def source(plan: Plan, name: str, version: int | None = None, part: Locate | None = None) -> CopySource:
    """Read what is to be copied. A version may also be that of a file in the trash."""
    file = plan.find(name)
    if file is None and version:
        file = find_trashed(plan.reader(name), name)
    if file is None:
        raise missing_file(plan.reader(name), name)
    if version:
        file = require_version(plan.reader(name), file, version)
    if part is None:
        return CopySource(file, file_steps.body_of(plan, file))
    content = plan.text(file)
    start, end = part(file, content)
    return CopySource(file, content.text[start:end])


def move(plan: Plan, name: str, destination: str, part: Locate | None = None) -> tuple[Body | str, LinkReport]:
    """Take a part out of a file, or else trash the file. Return that, with its links mended for the destination."""
    moving = source(plan, name, part=part)
    if part:
        edits.replace_part(plan, name, part, "", UNGUARDED)
    else:
        file_steps.trash(plan, file_steps.to_change(plan, name))

    taken = moving.taken
    destination = clean_name(destination)
    if isinstance(taken, str):
        return follow_moved_text(plan, moving.file, destination, taken, is_whole=False)
    if not isinstance(taken.content, Content):
        return taken, LinkReport(update=True)
    text, links = follow_moved_text(plan, moving.file, destination, taken.content.text, is_whole=True)
    return replace(taken, content=file_content(text)), links


def merged_links_warning(plan: Plan, name: str) -> str | None:
    """Return a warning if links lead to a page that is being merged into another."""
    try:
        listing = links.listed(plan.actor, name, seconds=limits.SIDE_SEARCH_SECONDS)
    except Refusal:
        return "The links to that page were not checked, since pages are still being indexed."
    pages = sorted({edge.page for edge in listing.edges})
    return links.warning_about("This breaks the links to the page that is gone", pages)


@operation
def copy(plan: Plan, name: str, new_name: str, version: int | None = None) -> list[Saved]:
    """Copy a file or a folder, with its labels, to names that are free. The copies start a history of their own."""
    if is_folder(name):
        return _copy_folder(plan, clean_folder(name), clean_folder(new_name), version)
    if is_folder(new_name):
        new_name = clean_folder(new_name) + name.rpartition("/")[2]
    plan.open(new_name)
    return [_copy_file(plan, source(plan, name, version).file, new_name)]


def _copy_folder(plan: Plan, old: str, new: str, version: int | None) -> list[Saved]:
    if version:
        raise Refusal("version_of_folder", "A folder has no versions. Leave the version out, or name a file.")
    files = files_by_name(plan.reader(old), FileFilter(old))
    if not files:
        raise Refusal("not_found", "No saved file is in that folder.", "list_files")
    if len(files) > limits.BULK_FILES or sum(file.size for file in files) > limits.BULK_BYTES:
        hint = f"One copy takes at most `max` files and {limits.BULK_BYTES // limits.MIB} MiB. Copy it in parts."
        raise Refusal("too_many_files", hint, max=limits.BULK_FILES)
    return [_copy_file(plan, file, new + file.name.removeprefix(old)) for file in files]


def _copy_file(plan: Plan, file: File, name: str) -> Saved:
    labels = {label: getattr(file, label) for label in LABELS}
    if file.language == language_of(file.name):
        # Nobody chose it, so it follows the new name.
        labels["language"] = None
    return file_steps.create(plan, name, file_steps.body_of(plan, file), Labels(**labels))
