"""A reply is what the bot says, as plain data. No markup is ever parsed, so a user's text cannot become any."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from telegram import MessageEntity
from telegram.constants import FileSizeLimit, MessageLimit

from codekeeper.refusal import Refusal

NAME_CHARS = 150
# Telegram would drop these from a message, or they would make it read otherwise than it is.
_UNSHOWABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\r(?!\n)")


@dataclass(frozen=True)
class Verbatim:
    """This is a user's text within a reply. It is sent as code, in which Telegram finds no link or command."""

    text: str
    # With a language, or with "" for none, it is a block of its own.
    language: str | None = None


Piece = str | Verbatim


@dataclass(frozen=True)
class Button:
    """A button carries a verb and the ids and numbers of what its message showed, and never a name or a text."""

    label: str
    verb: str
    arguments: tuple[str | int, ...] = ()


@dataclass(frozen=True)
class SentDocument:
    """This is a file that goes with a reply."""

    name: str
    data: bytes


@dataclass(frozen=True)
class ChatReply:
    """A reply is one message. With a document, its pieces are the caption."""

    pieces: Sequence[Piece]
    buttons: Sequence[Sequence[Button]] = field(default_factory=list)
    document: SentDocument | None = None
    # Whether the user's next message should be a reply to this one.
    is_question: bool = False

    @property
    def text(self) -> str:
        """Return the words of all the pieces."""
        return "".join(map(_text_of, self.pieces))

    @property
    def entities(self) -> list[MessageEntity]:
        """Return the spans that are verbatim."""
        found = []
        offset = 0
        for piece in self.pieces:
            length = utf16_length(_text_of(piece))
            if isinstance(piece, Verbatim) and length:
                kind = MessageEntity.CODE if piece.language is None else MessageEntity.PRE
                found.append(MessageEntity(kind, offset, length, language=piece.language or None))
            offset += length
        return found

    def fitted(self) -> "ChatReply":
        """Return the reply itself, or if it is too long for a message, one that has its text as a document."""
        if self.document or utf16_length(self.text) <= MessageLimit.MAX_TEXT_LENGTH:
            return self
        document = SentDocument("answer.txt", self.text.encode())
        return replace(self, pieces=["The answer is too long for a message."], document=document)


def inline(text: str, most_chars: int = NAME_CHARS) -> Verbatim:
    """Return a name or another short text of a user's, on one line. One that is too long loses its middle."""
    return Verbatim(shortened(text, most_chars))


def shortened(text: str, most_chars: int) -> str:
    """Return a text on one line, and without its middle if it is too long."""
    text = _UNSHOWABLE.sub("\ufffd", " ".join(text.splitlines()))
    if len(text) <= most_chars:
        return text
    half = most_chars // 2
    return f"{text[: half - 1]}…{text[-half:]}"


def with_text(heading: Sequence[Piece], text: str, language: str, document_name: str) -> ChatReply:
    """Return a reply that shows a text under a heading, or sends it as a document if a message cannot hold it."""
    if not text.strip():
        return ChatReply([*heading, "\nIt is blank."])
    if len(text) <= MessageLimit.MAX_TEXT_LENGTH and not _UNSHOWABLE.search(text):
        reply = ChatReply([*heading, "\n", Verbatim(text.replace("\r\n", "\n").rstrip(), language)])
        if utf16_length(reply.text) <= MessageLimit.MAX_TEXT_LENGTH:
            return reply
    return with_document(heading, document_name, text.encode())


def with_document(heading: Sequence[Piece], name: str, data: bytes) -> ChatReply:
    """Return a reply that sends a file."""
    if not data:
        return ChatReply([*heading, "\nIt is empty, and Telegram carries no empty file."])
    if len(data) > FileSizeLimit.FILESIZE_UPLOAD:
        raise Refusal("too_large", "That is over the 50 MB that a bot may send. The web app shows it.")
    return ChatReply(heading, document=SentDocument(name.rpartition("/")[2], data))


def utf16_length(text: str) -> int:
    """Measure a text as Telegram does."""
    return len(text.encode("utf-16-le")) // 2


def _text_of(piece: Piece) -> str:
    return piece.text if isinstance(piece, Verbatim) else piece
