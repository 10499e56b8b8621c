"""Listing, reading and writing saved files."""

from pathlib import Path
from typing import Annotated

import typer

from codekeeper.answers.files import file_meta
from codekeeper.cli.context import UserOption, acting_as, standard_input
from codekeeper.cli.output import JsonOption, print_json, print_table, say, write
from codekeeper.folders.reading import read_bounded
from codekeeper.store import files, writes
from codekeeper.store.accounts import OWNER
from codekeeper.store.database import Reader
from codekeeper.store.files import File
from codekeeper.store.guard import Guard
from codekeeper.store.imports import origin_of
from codekeeper.store.labels import Labels
from codekeeper.store.listing import FileFilter, files_by_name
from codekeeper.store.revisions import replace_with, revise
from codekeeper.text.decoding import Decoded, decode

app = typer.Typer()

FileName = Annotated[str, typer.Argument(metavar="NAME", help="The saved file's name.")]
ExpectOption = Annotated[
    str | None, typer.Option(metavar="SHA256", help="Refuse unless the saved file's text still has this hash.")
]
EncodingOption = Annotated[str, typer.Option(metavar="E", help="The encoding of text that has no BOM.")]


@app.command()
def ls(
    prefix: Annotated[str | None, typer.Argument(help="Only names that start with this.")] = None,
    language: Annotated[str | None, typer.Option(help="Only files in this language.")] = None,
    tag: Annotated[str | None, typer.Option(help="Only files with this tag.")] = None,
    trashed: Annotated[bool, typer.Option("--trashed", help="List the trash.")] = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """List saved files by name."""
    with acting_as(user) as (runtime, caller), runtime.store.reading(caller.user.id) as reader:
        listed = files_by_name(reader, FileFilter(prefix, language, tag, trashed))
    if as_json:
        print_json([file_meta(file) for file in listed])
    else:
        rows = ((file.version, file.size, file.updated_at, file.name) for file in listed)
        print_table(("VERSION", "BYTES", "CHANGED", "NAME"), rows)


@app.command()
def cat(
    name: FileName,
    version: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: the newest.")] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Write a saved file's whole text to stdout, as UTF-8."""
    with acting_as(user) as (runtime, caller), runtime.store.reading(caller.user.id) as reader:
        newest = files.require_file(reader, name)
        file = files.require_version(reader, newest, version or newest.version)
        content = files.content_of(reader, file)
    if as_json:
        print_json(file_meta(file) | {"code": content.text})
    else:
        write(content.data)


@app.command()
def put(
    name: FileName,
    source: Annotated[str, typer.Argument(metavar="FILE", help="Where the text is; - is stdin.")] = "-",
    expect: ExpectOption = None,
    merge: Annotated[bool, typer.Option("--merge", help="With --expect: merge with changes made since.")] = False,
    encoding: EncodingOption = "utf-8",
    description: Annotated[str | None, typer.Option(help="Set the description.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Set the tags; once for each.")] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Save a text as a new file, or as the next version of one."""
    guard, labels = Guard.parse(expect, merge=merge), Labels.parse(description=description, tags=tag)
    decoded = decode(_read(source), encoding, strict=True)
    with acting_as(user) as (runtime, caller), runtime.store.writing(caller.author) as writer:
        before = files.require_file(writer, name) if expect else files.find_file(writer, name)
        text = _text_to_store(writer, before, decoded)
        if before is None:
            file = writes.create(writer, name, text, labels)
        else:
            file = writes.commit(writer, revise(writer, before, replace_with(text), guard), labels)
    if as_json:
        print_json({"ok": True, "created": before is None, "file": file_meta(file)})
    else:
        say(f"{'Unchanged' if file == before else 'Saved'}: {file.name}, version {file.version}.")


def _read(source: str) -> bytes:
    if source == "-":
        return read_bounded(standard_input())
    with Path(source).open("rb") as stream:
        return read_bounded(stream)


def _text_to_store(reader: Reader, file: File | None, decoded: Decoded) -> str:
    """UTF-8 is kept to the byte, so `cat` undoes `put`; but a BOM that import took off is export's to put back."""
    origin = file and origin_of(reader, file)
    keeps_bom = decoded.bom and decoded.encoding == "utf-8" and not (origin and origin.bom)
    return "\ufeff" + decoded.text if keeps_bom else decoded.text
