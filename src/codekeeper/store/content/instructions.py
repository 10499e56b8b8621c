"""This module stores a user's instructions: the standing ones, which all their agents get, and each project's."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, insert, select

from codekeeper.store.columns import FreeText, Name, record_table, user_column
from codekeeper.store.database import Reader, Writer
from codekeeper.store.identity.users import standing_instructions, update_user


@dataclass(frozen=True)
class Instructions:
    """These are the instructions for a project's folder, or with no project the standing ones. Empty is none."""

    instructions: str
    project: str = ""


project_instructions = record_table(
    "project_instructions",
    Instructions,
    user_column("owner_id"),
    key="owner_id project",
    instructions=FreeText,
    project=Name,
)


def find_instructions(reader: Reader, project: str = "") -> Instructions:
    """Return the instructions of the reader's owner."""
    if not project:
        return Instructions(standing_instructions(reader.connection, reader.owner_id))
    query = select(project_instructions.c.instructions).filter_by(owner_id=reader.owner_id, project=project)
    return Instructions(reader.connection.scalar(query) or "", project)


def instructed_projects(reader: Reader) -> Sequence[str]:
    """List the projects that have instructions."""
    query = select(project_instructions.c.project).filter_by(owner_id=reader.owner_id)
    return reader.connection.scalars(query.order_by(project_instructions.c.project)).all()


def store_instructions(writer: Writer, new: Instructions) -> None:
    """Replace the instructions of the writer's owner."""
    if not new.project:
        update_user(writer.connection, writer.owner_id, instructions=new.instructions or None)
        return
    writer.connection.execute(delete(project_instructions).filter_by(owner_id=writer.owner_id, project=new.project))
    if new.instructions:
        writer.connection.execute(insert(project_instructions), {**vars(new), "owner_id": writer.owner_id})
