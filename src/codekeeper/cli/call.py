"""This command calls any tool from the command line."""

from typing import Annotated

import typer
from pydantic_core import from_json

from codekeeper import limits
from codekeeper.answers.budget import Json
from codekeeper.cli.console import UserOption, acting_as, print_json, standard_input
from codekeeper.core.records import OWNER
from codekeeper.refusal import Refusal
from codekeeper.text.decoding import decode

app = typer.Typer()


@app.command()
def call(
    tool: Annotated[str, typer.Argument(help="The tool's name, with or without `codekeeper_`.")],
    arguments: Annotated[str, typer.Argument(metavar="JSON", help="Its arguments; - reads them from stdin.")] = "{}",
    user: UserOption = OWNER,
) -> None:
    """Call any tool and print the answer that an agent would get. Exits with 1 if that is a refusal."""
    from codekeeper.tools.framework.dispatch import dispatch
    from codekeeper.tools.registry import find_tool

    sent = _parse(arguments)
    chosen = find_tool(tool)
    with acting_as(user) as actor:
        answer = from_json(dispatch(actor, chosen, sent).data)
        print_json(answer)
    if "error" in answer:
        raise Refusal(answer["error"], answer["hint"], **answer)


def _parse(given: str) -> Json:
    if given == "-":
        data = standard_input().read(limits.BODY_BYTES + 1)
    else:
        data = given.encode()
    if len(data) > limits.BODY_BYTES:
        raise Refusal("body_too_large", f"The arguments take at most {limits.BODY_BYTES} bytes.")
    try:
        arguments = from_json(decode(data, strict=True).text)
    except ValueError as error:
        raise Refusal("invalid_json", f"The arguments are not JSON: {error}.") from None
    except Refusal:
        raise Refusal("invalid_json", "The arguments are not UTF-8.") from None
    if not isinstance(arguments, dict):
        raise Refusal("invalid_json", 'The arguments are one JSON object, such as {"file_name": "notes.md"}.')
    return arguments
