import pytest

import codekeeper
from codekeeper import Keeper, Refusal


def test_the_public_names():
    assert codekeeper.__all__ == ["Keeper", "Refusal", "create_app"]
    assert all(callable(getattr(codekeeper, name)) for name in codekeeper.__all__)


@pytest.mark.database("sqlite")
def test_a_keeper_answers_as_the_server_does(settings, small):
    with Keeper(settings.home, max_answer_bytes=8_000) as keeper:
        assert keeper.call("save_file", {"file_name": "a"}, code="שורה\n" * 3_000)["ok"]
        refusal = keeper.call("codekeeper_get_file", file_name="a")
        assert refusal == small.call("get_file", file_name="a")
        assert keeper.call(refusal["next"]["tool"], refusal["next"]["arguments"]) == small.send(refusal["next"])
        assert [tool["name"] for tool in keeper.tools()] == list(small.tools)
        with pytest.raises(Refusal, match="unknown_tool"):
            keeper.call("nothing")
    with pytest.raises(Refusal, match="user_not_found"):
        Keeper(settings.home, user="nobody")


@pytest.mark.parametrize("budget", [0, -1, 7_999, 500_001, True, "many", 9_000.5])
def test_a_budget_that_a_client_would_not_honour_is_refused_at_start_up(tmp_path, budget):
    with pytest.raises(Refusal, match="CODEKEEPER_MAX_ANSWER_BYTES"):
        codekeeper.create_app(tmp_path, max_answer_bytes=budget)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("public_url", "my.example"),
        ("public_url", "https://keeper.example/mcp"),
        ("database_url", "mysql://u:hunter2@h/d"),
    ],
)
def test_a_wrong_setting_is_named_without_its_value(tmp_path, monkeypatch, name, value):
    monkeypatch.setenv(f"CODEKEEPER_{name.upper()}", value)
    with pytest.raises(Refusal, match=f"CODEKEEPER_{name.upper()}") as refusal:
        Keeper(tmp_path)
    assert value not in str(refusal.value)
