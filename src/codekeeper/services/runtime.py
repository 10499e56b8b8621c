"""What one process holds open for its calls. Only the store is state: the rest are caches."""

from codekeeper.auth.caller import Caller
from codekeeper.outline import Outliner
from codekeeper.services.analytics import PostHogSink
from codekeeper.services.indexes import Indexes
from codekeeper.services.notifications import Notifier
from codekeeper.settings import Settings
from codekeeper.store.accounts import OWNER, active_user
from codekeeper.store.database import Store
from codekeeper.store.rates import RateLimit
from codekeeper.store.usage import UsageLog
from codekeeper.store.usage_totals import UsageTotals


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        sink = PostHogSink(settings) if settings.posthog_key else None
        self.store = Store(settings)
        self.outliner = Outliner()
        self.indexes = Indexes(settings.home / "search")
        self.usage = UsageLog(self.store, sink)
        self.usage_totals = UsageTotals(self.store)
        self.rates = RateLimit(self.store, settings.rate_limit_per_minute)
        self.notifier = Notifier(self.store)

    def close(self) -> None:
        self.notifier.close()
        self.usage.close()
        self.outliner.close()
        self.store.close()

    def local_caller(self, user_name: str = OWNER, *, via: str, is_agent: bool = True) -> Caller:
        """Whoever can open the store needs no credential."""
        with self.store.connect() as connection:
            return Caller(active_user(connection, user_name), via, is_agent=is_agent)

    def budget_of(self, caller: Caller) -> int:
        return min(self.settings.max_answer_bytes, caller.budget)
