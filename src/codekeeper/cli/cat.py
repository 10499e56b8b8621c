"""This command prints one saved file. Scripts run it often, so it is apart from the commands that import more."""

from typing import Annotated

import typer

from codekeeper.cli.console import JsonOption, UserOption, print_json, reading_as, write
from codekeeper.core import files
from codekeeper.core.records import OWNER

app = typer.Typer()


@app.command()
def cat(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The saved file's name.")],
    version: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: the newest.")] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Write a saved file's whole text to stdout, as UTF-8; or an attachment's bytes."""
    with reading_as(user, name) as actor:
        file = files.at_version(actor, files.get(actor, name), version)
        data = files.stored_bytes(actor, file)
    if as_json:
        from codekeeper.answers.files import file_meta

        answer = file_meta(file)
        if not file.media_type:
            answer["code"] = data.decode()
        print_json(answer)
    else:
        write(data)
