"""One model of a tool's arguments gives its schema, its reference page and its validation."""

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
    """Return a validator that moves a number into this range, where a bound would refuse it."""
    return AfterValidator(lambda number: min(max(number, low), high))


Glob = Annotated[str | None, Field(description="Globs, as *.py,!test/")]
PageNumber = Annotated[int, clamped(1, 10**9)]
# Each fault costs pydantic a kilobyte, and a request can hold millions, so a list is checked up to its first.
Lines = Annotated[list[int], Field(fail_fast=True)]


@dataclass(frozen=True)
class Items:
    """This marks a list with the schema of its items. The tool checks them itself, to say which one is wrong."""

    model: type["Arguments"]


class Arguments(BaseModel):
    """This is the base of every tool's arguments. A call is first tidied, and then parsed strictly."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    # Arguments for which blank means something, so that only null is absent.
    keeps_blank: ClassVar[frozenset[str]] = frozenset()

    @property
    def weight(self) -> int:
        """Return how many calls this one counts as, against the rate limit."""
        return 1

    @classmethod
    def tidy(cls, sent: Mapping[str, Any]) -> Json:
        """Return what the caller meant: drop a client's filled-in blanks, and read values that were sent as text."""
        fields = _fields(cls)
        unknown = [name for name in sent if name not in fields and name not in CLIENT_NOISE]
        if unknown:
            raise invalid_arguments(_unknown(name, fields) for name in unknown)
        faults = {name: _fault(sent[name]) for name in fields if name in sent}
        if any(faults.values()):
            raise invalid_arguments({"loc": [name], "msg": fault} for name, fault in faults.items() if fault)
        values = {name: _read(value, fields[name].kind) for name, value in sent.items() if name in fields}
        return {name: value for name, value in values.items() if not cls._is_absent(name, value)}

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate the values, and refuse with a list of what is wrong with them."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            found = error.errors(include_url=False, include_input=False)
            raise invalid_arguments(_problem(cls, problem["loc"], problem["msg"]) for problem in found) from None

    @classmethod
    def schema_of(cls) -> Json:
        """Return the JSON Schema. It is flat, since several clients refuse `$ref` and `anyOf`.

        Required arguments come first, and a tool's own come before inherited ones.
        """
        own = inspect.get_annotations(cls)
        fields = sorted(cls.model_fields.items(), key=lambda item: (not item[1].is_required(), item[0] not in own))
        schema: Json = {"type": "object", "properties": {name: _property(field) for name, field in fields}}
        required = [name for name, field in fields if field.is_required()]
        if required:
            schema["required"] = required
        return schema

    @model_validator(mode="before")
    @classmethod
    def _with_few_unknown_keys(cls, values: Any) -> Any:
        """Keep no more unknown keys than a refusal lists."""
        fields = _fields(cls)
        if not isinstance(values, dict) or len(values) <= len(fields) + MAX_PROBLEMS:
            return values
        unknown = islice((name for name in values if name not in fields), MAX_PROBLEMS)
        return {name: values[name] for name in (*fields, *unknown) if name in values}

    @classmethod
    def _is_absent(cls, name: str, value: Any) -> bool:
        """Tell whether a value stands for no argument at all: a null, a blank, or the default."""
        field = _fields(cls)[name]
        if field.required:
            return False
        if value is None:
            return True
        if name in cls.keeps_blank:
            return False
        # False equals 0, but it is no blank.
        is_blank = value is not False and value in ("", [], 0)
        is_default = type(value) is field.kind and value == field.default
        return is_blank or is_default


class ReadArguments(Arguments):
    """Every read takes these: a smaller budget, and the cursor of an earlier answer."""

    max_bytes: int | None = Field(None, ge=limits.MIN_BUDGET_BYTES)
    cursor: str | None = None


class WriteArguments(Arguments):
    """Every write takes these: a key that makes a retry safe, and a dry run."""

    request_id: str | None = Field(None, min_length=16, max_length=128, description="Retry key, 16+ chars")
    dry_run: bool = False


class GuardedArguments(WriteArguments):
    """A guarded write can state the hash that it expects the text to have still."""

    # A blank hash is a guard that went missing on the way, not a wish to write without one.
    keeps_blank = frozenset({"expected_content_sha256"})

    expected_content_sha256: str | None = Field(None, description="As last read")

    def guard(self) -> Guard:
        """Return the guard that refuses the write if the text has changed since it was read."""
        return Guard.parse(self.expected_content_sha256)


class MergingArguments(GuardedArguments):
    """A merging write can be joined with the changes that were made since the text was read."""

    on_conflict: Literal["refuse", "merge"] = "refuse"

    def guard(self) -> Guard:
        """Return the guard, which merges in place of refusing if `on_conflict` says so."""
        return Guard.parse(self.expected_content_sha256, merge=self.on_conflict == "merge")


def invalid_arguments(problems: Iterable[Json]) -> Refusal:
    """Return the refusal that lists the first of these problems, each a `loc` and a `msg`."""
    listed = list(islice(problems, MAX_PROBLEMS))
    return Refusal("invalid_arguments", "Correct these arguments and call again. Nothing was done.", problems=listed)


@dataclass(frozen=True)
class _Field:
    """This holds what tidying needs to know of one argument. Its `kind` is a bare type, such as `list`."""

    kind: Any
    required: bool
    default: Any


@cache
def _fields(model: type[Arguments]) -> dict[str, _Field]:
    fields = {}
    for name, field in model.model_fields.items():
        annotation = _plain(field.annotation)
        fields[name] = _Field(get_origin(annotation) or annotation, field.is_required(), field.default)
    return fields


def _plain(annotation: Any) -> Any:
    """Return a type without its `| None` and its annotations."""
    while get_origin(annotation) in (Union, UnionType, Annotated):
        annotation = get_args(annotation)[0]
    return annotation


def _fault(value: Any) -> str | None:
    """Return why a value cannot be written as JSON again, or None if it can."""
    if isinstance(value, str) and value.isascii():
        return None
    try:
        encode(value)
    except ValueError as error:
        if "surrogate" in str(error):
            return "holds a lone surrogate or bytes that are not UTF-8"
        return "is nested too deep, or is not JSON"
    return None


def _read(value: Any, kind: Any) -> Any:
    """Read a list, number or boolean that came as its JSON text. A string argument is never taken for anything else."""
    if kind in (list, int, bool) and isinstance(value, str):
        try:
            value = from_json(value.lower() if kind is bool else value)
        except ValueError:
            return value
    # A pair may be a range of lines.
    if kind is list and isinstance(value, list) and len(value) == 2:
        return [_whole_number(item) for item in value]
    return _whole_number(value) if kind is int else value


def _whole_number(value: Any) -> Any:
    """Take 3.0 as 3, and bring a whole number into the range that JSON holds exactly."""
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
    if field.description:
        schema["description"] = field.description
    return schema


def _type_schema(kind: Any) -> Json:
    if get_origin(kind) is Literal:
        return {"type": "string", "enum": list(get_args(kind))}
    if get_origin(kind) is list:
        return {"type": "array", "items": _type_schema(_plain(get_args(kind)[0]))}
    if isinstance(kind, type) and issubclass(kind, Arguments):
        return kind.schema_of()
    return {"type": _JSON_TYPES.get(kind, "object")}
