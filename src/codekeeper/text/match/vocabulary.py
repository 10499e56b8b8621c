"""The distinct words of a text, folded. They are a tenth of its size, and tell most rare queries not to read it."""

from collections.abc import Iterator

import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.text.match.spelling import HEBREW, normalised
from codekeeper.text.spans import Bytes

PIECE_BYTES = 512 * KIB
LONGEST_WORDS = 4
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else ord(" ") for byte in range(256))


def vocabulary(text: Bytes) -> bytes:
    """The distinct words of the text, or nothing where reading them would save too little."""
    words = b" ".join(b" ".join(set(piece.split())) for piece in _pieces(_spaced(text)))
    return words if len(words) <= len(text) // 2 else b""


class RequiredWords:
    """The words of some literals, one of which is in every match. A vocabulary that lacks them rules its text out."""

    def __init__(self, *literals: bytes) -> None:
        self._choices = [sorted(set(_spaced(text).split()), key=len)[::-1][:LONGEST_WORDS] for text in literals]

    def rules_out(self, vocabulary: Bytes) -> bool:
        if not vocabulary or not self._choices:
            return False
        # Plain loops: generators would take as long as the search of a vocabulary does.
        for words in self._choices:
            for word in words:
                if not sz.contains(vocabulary, word):
                    break
            else:
                return False
        return True


def _spaced(text: Bytes) -> bytes:
    folded: bytes = sz.utf8_uncased_fold(normalised(text, HEBREW))
    return folded.translate(_SPACED)


def _pieces(text: bytes) -> Iterator[bytes]:
    """Cut between words, so that a huge text is never held as words all at once."""
    start = 0
    while start < len(text):
        end = text.find(b" ", start + PIECE_BYTES) + 1 or len(text)
        yield text[start:end]
        start = end
