"""The Telegram bot is a front end on the core. Importing this package does not need its library, which is an extra."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from codekeeper.core.runtime import Runtime
from codekeeper.settings import require_extra


@contextmanager
def running_bot(runtime: Runtime) -> Iterator[None]:
    """Run the bot while the block runs, if the settings have its token."""
    token = runtime.settings.telegram_token
    if token is None:
        yield
        return
    require_extra("telegram", "telegram", "The Telegram bot")
    from codekeeper.telegram.service import BotService

    with closing(BotService(runtime, token)) as service:
        service.start()
        yield
