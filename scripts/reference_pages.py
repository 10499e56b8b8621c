"""The pages of docs/reference, from the same definitions that the program runs on."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from codekeeper import refusal_codes
from codekeeper.cli.app import app
from codekeeper.core.actors import TOOLSETS
from codekeeper.settings import ENV_PREFIX, Settings
from codekeeper.tools.framework.tool import Tool
from codekeeper.tools.registry import TOOLS

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "reference"
NOTICE = "<!-- Written by scripts/reference. Change the code, then run that. -->"


def pages() -> dict[str, str]:
    blocks = {"tools.md": _tools(), "commands.md": _commands(), "settings.md": _settings(), "refusals.md": _refusals()}
    return {name: "\n\n".join(filter(None, [NOTICE, *page])) + "\n" for name, page in blocks.items()}


def _tools() -> Iterator[str]:
    yield "# Tools"
    yield "Each description is the one that an agent reads. A tool that writes needs a token that can write."
    rows = ((f"[`{name}`](#{name})", _toolsets(tool), "yes" if tool.writes else "") for name, tool in TOOLS.items())
    yield _table(("Tool", "Toolset", "Writes"), rows)
    for name, tool in TOOLS.items():
        yield f"## {name}"
        yield tool.description
        yield _table(("Argument", "Type", "Default", "Notes"), _arguments(tool.schema))


def _toolsets(tool: Tool) -> str:
    return ", ".join(name for name in TOOLSETS if name in tool.toolsets)


def _arguments(schema: dict[str, Any], within: str = "") -> Iterator[Sequence[str]]:
    for name, field in schema.get("properties", {}).items():
        default = "required" if name in schema.get("required", ()) else _value(field.get("default"))
        yield f"`{within}{name}`", _type(field), default, field.get("description", "")
        yield from _arguments(field.get("items", {}), f"{within}{name}[].")


def _type(field: dict[str, Any]) -> str:
    if "enum" in field:
        return " or ".join(map(_value, field["enum"]))
    return f"list of {_type(field['items'])}" if "items" in field else field["type"]


def commands(command: Any = None, path: str = "codekeeper") -> Iterator[tuple[str, Any]]:
    """Every command and group, with the words that run it."""
    command = command or typer.main.get_command(app)
    yield path, command
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, f"{path} {name}")


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield "A refusal is one line on stderr and exit status 1. Wrong usage exits with 2, and Ctrl-C with 130."
    for path, command in commands():
        usage = command.collect_usage_pieces(command.context_class(command))
        yield f"## {path}"
        yield f"`{' '.join([path, *usage])}`"
        yield inspect.cleandoc(command.help or "")
        yield _table(("Argument", "Default", "Meaning"), map(_parameter, command.params))


def _parameter(parameter: Any) -> Sequence[str]:
    if parameter.param_type_name == "argument":
        spelled = (parameter.metavar or parameter.name.upper()).strip("[]")
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
        spelled = ", ".join([*parameter.opts, *parameter.secondary_opts]) + value
    default = "required" if parameter.required else "" if parameter.default is False else _value(parameter.default)
    return f"`{spelled}`", default, parameter.help or ""


def _settings() -> Iterator[str]:
    yield "# Settings"
    yield "Each is an environment variable. `Keeper` and `create_app` also take them, in lower case with no prefix."
    rows = ((f"`{ENV_PREFIX}{name.upper()}`", *_setting(field)) for name, field in Settings.model_fields.items())
    yield _table(("Variable", "Default", "Meaning"), rows)


def _refusals() -> Iterator[str]:
    yield "# Refusal codes"
    yield "A refusal has a code for programs, under `error`, and a `hint` that says what to do. New codes may appear."
    source = inspect.getsource(refusal_codes)
    for heading, group in re.findall(r'^    # (.*)\n((?:    ".*\n)+)', source, re.MULTILINE):
        yield f"## {heading}"
        rows = ((f"`{code}`", meaning) for code, meaning in re.findall(r'"(\w+)",  # (.*)', group))
        yield _table(("Code", "Meaning"), rows)


def _setting(field: FieldInfo) -> tuple[str, str]:
    # What a factory gives may depend on the machine.
    return "" if field.default_factory else _value(field.default), field.description or ""


def _value(value: Any) -> str:
    plain = to_jsonable_python(value)
    return "" if plain in (None, "", []) else f"`{plain if isinstance(plain, str) else json.dumps(plain)}`"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    if not body:
        return ""
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *body])


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
