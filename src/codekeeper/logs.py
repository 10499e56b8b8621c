"""Logs go to stderr as one JSON object a line. A record is a name and facts: never content, a value or a secret."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

calls = logging.getLogger("codekeeper.calls")

_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime", "color_message"}
_as_json = json.JSONEncoder(default=str).encode


class JsonFormatter(logging.Formatter):
    """This formatter writes a record as one line of JSON, and leaves out whatever could be a user's data."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
        }
        if record.name.partition(".")[0] == "codekeeper":
            entry |= _own(record)
        else:
            entry |= _foreign(record)
        if record.exc_info and record.exc_info[0]:
            # An exception's own message can quote what it was given.
            entry |= {"cause": record.exc_info[0].__name__, "where": "".join(traceback.format_tb(record.exc_info[2]))}
        return _as_json(entry)


def _own(record: logging.LogRecord) -> dict[str, Any]:
    return {"message": record.getMessage()} | {key: fact for key, fact in vars(record).items() if key not in _STANDARD}


def _foreign(record: logging.LogRecord) -> dict[str, Any]:
    """Return a library's message without the text that it would fill in, which can be a header or an argument."""
    is_safe = all(isinstance(argument, int | float) for argument in record.args or ())
    message = record.getMessage() if is_safe else str(record.msg)
    return {"message": message.partition("\n")[0]}


def start_logging(level: str = "INFO", *, log_calls: bool = False) -> None:
    """Send logs to stderr. Libraries are heard from WARNING up, whatever the level. DEBUG also logs each call."""
    number = logging.getLevelNamesMapping()[level]
    # No line shows these, and finding them out is a part of every call's time.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=max(number, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("codekeeper").setLevel(number)
    calls.disabled = not log_calls and number > logging.DEBUG
    # Apprise writes targets into its messages. Its failures are logged where it is called.
    logging.getLogger("apprise").propagate = False
