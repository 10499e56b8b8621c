"""The `codekeeper` command, run in this process."""

import json
import os
from functools import cache

from typer import testing

from codekeeper.cli.app import app
from tests.servers import environment

# Typer would build every command anew for each run, which takes longer than most of them do.
testing._get_command = cache(testing._get_command)


class CommandLine:
    def __init__(self, settings):
        self.settings = settings

    def run(self, *arguments, input=None, **settings):
        variables = environment(self.settings, **settings)
        words = [os.fspath(argument) if isinstance(argument, os.PathLike) else str(argument) for argument in arguments]
        return testing.CliRunner().invoke(app, words, input=input, env=variables, catch_exceptions=False)

    def ok(self, *arguments, **options):
        """The bytes on stdout."""
        result = self.run(*arguments, **options)
        assert result.exit_code == 0, result.output
        return result.stdout_bytes

    def json(self, *arguments, **options):
        return json.loads(self.ok(*arguments, "--json", **options))

    def refused(self, *arguments, **options):
        """The one line on stderr."""
        result = self.run(*arguments, **options)
        assert result.exit_code == 1, result.output
        (line,) = result.stderr.splitlines()
        return line

    def put(self, name, text, *options):
        return self.json("put", name, *options, input=text.encode())["file"]

    def names(self, *options):
        return [file["file_name"] for file in self.json("ls", *options)]


def plant(folder, files):
    for name, data in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
