"""However a command fails, it says why in one line and exits with 1."""

import re
from typing import Any

import typer
from typer.core import TyperGroup

from codekeeper.cli.output import warn
from codekeeper.refusal import Refusal

# Hints are written for agents. A person is told the command in place of the tool or its argument.
_FOR_PEOPLE = {
    "codekeeper_list_files": "`codekeeper ls`",
    "codekeeper_restore_file": "`codekeeper restore`",
    "send version": "give --version",
    "See `changes`, and send yours again with file.content_sha256": "`codekeeper diff` shows the change",
    "; or read that file, then edit it or save over it with expected_content_sha256": "",
    "Name the file's encoding": "Name its encoding with --encoding",
    "or use UTF-8": "or write the file as UTF-8 with `codekeeper cat`",
}
_FOR_AGENTS = re.compile("|".join(map(re.escape, _FOR_PEOPLE)))


def reworded(hint: str) -> str:
    return _FOR_AGENTS.sub(lambda found: _FOR_PEOPLE[found[0]], hint)


def explain(refusal: Refusal) -> str:
    sentences = [reworded(refusal.hint)]
    if suggestions := refusal.details.get("suggestions"):
        sentences.append(f"Did you mean {' or '.join(map(str, suggestions))}?")
    for problem in refusal.details.get("problems", ()):
        if problem["msg"] != refusal.hint:
            sentences.append(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}")
    line = " ".join(sentences).replace("`max`", str(refusal.details.get("max", "`max`")))
    return f"{line} ({refusal.code})"


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            reason = explain(refusal)
        except BrokenPipeError:
            raise  # The reader has what it wanted, and Typer ends quietly.
        except OSError as error:
            reason = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        except Exception as error:
            # The store's library wraps the error of a value that it could not encode.
            if not isinstance(error.__cause__ or error, UnicodeEncodeError):
                raise
            reason = "An argument or a setting holds bytes that are not UTF-8."
        warn(f"codekeeper: {reason}")
        raise typer.Exit(1)
