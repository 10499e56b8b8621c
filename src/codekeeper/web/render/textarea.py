"""This module takes a text through a textarea and back, with every byte that the person did not change.

A textarea makes a line end of a lone CR and U+FFFD of NUL, and sends every line end as CRLF.
"""

from codekeeper.text.edit.diff import LineSlicer, line_changes

BOM = "\ufeff"

# These are Unicode's visible symbols for the characters that a textarea cannot hold.
_PICTURES = {"\r": "\u240d", "\0": "\u2400"}
_PRIVATE_USE = range(0xF0000, 0x110000)


class Textarea:
    """This is one text as a textarea shows it, and the way back from what the browser sends."""

    def __init__(self, original: str) -> None:
        self._bom = BOM if original.startswith(BOM) else ""
        self._original = original.removeprefix(BOM)
        self._plain = self._original.replace("\r\n", "\n")
        self._stand_ins = _stand_ins(self._plain)

    @property
    def shown(self) -> str:
        """Return the text to put in the textarea: no BOM, LF for line ends, and stand-ins for lone CR and NUL."""
        text = self._plain
        for character, stand_in in self._stand_ins.items():
            text = text.replace(character, stand_in)
        return text

    def saved(self, sent: str) -> str:
        """Return the original with the changes that turned `shown` into `sent`."""
        text = sent.replace("\r\n", "\n")
        for character, stand_in in self._stand_ins.items():
            text = text.replace(stand_in, character)
        return self._bom + self._with_line_ends(text)

    def _with_line_ends(self, typed: str) -> str:
        """Give a text with LF the original's line ends. Where those are mixed, each unchanged line keeps its own."""
        crlf_count = self._original.count("\r\n")
        line_end_count = self._original.count("\n")
        usual = "\r\n" if 2 * crlf_count > line_end_count else "\n"
        if crlf_count in (0, line_end_count):
            return typed.replace("\n", usual)

        old = LineSlicer(self._original)
        new = LineSlicer(typed)
        pieces = []
        line = 1
        for change in line_changes(self._plain, typed):
            replaced = old.cut(change.old_start, change.old_end)
            added = new.cut(change.new_start, change.new_end)
            pieces += [old.cut(line, change.old_start), _ended_like(added, replaced, usual)]
            line = change.old_end
        return "".join(pieces) + old.cut(line, old.end)


def _ended_like(added: str, replaced: str, usual: str) -> str:
    """End each added line as the one whose place it took, and any further ones in the usual way."""
    ends = ("\r\n" if line.endswith("\r") else "\n" for line in replaced.split("\n")[:-1])
    *lines, last = added.split("\n")
    return "".join(line + next(ends, usual) for line in lines) + last


def _stand_ins(text: str) -> dict[str, str]:
    """Choose, for each character of a text that a textarea cannot hold, one that the text does not use."""
    needed = [character for character in _PICTURES if character in text]
    if not needed:
        return {}
    used = set(text)
    spare = (chr(code) for code in _PRIVATE_USE if chr(code) not in used)
    stand_ins = {}
    for character in needed:
        stand_in = _PICTURES[character]
        if stand_in in used:
            stand_in = next(spare, character)
        stand_ins[character] = stand_in
    return stand_ins
