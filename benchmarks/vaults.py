"""Links in real Obsidian vaults: those reported broken, and whether 200 random renames and moves keep the rest.

Run it as `python -m benchmarks.vaults FOLDER...`. It works on copies.
"""

import posixpath
import random
import re
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from codekeeper.core import files, links, listings, moves
from codekeeper.core.actors import local_actor
from codekeeper.core.imports import import_paths
from codekeeper.core.records import FileFilter
from codekeeper.core.runtime import Runtime
from codekeeper.settings import Settings

MOVES = 200
PREFIX = "notes/"
# Whatever looks like the path of a link. This is on purpose not the product's own scanner.
PATH = re.compile(r"""(?<=\[\[)[^\]#|\\]*|(?<=\]\()[^)#]*|(?<=\]: )[^\s#]*|(?:(?<=src=")|(?<=href="))[^"#]*""")


def measure(vault, scratch):
    """Print a vault's broken links, and then its figures."""
    copy = shutil.copytree(vault, scratch / "vault")
    (copy / ".obsidian").mkdir(exist_ok=True)
    with closing(Runtime(Settings(home=scratch / "home"))) as runtime:
        actor = local_actor(runtime, via="benchmark")
        list(import_paths(actor, [copy], PREFIX, attachments=True).outcomes)
        edges = links.listed(actor).edges
        broken = [edge for edge in edges if edge.is_broken]
        for edge in broken:
            print(f"  {edge.page}:{edge.link.line}: {edge.link.target} -> {edge.resolved or 'no such file'}")

        before = state(actor)
        chance = random.Random(0)
        mended = sum(move_at_random(actor, chance, turn).links.mended for turn in range(MOVES))
        after = state(actor)

    astray = 0
    for key, (_, meant) in before.items():
        astray += sum(old is not None and old != new for old, new in zip(meant, after[key][1], strict=True))
    altered = sum(before[key][0] != after[key][0] for key in before)
    print(f"{vault}: {len(before)} files, {len(edges)} links, {len(broken)} broken; {mended} mended,")
    print(f"  {astray} links lead elsewhere, {altered} files differ outside their links' paths")


def state(actor):
    """Return each file's content without its links' paths, and the keys of the files that they mean, by its key."""
    found = {file.name: file for file in listings.by_name(actor, FileFilter())}
    meant = {name: [] for name in found}
    for edge in links.listed(actor).edges:
        meant[edge.page].append(found[edge.resolved].key if edge.resolved in found else None)
    contents = {}
    for name, file in found.items():
        contents[name] = PATH.sub("", files.text(actor, file).text) if meant[name] else file.sha256
    return {file.key: (contents[name], meant[name]) for name, file in found.items()}


def move_at_random(actor, chance, turn):
    """Move a folder, or give a file another folder, a new name, or the name that another file has elsewhere."""
    names = [file.name for file in listings.by_name(actor, FileFilter())]
    while True:
        old = chance.choice(names)
        other = chance.choice(names)
        folder, base = posixpath.split(old)
        other_folder = posixpath.dirname(other)
        suffix = posixpath.splitext(base)[1]
        if chance.random() < 0.1 and f"{folder}/" != PREFIX:
            return moves.rename(actor, f"{folder}/", f"{other_folder}/תיק {turn}/")
        twin = posixpath.splitext(posixpath.basename(other))[0] + suffix
        new = chance.choice([f"{other_folder}/{base}", f"{folder}/Dana's {turn}{suffix}", f"{folder}/{twin}"])
        if suffix and new.casefold() not in map(str.casefold, names):
            return moves.rename(actor, old, new)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(argument), Path(folder))
