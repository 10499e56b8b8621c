"""This module logs the bot's failures and spaces its retries. Every address holds the token, so no log quotes one."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from telegram.error import BadRequest, NetworkError, RetryAfter, TelegramError

from codekeeper.refusal import Refusal

logger = logging.getLogger("codekeeper.telegram")

FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 60.0
# These quote addresses, and at DEBUG whole messages.
_LIBRARY_LOGGERS = ("telegram.Bot", "telegram.request.BaseRequest", "telegram.request.HTTPXRequest")


class Backoff:
    """A backoff pauses twice as long after each failure in a row, or for as long as Telegram asks."""

    def __init__(self) -> None:
        self.failures = 0

    async def pause(self, error: Exception, during: str) -> None:
        """Log a failure, and wait until the next try is due."""
        log_failure(error, during)
        seconds = min(FIRST_PAUSE_SECONDS * 2 ** min(self.failures, 20), LONGEST_PAUSE_SECONDS)
        self.failures += 1
        if isinstance(error, RetryAfter):
            asked = error.retry_after
            if isinstance(asked, timedelta):
                seconds = asked.total_seconds()
            else:
                seconds = asked
        await asyncio.sleep(seconds)

    def reset(self) -> None:
        """Start again from the shortest pause."""
        self.failures = 0


def is_passing(error: Exception) -> bool:
    """Tell whether the same request may work later."""
    if isinstance(error, Refusal):
        return error.code == "storage_unavailable"
    # The library counts a request that Telegram refused as a kind of network error.
    return isinstance(error, NetworkError | RetryAfter) and not isinstance(error, BadRequest)


def log_failure(error: Exception, during: str) -> None:
    """Log the kind of an error. The library's own words for it stay out, since they can quote an address."""
    if isinstance(error, TelegramError):
        logger.warning("telegram_failed", extra={"during": during, "cause": type(error).__name__})
    elif isinstance(error, Refusal):
        logger.warning("telegram_failed", extra={"during": during, "cause": error.code})
    else:
        logger.error("internal_error", extra={"during": during}, exc_info=error)


@contextmanager
def token_kept_from_logs(token: str) -> Iterator[None]:
    """Drop the libraries' lines that could hold the token, also in a program that sets up logging in its own way."""
    # A download's address has the colon escaped, so only the part after it is looked for.
    secret = token.partition(":")[2]
    filters = {name: lambda _record: False for name in _LIBRARY_LOGGERS}
    filters["httpx"] = lambda record: secret not in record.getMessage()
    for name, admits in filters.items():
        logging.getLogger(name).addFilter(admits)
    try:
        yield
    finally:
        for name, admits in filters.items():
            logging.getLogger(name).removeFilter(admits)
