"""The `codekeeper` command: a thin layer over the store and the tools, a module to a group of commands."""

import sys

from codekeeper.logs import start_logging
from codekeeper.startup import uncollected

INTERRUPTED = 130


def main() -> None:
    # A command tells its user what went wrong. Those that run a server start the full log themselves.
    start_logging("ERROR")
    try:
        with uncollected():
            # A client is waiting, and has no use for the other commands.
            if sys.argv[1:2] == ["stdio"]:
                from codekeeper.cli.serving import app
            else:
                from codekeeper.cli.app import app

        app(prog_name="codekeeper")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
