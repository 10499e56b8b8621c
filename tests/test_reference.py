import pytest

from codekeeper.settings import Settings
from scripts.reference_pages import FOLDER, commands, pages


@pytest.mark.parametrize("name", ["tools.md", "commands.md", "settings.md"])
def test_the_reference_is_current(name):
    assert (FOLDER / name).read_text(encoding="utf-8") == pages()[name], "Run scripts/reference."


def test_every_command_argument_and_setting_is_explained():
    silent = [path for path, command in commands() if not command.help]
    silent += [f"{path}: {each.name}" for path, command in commands() for each in command.params if not each.help]
    silent += [name for name, field in Settings.model_fields.items() if not field.description]
    assert silent == []
