"""What an agent is told at the start of its work: the user's standing instructions, and their latest files."""

from codekeeper import limits
from codekeeper.store.database import Reader
from codekeeper.store.files import File
from codekeeper.store.instructions import standing_instructions
from codekeeper.store.listing import FileFilter, list_files, start_listing
from codekeeper.text.names import as_label

LATEST_FILES = 20
DESCRIPTION_CHARS = 120


def primer_for(reader: Reader) -> str:
    """The instructions always fit whole; files follow for as long as they do."""
    instructions = standing_instructions(reader)
    as_of, total = start_listing(reader, FileFilter())
    text = "# CodeKeeper\n\n"
    if instructions:
        text += f"## Standing instructions\n\n{instructions}\n\n"
    if not total:
        return text + "No files are saved yet. codekeeper_save_file saves one.\n"
    text += f"## Latest files\n\nOf {total} in all. Read one with codekeeper_get_file.\n\n"
    for listed in list_files(reader, FileFilter(), as_of=as_of, start=as_of, limit=LATEST_FILES):
        longer = text + _line(listed.file)
        if len(longer.encode()) > limits.PRIMER_BYTES:
            break
        text = longer
    return text


def _line(file: File) -> str:
    line = f"- {file.name} (version {file.version}, {file.size} bytes, {file.updated_at:%Y-%m-%d %H:%M} UTC)"
    description = as_label(" ".join(file.description[:DESCRIPTION_CHARS].split()), DESCRIPTION_CHARS)
    return f"{line}: {description}\n" if description else f"{line}\n"
