"""This module writes and reads the 64 bytes that a button may carry."""

from collections.abc import Sequence
from dataclasses import dataclass

from telegram import InlineKeyboardButton, InlineKeyboardMarkup

from codekeeper.core.chats import Correspondent
from codekeeper.telegram.replies import Button

# So much of the link's id is in each button, which therefore ends with the link. It grants nothing.
LINK_DIGITS = 8


@dataclass(frozen=True)
class Press:
    """A press is what a button carried."""

    verb: str
    arguments: Sequence[str]


def keyboard(rows: Sequence[Sequence[Button]], owner: Correspondent) -> InlineKeyboardMarkup:
    """Return the buttons of a message to a linked chat."""

    def drawn(button: Button) -> InlineKeyboardButton:
        words = [owner.chat.id[:LINK_DIGITS], button.verb, *map(str, button.arguments)]
        return InlineKeyboardButton(button.label, callback_data=" ".join(words))

    return InlineKeyboardMarkup([[drawn(button) for button in row] for row in rows if row])


def read_press(data: str, presser: Correspondent) -> Press | None:
    """Return what a button carried, or None if it was made for another link."""
    link, _, rest = data.partition(" ")
    if link != presser.chat.id[:LINK_DIGITS]:
        return None
    verb, *arguments = rest.split(" ")
    return Press(verb, arguments)
