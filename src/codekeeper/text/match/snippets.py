"""What a hit shows of its line and of the lines round it."""

from collections.abc import Callable

from codekeeper.limits import SNIPPET_BYTES

BOM = "\ufeff"


def around(line: str, locate: Callable[[str], tuple[int, int]]) -> tuple[str, int | None]:
    """The stripped line; or, if that is too long, the part round the match and the character at which it starts."""
    whole = _stripped(line)
    if _head(whole, SNIPPET_BYTES) == whole:
        return whole, None
    start, end = locate(line)
    match = _head(line[start:end], SNIPPET_BYTES)
    room = SNIPPET_BYTES - len(match.encode())
    trailing = len(_head(line[end:].rstrip(), room // 2).encode())
    start -= len(_tail(line[:start], room - trailing))
    piece = _head(line[start:], SNIPPET_BYTES)
    shown = piece.removeprefix(BOM).lstrip()
    return shown.rstrip(), start + len(piece) - len(shown)


def before(text: bytes, start: int, count: int) -> tuple[str, ...]:
    """Up to `count` lines before the one that begins at byte `start`."""
    lines: list[str] = []
    while start > 0 and len(lines) < count:
        end = start - 1
        start = text.rfind(b"\n", 0, end) + 1
        lines.append(_context(text[start:end]))
    return tuple(reversed(lines))


def after(text: bytes, end: int, count: int) -> tuple[str, ...]:
    """Up to `count` lines after the one that ends at byte `end`."""
    lines: list[str] = []
    while end < len(text) and len(lines) < count:
        start = end + 1
        end = text.find(b"\n", start)
        end = len(text) if end < 0 else end
        lines.append(_context(text[start:end]))
    return tuple(lines)


def _context(line: bytes) -> str:
    return _head(_stripped(line.decode()), SNIPPET_BYTES).rstrip()


def _stripped(line: str) -> str:
    return line.removeprefix(BOM).strip()


def _head(text: str, size: int) -> str:
    return text[:size].encode()[:size].decode(errors="ignore")


def _tail(text: str, size: int) -> str:
    return _head(text[: -size - 1 : -1], size)[::-1]
