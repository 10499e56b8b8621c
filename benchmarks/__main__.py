"""Runs the benchmarks and prints a Markdown table for each. Exits with 1 if a target was missed."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from benchmarks.results import HEADER
from benchmarks.servers import CACHE

NAMES = ("calls", "storage", "startup", "load", "scale", "large", "neighbours", "growth", "search", "bulk", "tasks")


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default all")
    names = parser.parse_args().names or NAMES
    if not set(names) <= set(NAMES):
        parser.error(f"choose among {', '.join(NAMES)}")
    CACHE.mkdir(exist_ok=True)
    missed = False
    for name in names:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n### {name}\n\n{module.__doc__}\n\n{HEADER}", flush=True)
        # Not in the system's temporary folder, which may be memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            for result in module.run(Path(scratch)):
                print(result.row(), flush=True)
                missed |= result.missed
    sys.exit(missed)


main()
