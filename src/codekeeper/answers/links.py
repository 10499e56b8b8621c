"""Links as answers show them."""

from codekeeper.answers.budget import Json
from codekeeper.core.links import Relinking
from codekeeper.core.records import Edge


def link_row(edge: Edge) -> Json:
    row = {"file_name": edge.page, "line": edge.link.line, "target": edge.link.target}
    if edge.resolved is None:
        return row
    return row | {"resolved": edge.resolved} | ({"missing_heading": True} if edge.is_broken else {})


def relinked(links: Relinking) -> Json:
    """What a rename's answer says of links."""
    if links.update:
        return {"links_updated": links.count}
    if links.count is None:
        return {"hint": "Links were not checked. codekeeper_list_links with broken=true finds any that broke."}
    broke = f"This broke {links.count:,} link{'s' * (links.count > 1)}."
    return (
        {"hint": f"{broke} To mend links, rename it back, and then again with update_links=true."}
        if links.count
        else {}
    )
