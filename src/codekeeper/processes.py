"""Starting a worker process that runs this same CodeKeeper."""

import sys
from pathlib import Path


def python_command(code: str, *arguments: str) -> list[str]:
    """`code` finds the arguments in `sys.argv`, from 1 on.

    It has this process's import path without the current directory, which may be a stranger's repository.
    """
    folders = [Path(entry) for entry in sys.path]
    elsewhere = [folder for folder in folders if folder.is_absolute() and folder.exists() and not folder.samefile(".")]
    path = [str(folder) for folder in (*elsewhere, Path(__file__).parents[1])]
    boot = f"import sys; sys.path[:] = sys.argv[{len(arguments) + 1}:]; {code}"
    return [sys.executable, "-I", "-c", boot, *arguments, *path]
