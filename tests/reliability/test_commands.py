"""The commands that reach only the store, with words made from their own parameters."""

from collections import Counter

import pytest
import typer

from codekeeper.cli.app import app
from tests.reliability.arguments import NUMBERS, PIECES
from tests.worlds import World

# The others take a path or an address, or run until they are stopped.
FUZZED = [
    "ls",
    "cat",
    "search",
    "grep",
    "links",
    "log",
    "diff",
    "share",
    "replace",
    "mv",
    "undo",
    "restore",
    "rm",
    "unshare",
]
# No shell can pass NUL, and this is how Python hands over a byte that is not UTF-8.
WORDS = [*(piece for piece in PIECES if piece != "\0"), "\udce9", "x" * 5_000, *map(str, NUMBERS)]


def plausible(world):
    """By the parameter's name. Any other that takes a value gets a small number."""
    names = [world.values["file_name"]] * 3 + [world.place, "/shared/guest/", "code.py"]
    changes = world.agent.ok("list_changes")["changes"]
    return {
        **dict.fromkeys(("name", "prefix", "folder"), names),
        **dict.fromkeys(("query", "words", "old", "new"), ("needle", "filler", "l+")),
        "new_name": (world.values["new_name"], "moved/", "/"),
        **dict.fromkeys(("change_id", "which"), tuple(row["change_id"] for row in changes[-3:])),
        "user": ["owner", "guest"],
        "other": ["guest"],
        "scope": ["files", "notes"],
        "run": [changes[-1]["run"]],
        "repo": ["project"],
        "glob": ["*.md", "!*.py"],
    }


def words_for(command, known, chance):
    wildness = chance.choice((0, 0, 0.3, 0.8))

    def value(parameter):
        if chance.random() < wildness:
            return "".join(chance.choices(WORDS, k=chance.randint(1, 2)))
        return chance.choice(known.get(parameter.name, ("1", "2")))

    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each not in arguments and chance.random() < 0.2]
    flags = [each.opts[0] if each.is_flag else f"{each.opts[0]}={value(each)}" for each in options]
    return [*flags, "--", *(value(each) for each in arguments if each.required or chance.random() < 0.8)]


@pytest.mark.database("sqlite")
def test_no_words_end_a_command_in_a_traceback_or_leave_the_store_unsound(
    agent, runtime, user, cli, tmp_path, chance, times
):
    world, commands, outcomes = World(agent, runtime, tmp_path, "notes/"), typer.main.get_command(app), Counter()
    user("guest")
    for _ in range(times(5, 60)):
        known = plausible(world)
        for name in FUZZED:
            words = words_for(commands.commands[name], known, chance)
            try:
                outcomes[name, cli.run(name, *words).exit_code] += 1
            except Exception as error:
                raise AssertionError(f"{name} {words!r:.600}") from error
        world.renew()
    print(sorted(outcomes.items()))
    assert {code for _, code in outcomes} <= {0, 1, 2}
    assert len({name for name, code in outcomes if code == 0}) >= len(FUZZED) * times(0.5, 1)
    cli.ok("check")
