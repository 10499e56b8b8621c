"""These functions show links between saved files in answers."""

from codekeeper.answers.budget import Json
from codekeeper.core.link_mending import LinkReport
from codekeeper.core.records import Edge
from codekeeper.text.counts import counted


def link_row(edge: Edge) -> Json:
    """Describe a link: where it stands, what it says, and the file that it leads to, if any."""
    row = {"file_name": edge.page, "line": edge.link.line, "target": edge.link.target}
    if edge.resolved is None:
        return row
    row["resolved"] = edge.resolved
    if edge.is_broken:
        row["missing_heading"] = True
    return row


def relinked(links: LinkReport) -> Json:
    """Return what a rename's answer says of links."""
    if links.broken is None:
        return {"hint": "Links were not checked. codekeeper_list_links with broken=true finds any that broke."}
    mended: Json = {}
    if links.update:
        mended["links_updated"] = links.mended
    if not links.broken:
        return mended
    broke = f"This broke {counted(links.broken, 'link')}"
    if links.update:
        return mended | {"hint": f"{broke} {' or '.join(links.reasons)}."}
    return {"hint": f"{broke}. To mend links, rename it back, and then again without update_links=false."}
