"""This tool lists the links between saved files."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json, clip, cut
from codekeeper.answers.document import warning
from codekeeper.answers.files import GET_FILE
from codekeeper.answers.links import link_row
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.request import link
from codekeeper.core import links
from codekeeper.core.records import Edge
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import ReadArguments
from codekeeper.tools.framework.tool import Call

CLIPPED_BYTES = 200


class ListLinks(ReadArguments):
    """These arguments choose the links to list: those into a file, those out of it, or the broken ones."""

    file_name: str | None = None
    direction: Literal["in", "out"] | None = None
    broken: bool = False
    prefix: str | None = Field(None, max_length=limits.NAME_BYTES)


@tool.reads("files")
def list_links(call: Call, args: ListLinks) -> Json:
    """Markdown and wiki links into a saved file (the default) or out of it; or all broken ones."""
    inward = args.direction == "in" or not (args.direction or args.broken)
    found = links.listed(call.actor, args.file_name, inward=inward, broken=args.broken, prefix=args.prefix or "")
    start = call.request.place(str, int) or ("", 0)

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "total": len(found.edges), "links": rows} | warning(found.warning)

    return fill(call.request, (_item(edge) for edge in found.edges if edge[:2] >= start), shape)


def _item(edge: Edge) -> Item:
    row = link_row(edge)

    def smaller() -> Iterator[Json]:
        clipped = row | {key: clip(value, CLIPPED_BYTES) for key, value in row.items() if isinstance(value, str)}
        yield clipped | cut() | {"next": link(GET_FILE, file_name=edge.page, lines=[edge.link.line] * 2)}
        yield clipped | cut()

    return Item(row, edge[:2], smaller)
