"""This module keeps SQLite off network disks, where its locks and its log do not work and writes can be lost."""

import os
import re
from pathlib import Path

from codekeeper.refusal import Refusal

_MOUNTS = Path("/proc/self/mounts")
_NETWORK_DISK = re.compile(
    r"nfs\d?|cifs|smb\w*|9p|afs|ceph|lustre|virtiofs|fuse\.(sshfs|glusterfs|rclone|s3fs|gcsfuse)"
)


def refuse_network_disk(store_file: Path) -> None:
    """Refuse a store on a network disk, as far as Linux's table of mounts or a path on Windows shows one."""
    path = store_file.resolve()
    if _NETWORK_DISK.fullmatch(_file_system_of(path)) or path.drive.startswith("\\\\"):
        raise Refusal(
            "store_on_network_disk",
            f"{path} is on a network disk, where SQLite can damage it. Stop every CodeKeeper server, move the folder "
            f"{path.parent} to a local disk, and point CODEKEEPER_HOME (or CODEKEEPER_DATABASE_URL, if you set that) "
            "at the new place. For several hosts, use PostgreSQL.",
        )


def is_local_disk(path: Path) -> bool:
    """Tell whether every change at a path goes through this machine's kernel, as far as Linux's mounts show."""
    kind = _file_system_of(path)
    return bool(kind) and not _NETWORK_DISK.fullmatch(kind) and not kind.startswith(("fuse", "drvfs", "vboxsf"))


def _file_system_of(path: Path) -> str:
    if not _MOUNTS.exists():
        return ""
    kinds = {}
    for line in os.fsdecode(_MOUNTS.read_bytes()).splitlines():
        _, folder, kind, *_ = line.split(" ")
        kinds[Path(folder.replace("\\040", " "))] = kind
    return next((kinds[place] for place in (path, *path.parents) if place in kinds), "")
