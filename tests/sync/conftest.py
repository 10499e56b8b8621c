import pytest

from codekeeper.transfer.sync import engine, round


@pytest.fixture(autouse=True)
def _no_waiting_for_editors(monkeypatch):
    monkeypatch.setattr(round, "SAVE_SECONDS", 0)
    monkeypatch.setattr(engine, "PAUSE_SECONDS", 0.005)


@pytest.fixture
def vault(tmp_path):
    (tmp_path / "vault").mkdir()
    return tmp_path / "vault"
