"""The templates, and the functions that they may call."""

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
from codekeeper.text.languages import language_of
from codekeeper.web.framework.drafts import one_line, own_field, pick_field, shown_side
from codekeeper.web.framework.forms import tag_list
from codekeeper.web.render.addresses import repo_url
from codekeeper.web.render.characters import direction, editor_direction, line_direction, revealed, signs_kept
from codekeeper.web.render.code import PROSE_LANGUAGES
from codekeeper.web.render.icons import icon
from codekeeper.web.render.textarea import Textarea

STATIC = Path(__file__).parents[1] / "static"

_SPANS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


@cache
def static(name: str) -> str:
    """A URL that changes with the file, so that no browser keeps the last release's."""
    return f"/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:12]}"


def name(text: str) -> Markup:
    """Someone's short text, which cannot reorder the sentence that it stands in."""
    return Markup("<bdi>{}</bdi>").format(signs_kept(revealed(text)))


def path(text: str) -> Markup:
    """A file's name. Its folders go from left to right in any script."""
    parts = (Markup('<bdi dir="ltr">{}</bdi>').format(revealed(part)) for part in text.split("/"))
    return Markup('<bdi dir="ltr" class="path">{}</bdi>').format(Markup("/<wbr>").join(parts))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(number: float) -> str:
    if number < 1024:
        return count(round(number), "byte")
    for unit in ("KiB", "MiB", "GiB"):  # noqa: B007
        number /= 1024
        if number < 1024:
            break
    return f"{number:,.1f}".removesuffix(".0") + f" {unit}"


def ago(moment: datetime) -> Markup:
    seconds = int((now() - moment).total_seconds())
    if -60 < seconds < 30 * 86_400:
        words = next((f"{count(seconds // span, unit)} ago" for unit, span in _SPANS if seconds >= span), "just now")
    else:
        words = f"{moment.day} {moment:%b %Y}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(moment.isoformat(), f"{moment:%F %R} UTC", words)


def sentence(text: str) -> Markup:
    """A message of ours, in which backticks mark a command."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts)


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
templates.filters.update(name=name, path=path, count=count, size=size, ago=ago, sentence=sentence)
templates.filters.update(revealed=revealed, direction=direction, line_direction=line_direction, signs_kept=signs_kept)
templates.filters.update(one_line=one_line, tag_list=tag_list, shown_side=shown_side, editor_direction=editor_direction)
templates.filters.update(right=right_of, label=label_of)
templates.filters.update(editable=lambda text: Textarea(text).shown)
