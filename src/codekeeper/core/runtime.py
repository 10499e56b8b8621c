"""This module has what one process holds open, and the jobs that keep its caches in step with the store."""

import threading
from contextlib import suppress
from functools import partial

from codekeeper import limits
from codekeeper.auth.rate_limit import RateLimit
from codekeeper.auth.tokens import TokenUses
from codekeeper.jobs.memory import trim_heap
from codekeeper.jobs.mirrors import POLL_SECONDS, MirrorSync, mirror_of
from codekeeper.jobs.notifications import Notifier
from codekeeper.jobs.scheduler import Job
from codekeeper.jobs.usage import PostHogSink, UsageLog
from codekeeper.media import Decoder
from codekeeper.outline import Outliner
from codekeeper.refusal import Refusal
from codekeeper.search.meaning.client import Meaning
from codekeeper.search.open_indexes import OpenIndexes
from codekeeper.search.upkeep import IndexUpkeep
from codekeeper.settings import Settings
from codekeeper.store.admin.purges import last_purges
from codekeeper.store.admin.repos import Repo, all_repos
from codekeeper.store.admin.schema import open_store, remove_expired
from codekeeper.store.admin.usage import UsageTotals
from codekeeper.store.content.overlay import forget_overlays
from codekeeper.store.database import KeyedLock
from codekeeper.store.spaces import Space
from codekeeper.transfer.linked.following import Following


class Runtime:
    """A runtime is one process's open store, with the indexes, workers and caches that all its calls share."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        sink = PostHogSink(settings) if settings.posthog_key else None
        self.store = open_store(settings)
        # SQLite is a local file, whose readers wait for no writer.
        self.reads_at_once = self.store.is_sqlite
        self.outliner = Outliner()
        self.decoder = Decoder()
        self.indexes = OpenIndexes(settings.home / "search", self.outliner)
        self.meaning = Meaning(settings.home, settings.model_idle_seconds)
        self.index_upkeep = IndexUpkeep(
            self.store, self.indexes, self.decoder, self.meaning, partial(mirror_of, settings)
        )
        self.usage = UsageLog(self.store, sink)
        self.usage_totals = UsageTotals(self.store)
        self.rates = RateLimit(self.store, settings.rate_limit_per_minute)
        self.token_uses = TokenUses(self.store)
        self.notifier = Notifier(self.store)
        self.mirror_sync = MirrorSync(self.store, settings, self._after_sync)
        self.following = Following(settings.home)
        self.file_turns = KeyedLock()
        self.large_writes = threading.Semaphore(limits.LARGE_WRITES_AT_ONCE)
        self._purges: dict[str, int] = {}

    def close(self) -> None:
        """Write out what is still waiting, stop the workers, and close the store."""
        self.following.close()
        self.token_uses.flush()
        for part in (self.notifier, self.usage, self.outliner, self.decoder, self.rates, self.store):
            part.close()

    def check_health(self) -> None:
        """Refuse unless the database answers."""
        self.store.ping()

    def jobs(self) -> list[Job]:
        """Return the upkeep that a server runs in the background, each job with its interval in seconds."""
        return [
            Job("expiry", 10 * 60, lambda: remove_expired(self.store)),
            Job("token uses", 30, self.token_uses.flush),
            Job("purges", 10, self.purge_caches),
            Job("notifications", 1, self.notifier.poll),
            Job("mirrors", POLL_SECONDS, self.mirror_sync.poll),
            Job("removed repositories", 10, self.drop_unused_indexes),
            Job("memory", 10, trim_heap),
            Job("ranked indexes", 3, self.index_upkeep.take_turns),
            Job("corpora", 10 * 60, self.compact_corpora),
        ]

    def purge_caches(self) -> None:
        """Take purged text out of this host's caches. It follows the store, so a purge on any host reaches all."""
        with self.store.connect() as connection:
            purges = last_purges(connection)
        for owner_id, number in purges.items() - self._purges.items():
            self.store.contents.clear()
            forget_overlays()
            self.outliner.forget()
            self.decoder.forget()
            self.indexes.drop_user(owner_id, purge=number)
        self._purges = purges

    def drop_unused_indexes(self) -> None:
        """Delete this host's search indexes of repositories that have been removed."""
        indexed = self.indexes.repo_ids()
        with self.store.connect() as connection:
            for repo_id in indexed - {repo.id for repo in all_repos(connection)}:
                self.indexes.drop_repo(repo_id)

    def prepare_search(self, repo: Repo) -> None:
        """Index a repository's default branch. Whatever is in the way, such as a full disk, a search will report."""
        with suppress(Refusal, OSError), mirror_of(self.settings, repo).open() as repository:
            self.indexes.of_repo(repo.id).prepare(repository.resolve())

    def _after_sync(self, repo: Repo) -> None:
        # A server that has not searched it would hold the index for nothing.
        _, of_repos = self.indexes.open_text_indexes()
        if repo.id in of_repos:
            self.prepare_search(repo)

    def compact_corpora(self) -> None:
        """Compact the text indexes that this process has searched. Opening any other would read all of it."""
        of_users, of_repos = self.indexes.open_text_indexes()
        for owner_id, file_index in of_users.items():
            with self.store.reading(Space(owner_id)) as reader:
                file_index.compact(reader)
        if not of_repos:
            return
        with self.store.connect() as connection:
            searched = [repo for repo in all_repos(connection) if repo.id in of_repos]
        for repo in searched:
            with suppress(Refusal), mirror_of(self.settings, repo).open() as repository:
                of_repos[repo.id].compact(repository.resolve())
