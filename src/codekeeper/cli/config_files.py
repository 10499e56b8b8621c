"""This module edits a client's JSON or TOML file without changing another byte, and remembers what it made there."""

import json
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codekeeper.refusal import Refusal
from codekeeper.text.data import json_format, toml_format
from codekeeper.text.data.syntax import Fault
from codekeeper.text.data.tree import Malformed
from codekeeper.text.data.values import set_value
from codekeeper.text.decoding import Decoded, decode, encode
from codekeeper.transfer.disk import replace_file

PRIVATE = 0o600
# In the data folder.
ADDITIONS_FILE = "connected.json"

# The keys and indexes that lead to a value. The empty one is the file itself.
KeyPath = tuple[str | int, ...]
# A path with its new value, or with None to remove it.
Edit = tuple[KeyPath, Any]


@dataclass(frozen=True)
class ConfigFile:
    """This is a file of settings, which need not exist yet."""

    path: Path
    syntax: str = "json"

    def get(self, keys: KeyPath) -> Any:
        """Return the value at a path, or None. Refuses a file that does not parse."""
        text = self._read().text
        is_toml = self.syntax == "toml"
        load = toml_format.load if is_toml else json_format.load
        try:
            value = load(text)
        except Malformed as error:
            fault = Fault.of("TOML" if is_toml else "JSON", text, error)
            raise Refusal("invalid_configuration", f"{self.path} is invalid {fault}.") from None
        for key in keys:
            if not isinstance(value, dict):
                return None
            value = value.get(str(key))
        return value

    def missing_above(self, keys: KeyPath) -> list[KeyPath]:
        """Return the file and the containers that setting this path would make."""
        containers = [keys[:depth] for depth in range(1, len(keys)) if self.get(keys[:depth]) is None]
        if not self.path.exists():
            containers.insert(0, ())
        return containers

    def edit(self, edits: Sequence[Edit], *, private: bool = False) -> None:
        """Make all these edits, or none. A `private` file is closed to other accounts."""
        decoded = self._read()
        text = decoded.text
        for keys, value in edits:
            value_text = None if value is None else json.dumps(value)
            try:
                text = set_value(f".{self.syntax}", text, _spelt(keys), value_text).text
            except Refusal as refusal:
                raise Refusal("invalid_configuration", f"{self.path} cannot take the entry. {refusal.hint}") from None
        self.write(encode(text, decoded.encoding, decoded.bom), private=private)

    def is_blank(self) -> bool:
        """Tell whether there is no text in it at all."""
        return not self._read().text

    def write(self, data: bytes, *, private: bool) -> None:
        """Replace all of it in one step."""
        # It may be a link into a folder of dotfiles.
        target = Path(os.path.realpath(self.path))
        if target.exists() and not os.access(target, os.W_OK):
            raise Refusal("read_only", f"{target} is read-only. Without --install, the entry is printed.")
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = PRIVATE
        if target.exists() and not private:
            mode = stat.S_IMODE(target.stat().st_mode)
        replace_file(target, data, mode)

    def prune(self, made: Sequence[KeyPath]) -> None:
        """Remove those of these containers that are empty again, and the file if it is among them."""
        for keys in sorted(made, key=len, reverse=True):
            if keys and self.get(keys) in ({}, []):
                self.edit([(keys, None)])
            elif not keys and "".join(self._read().text.split()) in ("", "{}"):
                self.path.unlink(missing_ok=True)

    def _read(self) -> Decoded:
        data = self.path.read_bytes() if self.path.exists() else b""
        try:
            return decode(data, strict=True)
        except Refusal as refusal:
            raise Refusal("invalid_configuration", f"{self.path} is not UTF-8. {refusal.hint}") from None


@dataclass(frozen=True)
class Additions:
    """This records the files that this machine has added to for one client, and the containers made in each."""

    home: Path
    client_key: str

    def by_file(self) -> dict[Path, list[KeyPath]]:
        """Return what was recorded."""
        files = self._all().get(self.client_key, {})
        return {Path(path): [tuple(keys) for keys in made] for path, made in files.items()}

    def add(self, path: Path, made: Sequence[KeyPath]) -> None:
        """Record that a file was added to."""
        everything = self._all()
        files = everything.setdefault(self.client_key, {})
        files[str(path)] = list(dict.fromkeys([*self.by_file().get(path, ()), *made]))
        self._save(everything)

    def forget(self, path: Path) -> None:
        """Record that a file has nothing of ours any more."""
        everything = self._all()
        if everything.get(self.client_key, {}).pop(str(path), None) is not None:
            self._save(everything)

    def _all(self) -> dict[str, dict[str, list[Any]]]:
        # Without the record, only an empty container is left behind.
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads((self.home / ADDITIONS_FILE).read_bytes()))
        return {}

    def _save(self, everything: dict[str, Any]) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(self.home / ADDITIONS_FILE, json.dumps(everything).encode(), PRIVATE)


def _spelt(keys: KeyPath) -> str:
    """Spell a path as `set_value` takes it, such as `"hooks"."Stop"[0]`."""
    text = ""
    for key in keys:
        if isinstance(key, int):
            text += f"[{key}]"
        else:
            text += f".{json.dumps(key)}"
    return text.removeprefix(".")
