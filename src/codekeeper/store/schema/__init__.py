"""The tables as they are today. `migrations/` builds them, and a test holds the two together."""

from codekeeper.store.schema.account_tables import tokens, users
from codekeeper.store.schema.base import metadata
from codekeeper.store.schema.file_tables import files, imports, versions
from codekeeper.store.schema.hosting_tables import notify_targets, rate_windows, uploads
from codekeeper.store.schema.note_tables import arrivals, boards, collection_items, collections, note_versions, notes
from codekeeper.store.schema.oauth_tables import oauth_clients, oauth_grants, oauth_secrets
from codekeeper.store.schema.record_tables import events, retries, usage
from codekeeper.store.schema.repo_tables import repo_shares, repos
from codekeeper.store.schema.sign_in_tables import password_attempts, sessions, sign_in_links

REVISION = "0006"

__all__ = [
    "REVISION",
    "arrivals",
    "boards",
    "collection_items",
    "collections",
    "events",
    "files",
    "imports",
    "metadata",
    "note_versions",
    "notes",
    "notify_targets",
    "oauth_clients",
    "oauth_grants",
    "oauth_secrets",
    "password_attempts",
    "rate_windows",
    "repo_shares",
    "repos",
    "retries",
    "sessions",
    "sign_in_links",
    "tokens",
    "uploads",
    "usage",
    "users",
    "versions",
]
