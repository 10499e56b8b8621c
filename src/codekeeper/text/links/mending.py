"""This module keeps links leading where they did, when files move or a heading gets another title."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from codekeeper.text.data.properties import read_properties
from codekeeper.text.edit.replace import Edited
from codekeeper.text.links.anchors import OWN_ANCHOR, Anchors, anchor_key
from codekeeper.text.links.scanning import scan
from codekeeper.text.links.spelling import like, names_it, place_of, relative_path, spellings, written
from codekeeper.text.links.syntax import Link
from codekeeper.text.links.targets import RELATIVE_STARTS, Targets, name_key

# Obsidian leaves these out of a link to a heading.
_NOT_IN_FRAGMENT = re.compile(r"[#|^:\\\[\]]|%%")


class Respelling(NamedTuple):
    """A respelling is a link's new path and fragments, with the name of the file that they tell of."""

    path: str
    fragments: list[str]
    target: str


@dataclass(frozen=True)
class Audiences:
    """An audience reads only a part of an owner's files. Each is given by the folders that it reads."""

    folders: Sequence[tuple[str, ...]] = ()

    def following(self, moves: Sequence[tuple[str, str]]) -> "Audiences":
        """Return these audiences, and each as it is if it follows some folders' moves. It then knows both names."""
        followers = []
        for folders in self.folders:
            moved = [
                new + folder.removeprefix(old) for old, new in moves for folder in folders if folder.startswith(old)
            ]
            if moved:
                followers.append((*folders, *moved))
        return Audiences([*self.folders, *followers])

    def may_read(self, page: str, link: Link, new: Respelling) -> bool:
        """Tell whether all who read the page may read the link's new spelling."""
        for folders in self.folders:
            if not page.startswith(folders) or new.target.startswith(folders):
                continue
            # They know what the link says now, the page's own name, and the names of their folders.
            known = {name_key(part) for path in (link.path, page, *folders, "./..") for part in path.split("/")}
            tells_no_name = known.issuperset(map(name_key, new.path.split("/")))
            if not tells_no_name or new.fragments != link.fragments:
                return False
        return True


class Mender(ABC):
    """A mender repairs the links that one change breaks. Pages are given by the names that they had before it."""

    def __init__(self, audiences: Audiences) -> None:
        self._audiences = audiences

    @abstractmethod
    def breaks(self, page: str, link: Link) -> bool:
        """Tell whether a link led somewhere, and as it is written would lead elsewhere or nowhere."""

    @abstractmethod
    def respelling(self, page: str, link: Link) -> Respelling | None:
        """Return how a link must be written now, or None if it needs no change or no spelling would do."""

    def new_name(self, name: str) -> str:
        """Return the name that a file or folder has after the change."""
        return name

    def new_page(self, page: str) -> str:
        """Return the name of the page that holds a page's links after the change."""
        return self.new_name(page)

    def mending(self, page: str, link: Link) -> Respelling | None:
        """Return a link's new spelling, unless that would tell some reader of the page what they may not see."""
        new = self.respelling(page, link)
        if new and self._audiences.may_read(self.new_page(page), link, new):
            return new
        return None

    def mend(self, page: str, text: str) -> Edited | None:
        """Return the text with its links mended and no other byte changed, or None if a link cannot be written."""
        data = text.encode()
        splices = []
        expected = []
        count = 0
        for link in scan(page, text).links:
            new = self.mending(page, link)
            if new is None:
                expected.append((link.syntax, link.path, link.fragments))
                continue
            count += 1
            expected.append((link.syntax, new.path, new.fragments))
            if new.path != link.path:
                splices.append((link.path_span, written(new.path, link, data, link.path_span)))
            if new.fragments != link.fragments:
                fragments = (written(fragment, link, data, link.fragment_span) for fragment in new.fragments)
                splices.append((link.fragment_span, "#".join(fragments)))

        pieces = []
        passed = 0
        for (start, end), piece in sorted(splices):
            pieces += [data[passed:start], piece.encode()]
            passed = end
        mended = b"".join([*pieces, data[passed:]]).decode()

        # A name can hold what ends a link, or the quotes round it.
        found = [(link.syntax, link.path, link.fragments) for link in scan(page, mended).links]
        spoils_front_matter = read_properties(mended) is None and read_properties(text) is not None
        if found != expected or spoils_front_matter:
            return None
        return Edited(mended, count, [])


class MoveMender(Mender):
    """This mender is for files that all change their names at once."""

    def __init__(
        self,
        before: Targets,
        renamed: Mapping[str, str],
        audiences: Audiences,
        *,
        folder: tuple[str, str] | None,
        roots: Mapping[str, bool],
        visible_folders: tuple[str, ...],
    ) -> None:
        """Describe a move. `folder` has the old and new name of one that moves whole, and `roots` are those after it.

        `before` holds only the files that are in `visible_folders`.
        """
        super().__init__(audiences)
        self.before = before
        self.after = Targets((renamed.get(name, name) for name in before.files), roots)
        self.renamed = renamed
        self._folder = folder
        self._visible_folders = visible_folders

    @property
    def keys(self) -> set[str]:
        """Return the `name_key`s that matter. A link with none of them, on a page that stays, means what it meant."""
        changed = self.before.names ^ self.after.names
        return set(map(name_key, (*changed, *self.renamed, *self.renamed.values())))

    def new_name(self, name: str) -> str:
        """Return the name that a file or folder has after the move."""
        if self._folder and name.startswith(self._folder[0]):
            return self._folder[1] + name.removeprefix(self._folder[0]) or "/"
        return self.renamed.get(name, name)

    def breaks(self, page: str, link: Link) -> bool:
        """Tell whether a link led to a file that is still there, and as it is written would now miss it."""
        old = self.before.resolve(page, link)
        # A folder that the move leaves empty is gone, like a deleted file.
        if old is None or self.new_name(old) not in self.after.names:
            return False
        return self.after.resolve(self.new_page(page), link) != self.new_name(old)

    def respelling(self, page: str, link: Link) -> Respelling | None:
        """Return the path most like the link's own that leads to its file alone, if it needs a new one."""
        old = self.before.resolve(page, link)
        if old is None:
            return self._rebased(page, link)
        here = self.new_page(page)
        meant = self.new_name(old)
        if meant not in self.after.names or not (self.breaks(page, link) or self._weakens(page, link, old)):
            return None
        was = (self.before.root_of(page), page, old)
        for path in spellings(link, was, (self.after.root_of(here), here, meant)):
            if self.after.candidates(here, path, link.syntax) == [meant]:
                return Respelling(path, link.fragments, meant)
        return None

    def _weakens(self, page: str, link: Link, old: str) -> bool:
        """Tell whether a link would still find its file only by luck: among equals, or by a wrong relative path."""
        here = self.new_page(page)
        path = link.path
        if len(self.after.candidates(here, path, link.syntax)) > 1:
            return len(self.before.candidates(page, path, link.syntax)) == 1
        if not path.startswith(RELATIVE_STARTS) or not names_it(place_of(page, path), old):
            return False
        return not names_it(place_of(here, path), self.new_name(old))

    def _rebased(self, page: str, link: Link) -> Respelling | None:
        """Keep a relative path to nothing aimed at its place, since its file may be on disk only, or not visible."""
        path = link.path
        is_relative = path.startswith(RELATIVE_STARTS)
        if link.syntax == "card" or path.startswith("/") or (link.is_wiki and not is_relative):
            return None
        # A bare word or a template's variable is a placeholder.
        if "{" in path or not ("." in path or "/" in path):
            return None
        place = place_of(page, path)
        root = self.before.root_of(page)
        if root.is_vault and (not is_relative or place.startswith(self._visible_folders)):
            return None

        here = self.new_page(page)
        new_place = place
        if self._folder:
            new_place = self.new_name(place)
        stays_in_root = place.startswith(root.folder) and new_place.startswith(self.after.root_of(here).folder)
        if not stays_in_root or place_of(here, path) == new_place:
            return None
        return Respelling(like(path, relative_path(here, new_place)), link.fragments, new_place)


class TextMoveMender(MoveMender):
    """This mender is for a text that moves from one page into another, while every file keeps its name."""

    def __init__(
        self,
        before: Targets,
        destination: str,
        audiences: Audiences,
        *,
        own_anchors: Anchors | None,
        visible_folders: tuple[str, ...],
    ) -> None:
        """Describe the move. `own_anchors` are those in the text, or None if it is a whole page."""
        super().__init__(before, {}, audiences, folder=None, roots=before.roots, visible_folders=visible_folders)
        self.after = Targets(before.files | {destination}, before.roots)
        self._destination = destination
        self._own_anchors = own_anchors

    def new_page(self, page: str) -> str:
        """Return the page that the text moves into."""
        return self._destination

    def breaks(self, page: str, link: Link) -> bool:
        """Tell whether a link led to a file, and from the other page would miss it."""
        return not self._leads_into_text(link) and super().breaks(page, link)

    def respelling(self, page: str, link: Link) -> Respelling | None:
        """Return the path that leads to a link's file from the other page, if it needs a new one."""
        if self._leads_into_text(link):
            return None
        if link.path or link.is_wiki:
            return super().respelling(page, link)
        # An address that had no path has no style to keep, and GitHub needs the suffix.
        path = relative_path(self._destination, page)
        if self.after.candidates(self._destination, path, link.syntax) == [page]:
            return Respelling(path, link.fragments, page)
        return None

    def _leads_into_text(self, link: Link) -> bool:
        """Tell whether a link is only a `#part` that moves along with it."""
        if link.path:
            return False
        return self._own_anchors is None or not link.fragment or self._own_anchors.find(link.fragments) is not None


class RetitlingMender(Mender):
    """This mender is for a heading that gets another title. That can also renumber the anchors of headings like it."""

    def __init__(self, targets: Targets, name: str, old: Anchors, new: Anchors, audiences: Audiences) -> None:
        super().__init__(audiences)
        self._targets = targets
        self._name = name
        self._old = old
        self._new = new

    def breaks(self, page: str, link: Link) -> bool:
        """Tell whether a link led to a heading of the page, and as it is written would now miss it."""
        headings = self._headings(page, link)
        return any(each is not None for each in headings) and self._new.headings(link.fragments) != headings

    def respelling(self, page: str, link: Link) -> Respelling | None:
        """Return the link with its headings' new slugs or titles, whichever it used, if it needs them."""
        headings = self._headings(page, link)
        if all(each is None for each in headings):
            return None
        takes_slugs = link.syntax in ("markdown", "html")
        in_vault = self._targets.root_of(page).is_vault
        fragments = link.fragments
        for place, heading in enumerate(headings):
            if heading is None:
                continue
            old_title = self._old.titles[heading]
            is_found = self._new.headings(fragments)[place] == heading
            if is_found and old_title == self._new.titles[heading]:
                continue
            is_slug = fragments[place] == self._old.slugs[heading] != old_title
            if takes_slugs and (is_slug or not in_vault):
                fragments[place] = self._new.slugs[heading]
            else:
                fragments[place] = _as_fragment(self._new.titles[heading])
        if fragments == link.fragments or self._new.headings(fragments) != headings:
            return None
        return Respelling(link.path, fragments, self._name)

    def _headings(self, page: str, link: Link) -> list[int | None]:
        """Return the heading that each fragment of a link meant, or nothing if it leads to another page."""
        if not anchor_key(link.fragment) or self._targets.resolve(page, link) != self._name:
            return []
        return self._old.headings(link.fragments)


def _as_fragment(title: str) -> str:
    return " ".join(_NOT_IN_FRAGMENT.sub(" ", OWN_ANCHOR.sub("", title)).split())
