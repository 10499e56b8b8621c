"""Links as answers show them."""

from codekeeper.answers.budget import Json
from codekeeper.core.link_mending import LinkReport
from codekeeper.core.records import Edge


def link_row(edge: Edge) -> Json:
    row = {"file_name": edge.page, "line": edge.link.line, "target": edge.link.target}
    if edge.resolved is None:
        return row
    return row | {"resolved": edge.resolved} | ({"missing_heading": True} if edge.is_broken else {})


def relinked(links: LinkReport) -> Json:
    """Return what a rename's answer says of links."""
    mended: Json = {"links_updated": links.mended} if links.update else {}
    if links.broken is None:
        return {"hint": "Links were not checked. codekeeper_list_links with broken=true finds any that broke."}
    if not links.broken:
        return mended
    broke = f"This broke {links.broken:,} link{'s' * (links.broken > 1)}"
    if links.update:
        return mended | {"hint": f"{broke} {' or '.join(links.reasons)}."}
    return {"hint": f"{broke}. To mend links, rename it back, and then again without update_links=false."}
