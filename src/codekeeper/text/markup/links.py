"""Links between files."""

import posixpath
import re
from urllib.parse import quote

_UNSAFE_IN_PATH = re.compile(r"""[\s%#?:()<>\[\]\\&"'`|]""")


def markdown_link(page: str, name: str) -> str:
    label = re.sub(r"[\\\[\]*_`<&|]", r"\\\g<0>", posixpath.splitext(posixpath.basename(name))[0])
    path = posixpath.relpath(f"/{name}", posixpath.dirname(f"/{page}"))
    return f"[{label}]({_UNSAFE_IN_PATH.sub(lambda found: quote(found[0]), path)})"
