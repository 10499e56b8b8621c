"""The records in a backup's metadata, under the original's names. A field that is not named here is ignored."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from codekeeper.moving_in.report import Left, quoted


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("out of range") from None


Date = Annotated[datetime, AfterValidator(_in_utc)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @property
    def shown(self) -> str:
        """How a report names it."""
        raise NotImplementedError


class FileRecord(Record):
    file_name: str
    programming_language: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    created_at: Date | None = None
    updated_at: Date | None = None

    @property
    def shown(self) -> str:
        return f"file {quoted(self.file_name)}"


class NoteRecord(Record):
    content: str
    file_name: str = ""
    board_id: str = ""
    board_name: str = ""
    repo_name: str = ""
    repo_path: str = ""
    title: str = ""
    color: str = ""
    mode: str | None = None
    line_start: Annotated[int, Field(ge=0, lt=2**31)] = 0
    anchor_text: str = ""
    is_minimized: bool = False
    created_at: Date | None = None
    updated_at: Date | None = None

    @property
    def shown(self) -> str:
        place = self.file_name or self.repo_path or self.board_name
        return f"note {quoted(self.title or self.content[:40])}" + (f" on {quoted(place)}" if place else "")


class CollectionRecord(Record):
    id: str
    name: str
    description: str = ""
    created_at: Date | None = None
    updated_at: Date | None = None

    @property
    def shown(self) -> str:
        return f"collection {quoted(self.name)}"


class ItemRecord(Record):
    collection_id: str = Field(validation_alias=AliasChoices("_collection_id", "collection_id"))
    file_name: str
    folder: str = ""
    note: str = ""
    added_at: Date | None = None

    @property
    def shown(self) -> str:
        return f"collection item {quoted(self.file_name)}"


R = TypeVar("R", bound=Record)


def parse_record(model: type[R], row: Any, where: str) -> tuple[R | None, list[Left]]:
    """A field that is wrong costs only that field, unless the record is nothing without it."""
    if not isinstance(row, dict):
        return None, [Left(where, "It is not an object.")]
    given = {name: value for name, value in row.items() if value not in (None, "") or name == "content"}
    try:
        return model.model_validate(given), []
    except ValidationError as error:
        wrong = list(dict.fromkeys(str(problem["loc"][0]) for problem in error.errors()))
    try:
        record = model.model_validate({name: value for name, value in given.items() if name not in wrong})
    except ValidationError:
        return None, [Left(where, f"Missing or invalid: {', '.join(wrong)}.")]
    return record, [Left(f"{name} of {record.shown}", "It is invalid.") for name in wrong]
