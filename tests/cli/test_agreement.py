"""The commands agree with each other."""

import json

import pytest

from scripts.reference_pages import commands

pytestmark = pytest.mark.database("sqlite")


@pytest.mark.parametrize("flags", [["-s"], ["-i"], ["-i", "-w"], ["-s", "--word"], ["-s", "-E"], ["-i", "-g", "a*"]])
def test_grep_and_replace_find_the_same_with_the_same_flags(cli, flags):
    for name in ("a", "b"):
        cli.put(name, "c.t\nC.T\nc.ts\ncat\n")
    found = {
        each["path"]: each["count"]
        for each in map(json.loads, cli.ok("grep", "c.t", "-c", "--json", *flags).splitlines())
    }
    assert cli.json("replace", "c.t", "dog", "--dry-run", *flags)["counts"] == found


def test_every_command_reports_a_refusal_as_json(cli):
    refused = 0
    for path, command in commands():
        options = {option for parameter in command.params for option in parameter.opts}
        if {"--json", "--user"} <= options:
            required = ["x" for each in command.params if each.required]
            result = cli.run(*path.split()[1:], *required, "--json", "--user", "nobody", input=b"x")
            if result.stderr.startswith("codekeeper: "):
                assert result.stdout, path
                answer = json.loads(result.stdout)
                assert answer["ok"] is False and result.stderr.endswith(f"({answer['error']})\n"), path
                refused += 1
    assert refused > 12
