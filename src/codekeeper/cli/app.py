"""This is the program with every command, for whatever lists them or runs many in one process."""

from codekeeper.cli.groups import program_for

app = program_for()
