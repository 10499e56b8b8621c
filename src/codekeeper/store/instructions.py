"""A user's standing instructions: what every agent of theirs is told in the primer."""

from sqlalchemy import select, update

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.database import Reader, Writer
from codekeeper.store.schema import users


def standing_instructions(reader: Reader) -> str:
    return reader.connection.scalar(select(users.c.instructions).where(users.c.id == reader.user_id)) or ""


def set_standing_instructions(writer: Writer, text: str) -> None:
    """A blank text removes them."""
    text = text.replace("\r\n", "\n").strip()
    if (size := len(text.encode())) > limits.INSTRUCTIONS_BYTES:
        hint = f"Standing instructions take at most {limits.INSTRUCTIONS_BYTES} bytes. Put the rest in a saved file."
        raise Refusal("instructions_too_long", hint, bytes=size, max=limits.INSTRUCTIONS_BYTES)
    writer.connection.execute(update(users).where(users.c.id == writer.user_id).values(instructions=text or None))
