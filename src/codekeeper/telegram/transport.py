"""This module carries the bot's requests, and keeps one update that the library cannot parse from blocking the rest."""

from contextlib import suppress
from typing import Any

from telegram import Update
from telegram.request import HTTPXRequest

from codekeeper.telegram.failures import logger

RawUpdate = dict[str, Any]


class TolerantRequest(HTTPXRequest):
    """This request passes on only as much of an update as the library can parse.

    The library would raise before it gave the update's number, so Telegram would deliver that update for ever.
    """

    @staticmethod
    def parse_json_payload(payload: bytes) -> dict[str, Any]:
        """Parse an answer. Of the methods that the bot calls, only `getUpdates` answers with a list."""
        answer = HTTPXRequest.parse_json_payload(payload)
        result = answer.get("result")
        if isinstance(result, list):
            answer["result"] = [_parsable_part(update) for update in result]
        elif isinstance(result, dict):
            # A sent reply comes back with the message that it answers, which may be such a one, and is never read.
            result.pop("reply_to_message", None)
        return answer


def _parsable_part(update: RawUpdate) -> RawUpdate:
    """Return an update whole; or else its message with no content, so that the sender is told; or only its number."""
    if _parses(update):
        return update
    logger.warning("telegram_failed", extra={"during": "polling", "cause": "unreadable_update"})
    number = {"update_id": update["update_id"]}
    with suppress(KeyError, TypeError):
        emptied = number | {"message": {key: update["message"][key] for key in ("message_id", "date", "chat")}}
        if _parses(emptied):
            return emptied
    return number


def _parses(update: RawUpdate) -> bool:
    try:
        Update.de_json(update)
    except Exception:  # noqa: BLE001 - the library raises whatever a missing or mistyped field leads to
        return False
    return True
