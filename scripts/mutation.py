"""Have Cosmic Ray make small wrong changes to one area of the code, and list those that the tests miss."""

import argparse
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from cosmic_ray.work_db import use_db
from cosmic_ray.work_item import WorkerOutcome, WorkResult

ROOT = Path(__file__).resolve().parent.parent
AREAS = tomllib.loads((ROOT / "scripts" / "mutation.toml").read_text(encoding="utf-8"))
SECONDS_FOR_A_MUTANT = 600
# Nearly every `|` here is in a type or joins two dictionaries, where another operator only raises an error.
NOISY_OPERATOR = "core/ReplaceBinaryOperator_BitOr_"


def main() -> None:
    """Run the area that the command line names."""
    parser = argparse.ArgumentParser(prog="scripts/mutate", description=__doc__)
    parser.add_argument("area", choices=AREAS)
    parser.add_argument("--sample", type=int, default=50, metavar="N", help="how many mutants to try; by default 50")
    parser.add_argument("--seed", type=int, default=0, help="for another sample")
    options = parser.parse_args()

    # Cosmic Ray edits the source in place, so it works on a copy.
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        for folder in ("src", "tests", "scripts"):
            shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("node_modules", "__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        (copy / "area.toml").write_text(configuration(AREAS[options.area]), encoding="utf-8")

        run(copy, "cosmic-ray", "baseline", "area.toml")
        run(copy, "cosmic-ray", "init", "area.toml", "mutants.sqlite")
        keep_sample(copy / "mutants.sqlite", options.sample, options.seed)
        run(copy, "cosmic-ray", "exec", "area.toml", "mutants.sqlite")
        sys.exit(report(copy / "mutants.sqlite") > 0)


def configuration(area: dict[str, list[str]]) -> str:
    """Write Cosmic Ray's configuration for an area."""
    modules = [f"src/codekeeper/{module}" for module in area["modules"]]
    command = [sys.executable, "-m", "pytest", "-xq", "-k", "not postgresql", "-m", "not slow", *area["tests"]]
    lines = [
        "[cosmic-ray]",
        f"module-path = {json.dumps(modules)}",
        f"test-command = {json.dumps(shlex.join(command))}",
        f"timeout = {SECONDS_FOR_A_MUTANT}",
        "excluded-modules = []",
        'distributor = { name = "local" }',
    ]
    return "\n".join(lines)


def run(copy: Path, program: str, *arguments: str) -> None:
    """Run one of the environment's programs, so that it imports the copy's source."""
    environment = os.environ | {"PYTHONPATH": str(copy / "src")}
    subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=copy, env=environment, check=True)


def keep_sample(session: Path, count: int, seed: int) -> None:
    """Mark all mutants but a random few as skipped."""
    with use_db(session) as database:
        everything = sorted(database.pending_work_items, key=lambda item: repr(item.mutations))
        useful = [item.job_id for item in everything if not item.mutations[0].operator_name.startswith(NOISY_OPERATOR)]
        chosen = set(random.Random(seed).sample(useful, min(count, len(useful))))
        skipped = [item.job_id for item in everything if item.job_id not in chosen]
        database.set_multiple_results(skipped, WorkResult(worker_outcome=WorkerOutcome.SKIPPED))


def report(session: Path) -> int:
    """Print each mutant that survived, and return how many did."""
    with use_db(session) as database:
        tried = [result for _, result in database.results if result.worker_outcome != WorkerOutcome.SKIPPED]
    survivors = [result for result in tried if not result.is_killed]
    for result in survivors:
        print(result.diff)
    print(f"The tests noticed {len(tried) - len(survivors)} of {len(tried)} mutants.")
    return len(survivors)


if __name__ == "__main__":
    main()
