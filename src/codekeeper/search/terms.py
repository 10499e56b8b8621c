"""This module turns texts and queries into the terms that rank them: stems, parts of identifiers, and n-grams."""

import re
import unicodedata
from collections.abc import Container, Iterator
from itertools import pairwise

# Longer words are data, such as base64, which nobody asks for.
WORD_CHARS = 80
# With more parts than this, of a letter or two each, a word is a hash or a key, and only its whole is asked for.
MANY_PARTS = 6
# A Hebrew or Arabic word is indexed by each run of this many letters. The terms of unspaced text are shorter.
GRAM_CHARS = 3

_HEBREW = "א-ת"
_ARABIC = "\u0621-\u064a"
# Thai, Lao, Burmese, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# Accents, Hebrew points and Arabic vowels, which are written or not at will.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670"
# \w lacks the vowel signs of the scripts of India and South-East Asia.
_LETTER = f"[\\w{_MARKS}\u0900-\u0963\u0966-\u0eff\u1000-\u1049\u1780-\u17d3\u3099\u309a]"
# A dotted version is one word, and so is a name such as C++ or F#.
_VERSION = r"[vV]?[0-9]{1,9}(?:\.[0-9]{1,9}){1,5}(?![0-9])"
_SIGNED_NAME = r"[A-Za-z](?:\+\+|#(?!\w))"
_SPECIAL = f"{_VERSION}|{_SIGNED_NAME}"
_IS_SPECIAL = re.compile(_SPECIAL)
_WORD = re.compile(f"{_SPECIAL}|{_LETTER}+(?:(?<=[{_HEBREW}])['\"׳״][{_HEBREW}]{_LETTER}*)*")
# A word, or one character of a text without spaces.
_PIECE = re.compile(f"{_SPECIAL}|[{_UNSPACED}]|(?:(?![{_UNSPACED}]){_LETTER})+")
_ASCII_WORD = re.compile(rf"{_SPECIAL}|\w+", re.ASCII)
# A symbol's name, perhaps after those of the symbols round it.
_QUALIFIED_NAME = re.compile(r"\w+(?:(?:\.|::|#)\w+)*(?:\(\))?")
_SIGN_OF_CODE = re.compile(r"[a-z][A-Z]|\w_|_\w|::|[A-Za-z]\.[A-Za-z]{2}|\(\)")
_NAME_PART = re.compile(r"\w+")
_IGNORED = re.compile(f"[{_MARKS}'\"׳״]")
_SCRIPT = re.compile(f"([{_HEBREW}{_ARABIC}]+)|([{_UNSPACED}]+)|([^{_HEBREW}{_ARABIC}{_UNSPACED}]+)")
_HUMP = re.compile(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
_FINAL_FORMS = str.maketrans("ךםןףץ", "כמנפצ")

# They make a question of its words, and say nothing of the answer. In a small store they are rare enough to mislead.
_FUNCTION_WORDS = frozenset(
    _WORD.findall(
        "a about am an and any are as at be been by can could did do does for from had has have how i in is it its me "
        "my of on or our s should t that the their there this to was we were what when where which who whom why will "
        "with would you your also but ever he her him his into many much she so some such than them these they those "
        "אני את אילו איזה איזו איך איפה האם הוא היא היה הייתה היו היכן זה כיצד כמה למה מדוע מה מהו מהי מי מתי על עם של"
    )
)


class Analyzer(dict[str, str]):
    """An analyzer maps a word to its terms, separated by spaces.

    It remembers each word, and is for one thread at a time.
    """

    def __init__(self) -> None:
        from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

        # Each stemmer leaves the other scripts alone.
        builder = TextAnalyzerBuilder(Tokenizer.whitespace())
        # The folding is for Latin letters that Unicode does not decompose, such as ł and ø.
        for step in (Filter.ascii_fold(), Filter.stemmer("english"), Filter.stemmer("russian")):
            builder = builder.filter(step)
        self._stems = builder.build().analyze

    def terms(self, text: str) -> str:
        """Return the terms of all the words of a text, separated by spaces."""
        word = _ASCII_WORD if text.isascii() else _WORD
        return " ".join(map(self.__getitem__, word.findall(text)))

    def definition_terms(self, symbol: str) -> str:
        """Return the terms by which a symbol's definition is found: those of its own name, and that name as it is."""
        parts = _NAME_PART.findall(symbol)
        if not parts:
            return ""
        return f"{self[parts[-1]]} {exact_name(parts[-1])}"

    def terms_with_offsets(self, text: str) -> Iterator[tuple[int, str]]:
        """Yield each term after the offset of its word. In unspaced text, a term has an offset of its own."""
        for word in _WORD.finditer(text):
            for term in self[word[0]].split():
                offset = word.start()
                if len(term) < GRAM_CHARS:
                    offset += max(word[0].find(term), 0)
                yield offset, term

    def matches(self, text: str, terms: Container[str]) -> list[tuple[int, int]]:
        """Return the spans of the words that have at least half of their terms among these."""
        spans = []
        for piece in _PIECE.finditer(text):
            own = self[piece[0]].split()
            if own and 2 * sum(term in terms for term in own) >= len(own):
                spans.append(piece.span())
        return spans

    def weights(self, query: str) -> dict[str, float]:
        """Return the terms of a query, and how much each counts.

        A word that has many terms counts for more than one that has few, but not in proportion.
        """
        words = _WORD.findall(query)
        content_words = [word for word in words if word.lower() not in _FUNCTION_WORDS]
        weights: dict[str, float] = {}
        for word in content_words or words:
            terms = self[word].split()
            for term in terms:
                weights[term] = max(weights.get(term, 0), len(terms) ** -0.5)
        return weights

    def __missing__(self, word: str) -> str:
        """Work out and remember the terms of a word that is new."""
        if _IS_SPECIAL.fullmatch(word):
            terms = _of_special(word)
        elif word.isascii():
            terms = self._of_identifier(word)
        else:
            plain = unicodedata.normalize("NFC", _IGNORED.sub("", unicodedata.normalize("NFKD", word)))
            terms = [term for run in _SCRIPT.findall(plain) for term in self._of_run(*run)]
        self[word] = joined = " ".join(terms)
        return joined

    def _of_run(self, semitic: str, unspaced: str, other: str) -> list[str]:
        """Return the terms of a run of letters in one kind of script. Only one of the three is not empty."""
        if unspaced:
            return [*unspaced, *map("".join, pairwise(unspaced))]
        if not semitic:
            return self._of_identifier(other)
        # Prefixes and suffixes are written as a part of the word, and only a dictionary could tell them from its stem.
        marked = f"<{semitic[:WORD_CHARS].translate(_FINAL_FORMS)}>"
        return [marked[start : start + GRAM_CHARS] for start in range(len(marked) - GRAM_CHARS + 1)]

    def _of_identifier(self, word: str) -> list[str]:
        """Return the stems of a word's parts and whole, so that `user_name`, `userName` and `username` meet."""
        if len(word) > WORD_CHARS:
            return []
        parts = [part for part in _HUMP.split(word) if part]
        if len(parts) > MANY_PARTS and len(word) < 3 * len(parts):
            return [word.casefold()]
        if len(parts) > 1:
            parts.append("".join(parts))
        return self._stems(" ".join(parts).casefold())


def exact_name(name: str) -> str:
    """Return the term for a symbol's name in its exact spelling, which no word has."""
    return f"={name}"


def named_symbols(query: str) -> list[str]:
    """Return the own names of the symbols that a query spells out: words that look like code, or its only word."""
    words = _QUALIFIED_NAME.findall(query)
    return [_NAME_PART.findall(word)[-1] for word in words if len(words) == 1 or _SIGN_OF_CODE.search(word)]


def _of_special(word: str) -> list[str]:
    """Return the terms of a name with signs, or of a version. `3.7.12` has `3.7` and `3` too, so those find it."""
    numbers = word.lstrip("vV").split(".")
    if len(numbers) == 1:
        return [word.lower()]
    return [".".join(numbers[:count]) for count in range(1, len(numbers) + 1)]
