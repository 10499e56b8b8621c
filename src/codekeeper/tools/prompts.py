"""Clients offer MCP prompts as commands. There is one to start work, and one to hand it to the next agent."""

from collections.abc import Callable
from dataclasses import dataclass

from codekeeper.answers.budget import Json, size
from codekeeper.answers.primer import HANDOVER, handover_name
from codekeeper.core import files
from codekeeper.core.access import writable_space
from codekeeper.core.actors import Actor, charge
from codekeeper.refusal import Refusal
from codekeeper.text.names import clean_name
from codekeeper.tools.edits import save_file
from codekeeper.tools.files import get_primer
from codekeeper.tools.framework.tool import Tool
from codekeeper.tools.resources import WRAPPING_BYTES, leaving_room, read_file, read_primer

# Each prompt's one argument. Some clients split arguments at spaces, so none takes a sentence.
ARGUMENT = "file_name"


@dataclass(frozen=True)
class Prompt:
    """A prompt writes a message for the user to send, given the actor and a file's name."""

    name: str
    description: str
    # What its argument means.
    file_name: str
    # It is offered to those who have this tool.
    needs: Tool
    text: Callable[[Actor, str], str]

    @property
    def declaration(self) -> Json:
        """Return its entry in `prompts/list`."""
        argument = {"name": ARGUMENT, "description": self.file_name, "required": False}
        return {"name": self.name, "description": self.description, "arguments": [argument]}


def _start(actor: Actor, name: str) -> str:
    opening = "Start from my CodeKeeper primer, and follow its standing instructions."
    if name:
        opening += f" Then take up the work that {clean_name(name)} hands over."
    text = f"{opening}\n\n{read_primer(leaving_room(actor, size(opening))).as_text}"
    if not name:
        return text
    whole = f"{text}\n\n# The handover\n\n{read_file(actor, name).as_text}"
    if size(whole) <= actor.budget - WRAPPING_BYTES:
        return whole
    return f"{text}\n\nRead the handover with codekeeper_get_file."


def _hand_over(actor: Actor, name: str) -> str:
    charge(actor)
    name = clean_name(name or handover_name(actor))
    # This refuses a name that the agent could not write.
    writable_space(actor, name)
    if files.find(actor, name):
        how = "That file exists. Read it with codekeeper_get_file, keep what still holds, and edit the rest."
    else:
        how = "Create it with codekeeper_save_file."
    return (
        f"Hand this work over to an agent that has none of this conversation, in the CodeKeeper file {name}. {how}\n\n"
        "Write in the language of this conversation, briefly, under these headings: the goal; what is done, and how it "
        "was checked; decisions, with their reasons; what was tried and failed; the next steps, in order. Name files, "
        "symbols and commands exactly, and do not copy what can be read there. Leave out secrets.\n\n"
        "Then tell me that the prompt `start`, with that file's name, takes the work up."
    )


PROMPTS = (
    Prompt(
        "start",
        "Start from your standing instructions and latest files, and from a handover if you name one.",
        "A handover to take up.",
        get_primer,
        _start,
    ),
    Prompt(
        "hand_over",
        "Write down the state of this work, for the next agent.",
        f"Where to write it. By default {HANDOVER}, in the connection's project.",
        save_file,
        _hand_over,
    ),
)


def prompts_for(actor: Actor) -> list[Prompt]:
    """Return the prompts whose tools the actor may use."""
    return [prompt for prompt in PROMPTS if prompt.needs.is_for(actor)]


def find_prompt(actor: Actor, name: str) -> Prompt:
    """Return the actor's prompt of this name, or refuse with the names that it has."""
    offered = {prompt.name: prompt for prompt in prompts_for(actor)}
    if name not in offered:
        raise Refusal("unknown_prompt", f"This connection's prompts are: {', '.join(offered)}.")
    return offered[name]


def render(actor: Actor, name: str, arguments: dict[str, str]) -> str:
    """Return the text of a prompt, for `prompts/get`."""
    prompt = find_prompt(actor, name)
    if arguments.keys() - {ARGUMENT}:
        raise Refusal("invalid_arguments", f"This prompt's only argument is {ARGUMENT}.")
    return prompt.text(actor, arguments.get(ARGUMENT, "").strip())
