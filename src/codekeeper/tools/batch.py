"""A batch makes many reads in one call. Each goes through its own tool, with its validation and permission checks."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from codekeeper import limits
from codekeeper.answers.batch import BatchAnswer, ItemOutcome
from codekeeper.answers.budget import Json, encode, refused, size
from codekeeper.answers.refusals import refusal_answer
from codekeeper.answers.repos import short_path
from codekeeper.answers.request import Request, invalid_cursor, link
from codekeeper.core import files
from codekeeper.refusal import Refusal
from codekeeper.tools.files import ECHOED_NAME_BYTES, get_file
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import Arguments, Items, ReadArguments
from codekeeper.tools.framework.dispatch import ToolReply, prepare, record_usage
from codekeeper.tools.framework.tool import Call, Tool
from codekeeper.tools.notes import get_note
from codekeeper.tools.repos import docs_get_section, get_repo_file

KINDS = {"file": get_repo_file, "section": docs_get_section, "saved": get_file, "note": get_note}


class BatchItem(Arguments):
    """This model only gives the schema of an item. It leaves the options to each tool's own."""

    kind: Literal["file", "section", "saved", "note"]
    repo: str | None = None
    path: str | None = None
    section: str | None = None
    file_name: str | None = None
    note_id: str | None = None


class ReadBatch(ReadArguments):
    """These are the arguments of `read_batch`. Each item is checked only when it is read."""

    items: Annotated[list[Any], Items(BatchItem)]

    @property
    def weight(self) -> int:
        """Count each item as a call. A batch that will be refused for its length counts as one."""
        if 0 < len(self.items) <= limits.BATCH_ITEMS:
            return len(self.items)
        return 1

    @classmethod
    def tidy(cls, sent: Mapping[str, Any]) -> Json:
        """Tidy the arguments, and each item too unless there are too many."""
        values = super().tidy(sent)
        items = values.get("items")
        if isinstance(items, list) and len(items) <= limits.BATCH_ITEMS:
            values["items"] = [_tidy_item(item) for item in items]
        return values


@tool.reads("files", "notes", "repos")
def read_batch(call: Call, args: ReadBatch) -> Json:
    """Up to 20 reads in one call. An item is a kind and any arguments of its tool, such as lines, query or symbol.
    `saved` is codekeeper_get_file. `file` is codekeeper_get_repo_file. `section` is codekeeper_docs_get_section.
    `note` is codekeeper_get_note."""
    if not args.items:
        raise Refusal("missing_items", "Send one or more items.")
    if len(args.items) > limits.BATCH_ITEMS:
        hint = "Split the items between several batches."
        raise Refusal("too_many_items", hint, count=len(args.items), max=limits.BATCH_ITEMS)
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    # A cursor holds the index that each item had in the batch as it was first sent.
    index_kinds = [int] * len(args.items)
    indexes = call.request.place(*index_kinds) or range(len(args.items))
    pins = _read_pins(call.request)

    reads: list[_ItemRead] = []

    def outcomes() -> Iterator[ItemOutcome]:
        for item in args.items:
            reads.append(_read(call, item, pins))
            yield reads[-1].outcome
            if time.monotonic() >= deadline:
                return

    repeated_items = [_shortened(call, item) for item in args.items]
    batch = BatchAnswer(call.request, indexes, repeated_items, lambda: _write_pins(pins))
    answer = batch.answer(outcomes())
    # Only what is sent counts as read, and in the form in which it is sent.
    for read, row in zip(reads, answer["items"], strict=False):
        if read.call:
            sent = encode(read.call.request.as_sent(row["result"]))
            record_usage(read.call, ToolReply(row["result"], sent), read.seconds, in_batch=True)
    return answer


@dataclass(frozen=True)
class _ItemRead:
    """This holds one item's outcome, and what its usage record needs. An invalid item made no call."""

    outcome: ItemOutcome
    call: Call | None = None
    seconds: float = 0


def _invalid(problems: list[Json]) -> _ItemRead:
    return _ItemRead(ItemOutcome(refused("invalid_item", "Correct this item and send it again.", problems=problems)))


def _tidy_item(item: Any) -> Any:
    """Drop a client's filled-in blanks, and put the keys in one order, since a cursor is checked against the item."""
    if not isinstance(item, dict):
        return item
    is_filled_in = item.keys() >= BatchItem.model_fields.keys()
    blanks = (None, "") if is_filled_in else (None,)
    return {name: item[name] for name in sorted(item) if item[name] not in blanks}


def _shortened(call: Call, item: Any) -> Any:
    """Return an item as `next` repeats it: a long path abbreviated, and a long name replaced by an id."""
    reader = _tool_of(item)
    if reader is None or not reader.is_for(call.actor) or "cursor" in item:
        return item
    if item["kind"] == "file" and isinstance(item.get("path"), str):
        return item | {"path": short_path(item["path"])}
    name = item.get("file_name")
    if item["kind"] == "saved" and isinstance(name, str) and size(name) > ECHOED_NAME_BYTES and not item.get("file_id"):
        with suppress(Refusal):
            file = files.find(call.actor, name)
            if file:
                return _tidy_item(item | {"file_name": None, "file_id": file.id})
    return item


def _write_pins(pins: dict[str, str]) -> str:
    return " ".join(f"{key}={commit}" for key, commit in pins.items())


def _read_pins(request: Request) -> dict[str, str]:
    if request.cursor is None:
        return {}
    try:
        return dict(pin.split("=") for pin in request.cursor.pin.split())
    except ValueError:
        raise invalid_cursor() from None


def _read(batch: Call, item: Any, pins: dict[str, str]) -> _ItemRead:
    started = time.perf_counter()
    reader = _tool_of(item)
    if reader is None:
        return _invalid([{"loc": ["kind"], "msg": f"an item is an object with a kind: {', '.join(KINDS)}"}])
    call = Call(batch.actor, Request(reader.name, {}, batch.request.budget), pins=pins)
    try:
        args = prepare(call, reader, {name: value for name, value in item.items() if name != "kind"})
        result = reader.function(call, args)
    except Refusal as refusal:
        if refusal.code == "invalid_arguments":
            return _invalid(refusal.details["problems"])
        result = refusal_answer(refusal, call.request.budget)
    return _ItemRead(ItemOutcome(result, item, _alone(call, batch.request)), call, time.perf_counter() - started)


def _alone(call: Call, batch: Request) -> Json:
    """Return the same read of the same version, as a call of its own."""
    request = call.request.changed(
        max_bytes=call.request.arguments.get("max_bytes") or batch.arguments.get("max_bytes")
    )
    if request.cursor:
        return request.next(request.cursor.pin, request.cursor.place)
    if call.pin is not None:
        return request.next(call.pin)
    return link(request.tool, **request.arguments)


def _tool_of(item: Any) -> Tool | None:
    if isinstance(item, dict) and isinstance(item.get("kind"), str):
        return KINDS.get(item["kind"])
    return None
