"""Which file a link means, and how to spell a link so that it means a given file."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from urllib.parse import quote

from codekeeper.text.data.properties import read_properties
from codekeeper.text.edit.replace import Edited
from codekeeper.text.links.syntax import Link, scan
from codekeeper.text.markup.sections import is_markdown

_UNSAFE_IN_PATH = re.compile(r"""[\s%#?:()<>\[\]\\&"`|$]""")
_UNSAFE_IN_LABEL = re.compile(r"[\\\[\]*_`<>&|$~]")
_ENCODED_LETTER = re.compile(rb"%[89A-Fa-f][0-9A-Fa-f]")


def name_key(path: str) -> str:
    """What a link's path and the name of the file or folder that it means have in common."""
    return _fold(_without_suffix(posixpath.normpath(path).rpartition("/")[2]))


class Targets:
    """Some files' names, and their folders', which end in a slash."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names)
        self._by_key = defaultdict[str, list[str]](list)
        for name in self.names:
            self._by_key[_fold(_without_suffix(name.rpartition("/")[2]))].append(name)
        for folder in {name[: name.rfind("/") + 1] for name in self.names}:
            self.names.update(_folders(folder))
        self._nearest: dict[str, dict[str, tuple[int, bool, str]]] = {}

    def resolve(self, page: str, link: Link) -> str | None:
        """The name of the file or folder. The top folder is `/`."""
        if not (path := link.path):
            return page
        if link.is_wiki and not path.startswith(("/", "./", "../")):
            return self._by_ending(page, path)
        # The folder that a collection's authors knew as the top may have been imported under a prefix.
        bases = _folders(page) if path.startswith("/") else [page[: page.rfind("/") + 1]]
        find = self._caseless if link.is_wiki else self._exact
        return next(filter(None, (find(posixpath.normpath(f"./{base}{path}")) for base in bases)), None)

    def _exact(self, path: str) -> str | None:
        return "/" if path == "." else next((n for n in (path, f"{path}.md", f"{path}/") if n in self.names), None)

    def _caseless(self, path: str) -> str | None:
        found = (name for name in self._ending_in(path) if name.count("/") == path.count("/"))
        return min(found, key=lambda name: (not _is_spelt(name, path), name), default=None)

    def _by_ending(self, page: str, path: str) -> str | None:
        """The fewest steps from the page's folder; then the fewest of them up, and then the same case."""
        if len(self._by_key.get(name_key(path), ())) <= 1:
            return next(self._ending_in(path), None)
        if (nearest := self._nearest.get(path)) is None:
            nearest = {}
            for name in self._ending_in(path):
                for down, folder in enumerate(reversed(_folders(name))):
                    rank = down, not _is_spelt(name, path), name
                    nearest[folder] = min(rank, nearest.get(folder, rank))
            self._nearest[path] = nearest
        ranks = (
            (up + best[0], up, best[2])
            for up, folder in enumerate(reversed(_folders(page)))
            if (best := nearest.get(folder))
        )
        return min(ranks, default=(0, 0, None))[2]

    def _ending_in(self, path: str) -> Iterator[str]:
        ending = f"/{_fold(path)}"
        for name in self._by_key.get(name_key(path), ()):
            if f"/{_fold(_without_suffix(name))}".endswith(ending) or f"/{_fold(name)}".endswith(ending):
                yield name


class Move:
    """Files that change their names at once. `folder` is the old and new name of one that they fill."""

    def __init__(self, before: Targets, renamed: Mapping[str, str], folder: tuple[str, str] | None = None) -> None:
        self.before, self.renamed, self.folder = before, renamed, folder
        self.after = Targets(renamed.get(name, name) for name in before.names if name and not name.endswith("/"))

    @property
    def keys(self) -> set[str]:
        """A link with none of these, on a page that stays, means what it meant."""
        changed = self.before.names ^ self.after.names
        return set(map(name_key, (*changed, *self.renamed, *self.renamed.values())))

    def breaks(self, page: str, link: Link) -> bool:
        """Whether a link on the page with that old name meant a file or folder, and would mean another or none."""
        meant = self._meant(page, link)
        return meant is not None and self.after.resolve(self._new(page), link) != meant

    def changes(self, page: str, link: Link) -> bool:
        """Whether `mend` would."""
        return self._respelt(page, link) is not None

    def mend(self, page: str, text: str) -> Edited | None:
        """The text with every link meaning what it did. Only paths differ. None if one cannot be written."""
        data, links = text.encode(), scan(text).links
        pieces, passed = [], 0
        for link in links:
            if (path := self._respelt(page, link)) is not None:
                pieces += [data[passed : link.start], _written(path, link, data).encode()]
                passed = link.end
        mended = b"".join((*pieces, data[passed:])).decode()
        return Edited(mended, len(pieces) // 2, []) if self._is_sound(page, text, links, mended) else None

    def _new(self, name: str) -> str:
        if self.folder and name.startswith(self.folder[0]):
            return self.folder[1] + name.removeprefix(self.folder[0]) or "/"
        return self.renamed.get(name, name)

    def _meant(self, page: str, link: Link) -> str | None:
        """By its new name. None also for a folder that the move leaves empty."""
        new = (old := self.before.resolve(page, link)) and self._new(old)
        return new if new == "/" or new in self.after.names else None

    def _respelt(self, page: str, link: Link) -> str | None:
        here, path, old = self._new(page), link.path, self.before.resolve(page, link)
        if old is None:
            return self._rebased(page, path) if not link.is_wiki or path.startswith(("./", "../")) else None
        if (meant := self._meant(page, link)) is None or self.after.resolve(here, link) == meant:
            return None
        for spelling in (spellings := list(_spellings(link, old, here, meant))):
            if self.after.resolve(here, link._replace(target=spelling if link.is_wiki else quote(spelling))) == meant:
                return spelling
        return spellings[-1]

    def _rebased(self, page: str, path: str) -> str | None:
        """A relative path to nothing stays aimed at the same place: its file may be on disk only, or out of sight."""
        # A bare word or a template's variable is a placeholder.
        if path.startswith("/") or "{" in path or not ("." in path or "/" in path):
            return None
        place, here = posixpath.normpath(posixpath.join(posixpath.dirname(page), path)), self._new(page)
        place = self._new(place) if self.folder else place
        if posixpath.normpath(posixpath.join(posixpath.dirname(here), path)) == place:
            return None
        return _like(path, relative_path(here, place))

    def _is_sound(self, page: str, old: str, links: list[Link], new: str) -> bool:
        """A name can hold what ends a link, or the quotes round it."""
        again = scan(new).links
        return (
            [link.is_wiki for link in again] == [link.is_wiki for link in links]
            and all(
                self._meant(page, link) in (None, self.after.resolve(self._new(page), mended))
                for link, mended in zip(links, again, strict=True)
            )
            and (read_properties(new) is not None or read_properties(old) is None)
        )


def relative_path(page: str, name: str) -> str:
    here, there = page.split("/")[:-1], [part for part in name.split("/") if part not in ("", ".")]
    shared = len(list(takewhile(lambda parts: parts[0] == parts[1], zip(here, there[:-1], strict=False))))
    return "/".join([".."] * (len(here) - shared) + there[shared:]) or "."


def markdown_link(page: str, name: str) -> str:
    return f"[{escaped(posixpath.splitext(posixpath.basename(name))[0])}]({_quoted(relative_path(page, name))})"


def escaped(label: str) -> str:
    return _UNSAFE_IN_LABEL.sub(r"\\\g<0>", label)


def _spellings(link: Link, old: str, page: str, name: str) -> Iterator[str]:
    """Ways to write the path to `name`, those most like the link's own first. It meant `old`."""
    path = link.path
    is_full = _fold(path) in (_fold(old), _fold(_without_suffix(old)))
    is_short = not is_markdown(path) and (link.is_wiki or is_markdown(old))
    for whole in (_without_suffix(name), name) if is_short else (name,):
        parts = whole.strip("/").split("/")
        if path.startswith("/"):
            top = "".join(f"{part}/" for part in old.strip("/").split("/")[: -len(path.strip("/").split("/"))])
            yield _like(path, "/" + whole.removeprefix(top).strip("/"))
        elif link.is_wiki and not path.startswith(("./", "../")):
            least = len(parts) if is_full and "/" in path else min(path.count("/") + 1, len(parts))
            yield from ("/".join(parts[-count:]) for count in range(least, len(parts) + 1))
        relative = relative_path(page, whole)
        yield _like("./" if link.is_wiki else path, relative).removesuffix("/" * link.is_wiki)


def _like(old: str, path: str) -> str:
    """With the old path's `./` at the start and slash at the end."""
    start = "./" if old.startswith("./") and not path.startswith(("../", "/")) and path not in (".", "..") else ""
    return start + path + "/" * (old.endswith("/") and not path.endswith("/"))


def _written(path: str, link: Link, data: bytes) -> str:
    if link.is_wiki:
        return path
    if _ENCODED_LETTER.search(data, link.start, link.end):
        return quote(path)
    return _quoted(path).replace("%20", " ") if data[link.start - 1] == ord("<") else _quoted(path)


def _quoted(path: str) -> str:
    return _UNSAFE_IN_PATH.sub(lambda found: quote(found[0]), path)


def _folders(name: str) -> list[str]:
    """Those that it is in, from the top one, which is empty."""
    return ["", *(name[: slash.end()] for slash in re.finditer("/", name))]


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if is_markdown(name) else name


def _is_spelt(name: str, path: str) -> bool:
    return name.endswith(path) or _without_suffix(name).endswith(path)


def _fold(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name.casefold())
