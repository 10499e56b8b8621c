"""A tool's arguments: one model gives its schema, its reference page and its validation."""

import difflib
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Self, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo
from pydantic_core import from_json

from codekeeper import limits
from codekeeper.answers.budget import Json, encode
from codekeeper.answers.request import MAX_NUMBER
from codekeeper.core.guards import Guard
from codekeeper.refusal import Refusal
from codekeeper.text.names import as_label

# Some clients add these to every call by themselves.
CLIENT_NOISE = frozenset({"wait_for_previous", "context"})
MAX_PROBLEMS = 10

_JSON_TYPES: dict[Any, str] = {str: "string", int: "integer", bool: "boolean"}


def clamped(low: int, high: int) -> AfterValidator:
    return AfterValidator(lambda number: min(max(number, low), high))


Glob = Annotated[str | None, Field(description="Globs, as *.py,!test/")]
PageNumber = Annotated[int, clamped(1, 10**9)]
# Each fault costs pydantic a kilobyte, and a request can hold millions, so a list is checked up to its first.
Lines = Annotated[list[int], Field(fail_fast=True)]


@dataclass(frozen=True)
class Items:
    """The schema of a list's items, where the tool checks them itself to say which one is wrong."""

    model: type["Arguments"]


class Arguments(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    # Arguments for which blank means something, so that only null is absent.
    keeps_blank: ClassVar[frozenset[str]] = frozenset()

    @property
    def weight(self) -> int:
        """How many calls this one counts as, against the rate limit."""
        return 1

    @classmethod
    def tidy(cls, sent: Mapping[str, Any]) -> Json:
        """What the caller meant: without a client's filled-in blanks, and with values sent as text read."""
        fields = _fields(cls)
        if unknown := [name for name in sent if name not in fields and name not in CLIENT_NOISE]:
            raise invalid_arguments(_unknown(name, fields) for name in unknown)
        if broken := [
            {"loc": [name], "msg": fault} for name in fields if name in sent and (fault := _fault(sent[name]))
        ]:
            raise invalid_arguments(broken)
        values = {name: _read(value, fields[name].kind) for name, value in sent.items() if name in fields}
        return {name: value for name, value in values.items() if not cls._is_absent(name, value)}

    @classmethod
    def parse(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            found = error.errors(include_url=False, include_input=False)
            raise invalid_arguments(_problem(cls, problem["loc"], problem["msg"]) for problem in found) from None

    @classmethod
    def schema_of(cls) -> Json:
        """Flat, since several clients refuse `$ref` and `anyOf`. A tool's own arguments come before inherited ones."""
        own = inspect.get_annotations(cls)
        fields = sorted(cls.model_fields.items(), key=lambda item: (not item[1].is_required(), item[0] not in own))
        schema: Json = {"type": "object", "properties": {name: _property(field) for name, field in fields}}
        required = [name for name, field in fields if field.is_required()]
        return schema | {"required": required} if required else schema

    @model_validator(mode="before")
    @classmethod
    def _with_few_unknown_keys(cls, values: Any) -> Any:
        """No more than a refusal lists."""
        fields = _fields(cls)
        if not isinstance(values, dict) or len(values) <= len(fields) + MAX_PROBLEMS:
            return values
        unknown = islice((name for name in values if name not in fields), MAX_PROBLEMS)
        return {name: values[name] for name in (*fields, *unknown) if name in values}

    @classmethod
    def _is_absent(cls, name: str, value: Any) -> bool:
        field = _fields(cls)[name]
        if field.required or value is None or name in cls.keeps_blank:
            return value is None and not field.required
        return (value is not False and value in ("", [], 0)) or (type(value) is field.kind and value == field.default)


class ReadArguments(Arguments):
    max_bytes: int | None = Field(None, ge=limits.MIN_BUDGET_BYTES)
    cursor: str | None = None


class WriteArguments(Arguments):
    request_id: str | None = Field(None, min_length=16, max_length=128, description="Retry key, 16+ chars")
    dry_run: bool = False


class GuardedArguments(WriteArguments):
    # A blank hash is a guard that went missing on the way, not a wish to write without one.
    keeps_blank = frozenset({"expected_content_sha256"})

    expected_content_sha256: str | None = Field(None, description="As last read")

    def guard(self) -> Guard:
        return Guard.parse(self.expected_content_sha256)


class MergingArguments(GuardedArguments):
    on_conflict: Literal["refuse", "merge"] = "refuse"

    def guard(self) -> Guard:
        return Guard.parse(self.expected_content_sha256, merge=self.on_conflict == "merge")


def invalid_arguments(problems: Iterable[Json]) -> Refusal:
    listed = list(islice(problems, MAX_PROBLEMS))
    return Refusal("invalid_arguments", "Correct these arguments and call again. Nothing was done.", problems=listed)


@dataclass(frozen=True)
class _Field:
    kind: Any
    required: bool
    default: Any


@cache
def _fields(model: type[Arguments]) -> dict[str, _Field]:
    return {
        name: _Field(get_origin(kind := _plain(field.annotation)) or kind, field.is_required(), field.default)
        for name, field in model.model_fields.items()
    }


def _plain(annotation: Any) -> Any:
    """Without `| None` and without annotations."""
    is_wrapped = get_origin(annotation) in (Union, UnionType, Annotated)
    return _plain(get_args(annotation)[0]) if is_wrapped else annotation


def _fault(value: Any) -> str | None:
    """Why a value cannot be written as JSON again."""
    if isinstance(value, str) and value.isascii():
        return None
    try:
        encode(value)
    except ValueError as error:
        is_text = "surrogate" in str(error)
        return "holds a lone surrogate or bytes that are not UTF-8" if is_text else "is nested too deep, or is not JSON"
    return None


def _read(value: Any, kind: Any) -> Any:
    """A list, number or boolean may come as its JSON text. A string is never anything else."""
    if kind in (list, int, bool) and isinstance(value, str):
        try:
            value = from_json(value.lower() if kind is bool else value)
        except ValueError:
            return value
    if kind is list and isinstance(value, list) and len(value) == 2:
        return [_whole_number(item) for item in value]
    return _whole_number(value) if kind is int else value


def _whole_number(value: Any) -> Any:
    if type(value) is int or (type(value) is float and value.is_integer()):
        return min(max(int(value), -MAX_NUMBER), MAX_NUMBER)
    return value


def _unknown(name: str, known: Iterable[str]) -> Json:
    shown = as_label(name)
    nearest = difflib.get_close_matches(shown, list(known), n=1, cutoff=0)
    return {"loc": [shown], "msg": f"unknown argument; did you mean {nearest[0]}?"}


def _problem(model: type[Arguments], location: tuple[int | str, ...], message: str) -> Json:
    match location:
        case (str(name),) if name not in model.model_fields:
            return _unknown(name, model.model_fields)
    return {"loc": [part if isinstance(part, int) else as_label(part) for part in location], "msg": message}


def _property(field: FieldInfo) -> Json:
    schema = _type_schema(_plain(field.annotation))
    for marker in field.metadata:
        if isinstance(marker, Items):
            schema["items"] = marker.model.schema_of()
    if not field.is_required() and field.default:
        schema["default"] = field.default
    return schema | {"description": field.description} if field.description else schema


def _type_schema(kind: Any) -> Json:
    if get_origin(kind) is Literal:
        return {"type": "string", "enum": list(get_args(kind))}
    if get_origin(kind) is list:
        return {"type": "array", "items": _type_schema(_plain(get_args(kind)[0]))}
    if isinstance(kind, type) and issubclass(kind, Arguments):
        return kind.schema_of()
    return {"type": _JSON_TYPES.get(kind, "object")}
