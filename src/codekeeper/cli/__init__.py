"""The `codekeeper` command is a thin layer over the core and the tools, with a module for each group of commands."""

import sys

from codekeeper import __version__

INTERRUPTED = 130


def main() -> None:
    """Run the command that the arguments name. Importing is most of its time, so only what it needs is imported."""
    arguments = sys.argv[1:]
    try:
        if arguments == ["--version"]:
            print(__version__)
        elif arguments[:1] == ["hook"] and "--help" not in arguments:
            from codekeeper.cli import hook

            hook.main(arguments[1:])
        else:
            _run(arguments[0] if arguments else "")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _run(command: str) -> None:
    from codekeeper.logs import start_logging
    from codekeeper.startup import uncollected

    # A command tells its user what went wrong. Those that run a server start the full log themselves.
    start_logging("ERROR")
    with uncollected():
        from codekeeper.cli.groups import program_for

        app = program_for(command)
    app(prog_name="codekeeper")
