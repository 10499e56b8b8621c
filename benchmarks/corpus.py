"""A large tree of real text: the source of some packages from PyPI."""

import subprocess
import sys
import zipfile

from benchmarks.servers import CACHE
from codekeeper.text.match.globs import is_vendored
from codekeeper.text.secrets import SecretPaths

PACKAGES = (
    "django==5.2",
    "moto==5.1.4",
    "networkx==3.4.2",
    "pygments==2.19.1",
    "sphinx==8.1.3",
    "sympy==1.14.0",
    "transformers==4.51.3",
    "twisted==24.11.0",
    "wagtail==6.4.1",
)


def files():
    """(path, content) of each text file that CodeKeeper's search and a grep would both look at."""
    wheels, secrets = CACHE / "wheels", SecretPaths()
    if len(list(wheels.glob("*.whl"))) < len(PACKAGES):
        download = ["download", "--quiet", "--no-deps", "--only-binary", ":all:", "--dest", wheels]
        subprocess.run([sys.executable, "-m", "pip", *download, *PACKAGES], check=True, stderr=subprocess.DEVNULL)
    for wheel in sorted(wheels.glob("*.whl")):
        with zipfile.ZipFile(wheel) as archive:
            for path in archive.namelist():
                if not (path.endswith("/") or is_vendored(path) or secrets.hides(path)):
                    data = archive.read(path)
                    if b"\0" not in data and data.decode(errors="ignore").encode() == data:
                        yield path, data


def plant(folder, contents):
    """Returns how many bytes it wrote."""
    size = 0
    for path, data in contents:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        size += (folder / path).write_bytes(data)
    return size
