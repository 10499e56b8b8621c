"""Text through a textarea and back, with every byte that the person did not change.

A textarea makes a line end of a lone CR and U+FFFD of NUL, and sends every line end as CRLF.
"""

from itertools import chain

from codekeeper.text.edit.diff import LineSlicer, line_changes

BOM = "\ufeff"

_PICTURES = {"\r": 0x240D, "\0": 0x2400}
_PRIVATE_USE = range(0xF0000, 0x110000)


class Textarea:
    def __init__(self, original: str) -> None:
        self._bom = BOM if original.startswith(BOM) else ""
        self._original = original.removeprefix(BOM)
        self._plain = self._original.replace("\r\n", "\n")
        self._stand_ins = _stand_ins(self._plain)

    @property
    def shown(self) -> str:
        text = self._plain
        for character, stand_in in self._stand_ins.items():
            text = text.replace(character, stand_in)
        return text

    def saved(self, sent: str) -> str:
        """The original with the changes that turned `shown` into `sent`."""
        text = sent.replace("\r\n", "\n")
        for character, stand_in in self._stand_ins.items():
            text = text.replace(stand_in, character)
        return self._bom + self._with_line_ends(text)

    def _with_line_ends(self, typed: str) -> str:
        crlf, every = self._original.count("\r\n"), self._original.count("\n")
        usual = "\r\n" if 2 * crlf > every else "\n"
        if crlf in (0, every):
            return typed.replace("\n", usual)
        old, new = LineSlicer(self._original), LineSlicer(typed)
        pieces, line = [], 1
        for change in line_changes(self._plain, typed):
            replaced, added = old.cut(change.old_start, change.old_end), new.cut(change.new_start, change.new_end)
            pieces += [old.cut(line, change.old_start), _ended_like(added, replaced, usual)]
            line = change.old_end
        return "".join(pieces) + old.cut(line, old.end)


def _ended_like(added: str, replaced: str, usual: str) -> str:
    """Each line ends as the one whose place it took, and any further ones in the usual way."""
    ends = ("\r\n" if line.endswith("\r") else "\n" for line in replaced.split("\n")[:-1])
    *lines, last = added.split("\n")
    return "".join(line + next(ends, usual) for line in lines) + last


def _stand_ins(text: str) -> dict[str, str]:
    """For each character that a textarea cannot hold, one that the text does not use."""
    needed = [character for character in _PICTURES if character in text]
    used = set(text) if needed else set()
    spare = (chr(code) for code in _PRIVATE_USE if chr(code) not in used)
    pictures = {character: {chr(_PICTURES[character])} - used for character in needed}
    return {character: next(chain(picture, spare), character) for character, picture in pictures.items()}
