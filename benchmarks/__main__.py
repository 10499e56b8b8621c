"""Runs the benchmarks and prints a Markdown table for each. Exits with 1 if a target was missed."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from benchmarks.results import HEADER
from benchmarks.servers import CACHE
from codekeeper.search.meaning.model import DEFAULT_MODEL

NAMES = (
    "calls",
    "memory",
    "storage",
    "startup",
    "load",
    "scale",
    "large",
    "neighbours",
    "growth",
    "search",
    "ranked",
    "languages",
    "bulk",
    "review",
    "sync",
    "linked",
    "links",
    "pdfs",
    "tasks",
)


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    choices = f"any of {', '.join(NAMES)}; by default all. Or `retrieval FOLDER...`, for sets of questions"
    parser.add_argument("names", nargs="*", metavar="NAME", help=choices)
    about_model = "for retrieval, languages and ranked: also with this model, or the default one"
    parser.add_argument("--model", nargs="?", const=DEFAULT_MODEL, metavar="NAME", help=about_model)
    options = parser.parse_args()
    names, arguments = options.names or NAMES, dict.fromkeys(("ranked", "languages"), (options.model,))
    if names[0] == "retrieval":
        if len(names) == 1:
            parser.error("retrieval takes the folders of one or more sets of questions")
        arguments = {"retrieval": ([Path(name) for name in names[1:]], options.model)}
        names = names[:1]
    elif not set(names) <= set(NAMES):
        parser.error(f"choose among {', '.join(NAMES)}")
    CACHE.mkdir(exist_ok=True)
    missed = False
    for name in names:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n### {name}\n\n{module.__doc__}\n\n{HEADER}", flush=True)
        # Not in the system's temporary folder, which may be memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            for result in module.run(Path(scratch), *arguments.get(name, ())):
                print(result.row(), flush=True)
                missed |= result.missed
    sys.exit(missed)


main()
