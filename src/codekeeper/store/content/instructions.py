"""A user's standing instructions, which every agent of theirs is told before it starts."""

from dataclasses import dataclass

from codekeeper.store.database import Reader, Writer
from codekeeper.store.identity.users import standing_instructions, update_user


@dataclass(frozen=True)
class Instructions:
    """The instructions of one user. An empty text means that there are none."""

    instructions: str


def find_instructions(reader: Reader) -> Instructions:
    """Return the instructions of the reader's owner."""
    return Instructions(standing_instructions(reader.connection, reader.owner_id))


def store_instructions(writer: Writer, new: Instructions) -> None:
    """Replace the instructions of the writer's owner."""
    update_user(writer.connection, writer.owner_id, instructions=new.instructions or None)
