"""This module sets up the templates, and the functions that they may call."""

import hashlib
import secrets
from datetime import datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.core.access import right_of
from codekeeper.core.changes.wording import label_of
from codekeeper.core.colors import COLORS
from codekeeper.text.counts import counted
from codekeeper.text.languages import language_of
from codekeeper.web.framework.drafts import one_line, own_field, pick_field, shown_side
from codekeeper.web.framework.forms import tag_list
from codekeeper.web.render.addresses import repo_url
from codekeeper.web.render.characters import direction, editor_direction, line_direction, revealed, signs_kept
from codekeeper.web.render.code import PROSE_LANGUAGES
from codekeeper.web.render.icons import icon
from codekeeper.web.render.textarea import Textarea

STATIC = Path(__file__).parents[1] / "static"

_SECONDS_IN = {"day": 86_400, "hour": 3_600, "minute": 60}
# A moment that is older than this is shown as a date.
_RECENT_SECONDS = 30 * _SECONDS_IN["day"]
# Another instance's clock may be so far ahead.
_CLOCK_SKEW_SECONDS = 60


@cache
def static(name: str) -> str:
    """Return a static file's URL, which changes with the file, so that no browser keeps the last release's."""
    digest = hashlib.sha256((STATIC / name).read_bytes()).hexdigest()
    return f"/static/{name}?v={digest[:12]}"


def name(text: str) -> Markup:
    """Return someone's short text as HTML that cannot reorder the sentence in which it stands."""
    return Markup("<bdi>{}</bdi>").format(signs_kept(revealed(text)))


def path(text: str) -> Markup:
    """Return a file's name as HTML. Its folders go from left to right in any script."""
    parts = (Markup('<bdi dir="ltr">{}</bdi>').format(revealed(part)) for part in text.split("/"))
    return Markup('<bdi dir="ltr" class="path">{}</bdi>').format(Markup("/<wbr>").join(parts))


def size(number: float) -> str:
    """Return a number of bytes in the largest unit that it fills, such as `1.5 MiB`."""
    if number < 1024:
        return counted(round(number), "byte")
    for unit in ("KiB", "MiB", "GiB"):  # noqa: B007
        number /= 1024
        if number < 1024:
            break
    return f"{number:,.1f}".removesuffix(".0") + f" {unit}"


def ago(moment: datetime) -> Markup:
    """Return a <time> element that says how long ago a moment was, or its date if it is not recent."""
    exact = f"{moment:%F %R} UTC"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(moment.isoformat(), exact, _in_words(moment))


def _in_words(moment: datetime) -> str:
    seconds = int((now() - moment).total_seconds())
    if not -_CLOCK_SKEW_SECONDS < seconds < _RECENT_SECONDS:
        return f"{moment.day} {moment:%b %Y}"
    for unit, unit_seconds in _SECONDS_IN.items():
        if seconds >= unit_seconds:
            return f"{counted(seconds // unit_seconds, unit)} ago"
    return "just now"


def sentence(text: str) -> Markup:
    """Return a message of ours as HTML, with what stands between backticks as code."""
    parts = text.split("`")
    parts[1::2] = [Markup("<code>{}</code>").format(command) for command in parts[1::2]]
    return Markup().join(parts)


templates = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals.update(
    icon=icon, static=static, repo_url=repo_url, language_of=language_of, limits=limits, colors=COLORS
)
templates.globals.update(new_once=lambda: secrets.token_hex(16), pick_field=pick_field, own_field=own_field)
templates.tests["prose"] = lambda language: language in PROSE_LANGUAGES
templates.filters.update(name=name, path=path, count=counted, size=size, ago=ago, sentence=sentence)
templates.filters.update(revealed=revealed, direction=direction, line_direction=line_direction, signs_kept=signs_kept)
templates.filters.update(one_line=one_line, tag_list=tag_list, shown_side=shown_side, editor_direction=editor_direction)
templates.filters.update(right=right_of, label=label_of)
templates.filters.update(editable=lambda text: Textarea(text).shown)
