"""The `codekeeper` command: a thin layer over the store and the tools, a module to a group of commands."""

import sys

from codekeeper.refusal import Refusal


def main() -> None:
    from codekeeper.cli.app import app

    try:
        app(prog_name="codekeeper")
    except Refusal as refusal:
        sys.exit(f"codekeeper: {refusal.hint} ({refusal.code})")
