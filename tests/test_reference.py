import re
from itertools import combinations
from typing import get_args

import pytest

from codekeeper.refusal import Refusal
from codekeeper.refusal_codes import Code
from codekeeper.settings import Settings
from codekeeper.tools.framework.modes import MODES, OPTIONS, check_modes
from scripts.reference_pages import FOLDER, commands, pages


@pytest.mark.parametrize("name", ["tools.md", "commands.md", "settings.md", "refusals.md"])
def test_the_reference_is_current(name):
    assert (FOLDER / name).read_text(encoding="utf-8") == pages()[name], "Run scripts/reference."


def test_every_command_argument_and_setting_is_explained():
    silent = [path for path, command in commands() if not command.help]
    silent += [f"{path}: {each.name}" for path, command in commands() for each in command.params if not each.help]
    silent += [name for name, field in Settings.model_fields.items() if not field.description]
    assert silent == []


def test_every_refusal_code_is_explained_once():
    assert re.findall(r"^\| `(\w+)` \| \S", pages()["refusals.md"], re.M) == list(get_args(Code))


def test_the_codes_that_are_made_of_modes_are_declared():
    for given in combinations([*MODES, *OPTIONS], 2):
        try:
            check_modes(set(given))
        except Refusal as refusal:
            assert refusal.code in get_args(Code)
