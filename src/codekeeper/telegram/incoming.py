"""This module reads a message: the command that it gives, or the text or file that it holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from telegram import Message, MessageEntity

from codekeeper.core.inbox import Arrival, dated_name
from codekeeper.text.languages import suffix_for

ASK_FOR_CONTENT = "Send what to save as "

# A keyboard for Hebrew or Arabic may put a mark of direction beside what is typed.
_BLANKS = " \t\r\n\u00a0\u200e\u200f\u061c"
# Telegram's apps turn these marks into formatting as they are typed, as in `__init__`.
_MARKS: dict[str, str] = {
    MessageEntity.BOLD: "**",
    MessageEntity.ITALIC: "__",
    MessageEntity.STRIKETHROUGH: "~~",
    MessageEntity.SPOILER: "||",
    MessageEntity.CODE: "`",
}


@dataclass(frozen=True)
class Command:
    """A command is a name without its slash, and the rest of its line."""

    name: str
    argument: str


@dataclass(frozen=True)
class RemoteFile:
    """This is a file that is still on Telegram's servers."""

    file_id: str
    size: int
    name: str
    caption: str


def command_in(message: Message) -> Command | None:
    """Return the command that a message or a caption starts with. A forwarded one is only a text to save."""
    text, entities = _words_of(message)
    first = next((each for each in entities if each.type == MessageEntity.BOT_COMMAND), None)
    if message.forward_origin or first is None or text[: first.offset].strip(_BLANKS):
        return None
    # Blanks and commands take one unit of UTF-16 to a character.
    end = first.offset + first.length
    name = text[first.offset + 1 : end].partition("@")[0].lower()
    return Command(name, _command_line(text, entities)[end:].strip(_BLANKS))


def content_of(message: Message) -> Arrival | RemoteFile | None:
    """Return what there is to save in a message, below its command if it has one."""
    text, entities = _words_of(message)
    start = 0
    if command_in(message):
        body = text.removeprefix(_command_line(text, entities)).removeprefix("\n")
        start = len(_units(text)) - len(_units(body))
    markdown = _as_markdown(text, entities, start)
    file = _file_in(message, markdown)
    if file or not markdown.strip():
        return file

    written = _units(text)[start:].decode("utf-16-le")
    blocks = [each for each in entities if each.type == MessageEntity.PRE]
    if len(blocks) == 1:
        if message.text:
            code = message.parse_entity(blocks[0])
        else:
            code = message.parse_caption_entity(blocks[0])
        if code.strip() == written.strip():
            suffix = suffix_for(blocks[0].language or "")
            return Arrival(dated_name(message.date, "code", suffix), _with_line_end(code))
    return Arrival(dated_name(message.date, written, ".md"), _with_line_end(markdown))


def name_asked_about(message: Message) -> str:
    """Return the name in the bot's question that this message answers, or nothing."""
    question = message.reply_to_message
    if not (question and question.from_user and question.from_user.is_bot):
        return ""
    text = question.text or ""
    if not text.startswith(ASK_FOR_CONTENT):
        return ""
    return text.removeprefix(ASK_FOR_CONTENT)


def _words_of(message: Message) -> tuple[str, Sequence[MessageEntity]]:
    if message.text:
        return message.text, message.entities
    return message.caption or "", message.caption_entities


def _command_line(text: str, entities: Sequence[MessageEntity]) -> str:
    """Return the start of a text, up to the end of its first line of words or to a code block on that line."""
    first_block = next((each for each in entities if each.type == MessageEntity.PRE), None)
    if first_block:
        text = _units(text)[: 2 * first_block.offset].decode("utf-16-le")
    later_lines = "".join(text.lstrip(_BLANKS).partition("\n")[1:])
    return text.removesuffix(later_lines)


def _file_in(message: Message, caption: str) -> RemoteFile | None:
    # A photo comes in several sizes.
    photo = max(message.photo, key=lambda size: size.width * size.height, default=None)
    kinds = (
        (message.document, "file", ""),
        (photo, "photo", ".jpg"),
        (message.voice, "voice", ".ogg"),
        (message.audio, "audio", ".mp3"),
        (message.video or message.video_note, "video", ".mp4"),
    )
    for file, title, suffix in kinds:
        if file:
            name = getattr(file, "file_name", None) or dated_name(message.date, title, suffix)
            return RemoteFile(file.file_id, file.file_size or 0, name, caption)
    return None


def _as_markdown(text: str, entities: Sequence[MessageEntity], start: int) -> str:
    """Return a text from a byte of its UTF-16 on, with its formatting and hidden links written out."""
    marks: dict[int, str] = {}
    for entity in sorted(entities, key=lambda each: (each.offset, -each.length)):
        first = 2 * entity.offset
        last = first + 2 * entity.length
        if first < start:
            continue
        opening, closing = _marks_of(entity, _units(text), first, last)
        marks[first] = marks.get(first, "") + opening
        marks[last] = closing + marks.get(last, "")
    units = _units(text)
    pieces = []
    for position in sorted(marks):
        pieces += [units[start:position], _units(marks[position])]
        start = position
    return b"".join([*pieces, units[start:]]).decode("utf-16-le")


def _marks_of(entity: MessageEntity, units: bytes, first: int, last: int) -> tuple[str, str]:
    """Return the Markdown that opens and closes an entity, which lies between two bytes of the UTF-16 text."""
    if entity.type == MessageEntity.TEXT_LINK:
        return "[", f"](<{entity.url}>)"
    if entity.type != MessageEntity.PRE:
        mark = _MARKS.get(entity.type, "")
        return mark, mark
    code = units[first:last].decode("utf-16-le")
    fence = "```"
    while fence in code:
        fence += "`"
    opening = f"{fence}{entity.language or ''}\n"
    closing = fence
    if not code.endswith("\n"):
        closing = f"\n{fence}"
    line_ends = (b"", _units("\n"))
    if units[:first][-2:] not in line_ends:
        opening = f"\n{opening}"
    if units[last:][:2] not in line_ends:
        closing += "\n"
    return opening, closing


def _units(text: str) -> bytes:
    """Return a text as UTF-16, in whose units of two bytes Telegram gives offsets and lengths."""
    return text.encode("utf-16-le")


def _with_line_end(text: str) -> bytes:
    """Return a text as a file holds it. Telegram trims the end of a message."""
    return (text.removesuffix("\n") + "\n").encode()
