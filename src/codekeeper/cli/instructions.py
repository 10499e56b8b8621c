"""The commands for a user's standing instructions."""

from typing import Annotated

import typer

from codekeeper.cli.context import UserOption, acting_as
from codekeeper.cli.files import EncodingOption
from codekeeper.cli.output import write
from codekeeper.folders.reading import read_bounded
from codekeeper.store.accounts import OWNER
from codekeeper.store.instructions import set_standing_instructions, standing_instructions
from codekeeper.text.decoding import decode

app = typer.Typer(no_args_is_help=True, help="What the primer tells a user's agents before they start.")


@app.command()
def show(user: UserOption = OWNER) -> None:
    """Print the standing instructions."""
    with acting_as(user) as (runtime, caller), runtime.store.reading(caller.user.id) as reader:
        if text := standing_instructions(reader):
            write(f"{text}\n".encode())


@app.command("set")
def set_instructions(
    file: Annotated[
        typer.FileBinaryRead, typer.Argument(help="A text file, or - for stdin. An empty one clears them.")
    ],
    encoding: EncodingOption = "utf-8",
    user: UserOption = OWNER,
) -> None:
    """Replace the standing instructions."""
    text = decode(read_bounded(file), encoding, strict=True).text
    with acting_as(user) as (runtime, caller), runtime.store.writing(caller.author) as writer:
        set_standing_instructions(writer, text)
