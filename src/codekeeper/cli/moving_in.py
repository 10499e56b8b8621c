"""What `import` does with a backup of the original CodeKeeper."""

from collections import Counter
from pathlib import Path

from codekeeper.cli.context import acting_as
from codekeeper.cli.output import print_json, say, warn


def is_backup(path: Path) -> bool:
    """By its name, so that a damaged one is refused with the cause."""
    return path.suffix.lower() == ".zip" and not path.is_dir()


def move_in(path: Path, user: str, as_json: bool) -> bool:
    """Whether everything that has a counterpart here arrived."""
    from codekeeper.moving_in import import_backup

    with acting_as(user) as (runtime, caller):
        report = import_backup(runtime.store, caller.author, path)
    if as_json:
        print_json(report)
        return not report.left
    for each in report.unsupported:
        say(f"not carried: {each.what}: {each.why}")
    for each in report.left:
        warn(f"left: {each.what}: {each.why}")
    already = f" Already here: {_counted(report.already_here)}." if report.already_here else ""
    say(f"Imported {_counted(report.carried) or 'nothing'}.{already}")
    return not report.left


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {kind.removesuffix('s') if count == 1 else kind}" for kind, count in counts.items())
