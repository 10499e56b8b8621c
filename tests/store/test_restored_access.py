"""A restore revives no access, unless it is asked to."""

import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import select

from codekeeper.auth.passwords import sign_in_by_password
from codekeeper.core.actors import token_actor
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.store.admin.schema import TABLES
from tests.stores.sample import PASSWORD

SAMPLE = Path(__file__).parents[1] / "stores" / "0007"
EXPECTED = json.loads(gzip.decompress((SAMPLE / "expected.json.gz").read_bytes()))
GRANTING = ("oauth_grants", "oauth_secrets", "sessions", "sign_in_links", "shares", "repo_shares", "notify_targets")


def test_credentials_and_shares_come_back_ended_and_are_listed(cli, settings):
    assert all(EXPECTED["rows"][table] for table in GRANTING)
    listed = cli.ok("backup", "restore", SAMPLE / "backup").decode()
    kinds = {line.split("  ")[0] for line in listed.splitlines()}
    assert {"password", "token", "share", "repository share", "notifications"} <= kinds
    with closing(Runtime(settings)) as runtime:
        assert [token_actor(runtime, secret) for secret in EXPECTED["secrets"]] == [None, None]
        with pytest.raises(Refusal):
            sign_in_by_password(runtime.store, "owner", PASSWORD, "127.0.0.1")
        with runtime.store.connect() as connection:
            assert [table for table in GRANTING if connection.execute(select(TABLES[table])).all()] == []
    cli.ok("check")
