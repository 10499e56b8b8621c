"""A text's vocabulary is its distinct words, folded. It is a tenth of the size, and rules out most rare queries."""

import re
from collections.abc import Iterator

import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.text.match.spelling import HEBREW, normalised
from codekeeper.text.spans import Bytes

PIECE_BYTES = 512 * KIB
LONGEST_WORDS = 4
# This table turns each character of ASCII that is in no word into a space.
_SPACED = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)))


def vocabulary(text: Bytes) -> bytes:
    """Return the distinct words of the text, or nothing where reading them would save too little."""
    words = b" ".join(b" ".join(set(piece.split())) for piece in _pieces(_spaced(text)))
    if len(words) > len(text) // 2:
        return b""
    return words


class RequiredWords:
    """Required words are those of some literals, one of which is in every match.

    A vocabulary that lacks them rules its text out.
    """

    def __init__(self, *literals: bytes) -> None:
        self._choices = [sorted(set(_spaced(text).split()), key=len)[::-1][:LONGEST_WORDS] for text in literals]

    def rules_out(self, vocabulary: Bytes) -> bool:
        """Tell whether a text with this vocabulary cannot match. An empty vocabulary tells nothing."""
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
    """Fold a text, and put a space in place of each character of ASCII that is in no word."""
    folded: bytes = sz.utf8_uncased_fold(normalised(text, HEBREW))
    return folded.translate(_SPACED)


def _pieces(text: bytes) -> Iterator[bytes]:
    """Cut between words, so that a huge text is never held as words all at once."""
    start = 0
    while start < len(text):
        end = text.find(b" ", start + PIECE_BYTES) + 1 or len(text)
        yield text[start:end]
        start = end
