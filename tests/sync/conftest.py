import pytest

from codekeeper.transfer.sync import engine, round
from tests.vaults import synced


@pytest.fixture(autouse=True)
def _no_waiting_for_editors(monkeypatch):
    monkeypatch.setattr(round, "SAVE_SECONDS", 0)
    monkeypatch.setattr(engine, "PAUSE_SECONDS", 0.005)


@pytest.fixture
def vault(tmp_path):
    (tmp_path / "vault").mkdir()
    return tmp_path / "vault"


@pytest.fixture
def sync(cli, vault):
    return lambda *options, **more: synced(cli, vault, *options, **more)
