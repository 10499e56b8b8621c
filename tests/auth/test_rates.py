from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx2
import pytest

from codekeeper import Keeper, create_app
from codekeeper.auth.rate_limit import RateLimit
from codekeeper.core.access import writing
from codekeeper.core.actors import local_actor
from codekeeper.refusal import Refusal
from codekeeper.store.identity import rates
from tests.agents import over_http
from tests.servers import is_healthy, serving, wait_until

on_sqlite = pytest.mark.database("sqlite")


def admits(limit, user, weight=1):
    try:
        limit.charge(user.id, weight)
    except Refusal as refusal:
        assert refusal.code == "rate_limited"
        return False
    return True


def test_instances_together_admit_exactly_the_limit(runtime, user):
    owner, instances = user(), [RateLimit(runtime.store, 100) for _ in range(3)]
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(lambda limit: admits(limit, owner), instances * 100)) == 100
    assert admits(instances[0], user("dana"))


@on_sqlite
def test_a_small_limit_is_not_stranded_on_instances_that_went_idle(runtime, user):
    assert [admits(RateLimit(runtime.store, 5), user()) for _ in range(6)] == [True] * 5 + [False]


@on_sqlite
def test_most_calls_and_all_refusals_leave_the_store_alone(runtime, user, monkeypatch):
    owner, limit, checkouts = user(), RateLimit(runtime.store, 600), []
    renewed = rates.RateWindows.renewed
    monkeypatch.setattr(
        rates.RateWindows, "renewed", lambda *args, **more: checkouts.append(1) or renewed(*args, **more)
    )
    assert all(admits(limit, owner) for _ in range(600))
    leases = len(checkouts)
    assert not any(admits(limit, owner, weight) for weight in [1, 20] * 100)
    assert len(checkouts) == leases
    assert 0 < leases < 60


@on_sqlite
def test_a_batch_weighs_its_items_and_a_refused_one_costs_nothing(runtime, user):
    limit = RateLimit(runtime.store, 10)
    assert [admits(limit, user(), weight) for weight in (7, 4, 3, 1)] == [True, False, True, False]
    assert [admits(limit, user("dana"), weight) for weight in (20, 1)] == [True, False]


def test_the_next_window_admits_again(runtime, user, monkeypatch):
    monkeypatch.setattr(rates, "WINDOW", timedelta(milliseconds=200))
    owner, limit = user(), RateLimit(runtime.store, 1)
    wait_until(lambda: not admits(limit, owner))
    assert wait_until(lambda: admits(limit, owner))


def test_a_first_read_over_http_does_not_wait_for_a_writer(runtime, url, token, agent):
    agent.save("a.md", "x")
    with over_http(f"{url}/mcp", token()) as remote, writing(local_actor(runtime, via="test")):
        assert remote.text("a.md") == "x"
        assert is_healthy(url)


@on_sqlite
def test_zero_is_no_limit(runtime, user):
    limit = RateLimit(runtime.store, 0)
    assert admits(limit, user(), 20) and admits(limit, user(), 20)


@on_sqlite
def test_tools_and_routes_share_a_limit_that_only_valid_calls_over_http_count_against(settings, token):
    limited = settings.model_copy(update={"rate_limit_per_minute": 4})
    bearer = {"Authorization": f"Bearer {token()}"}
    with serving(create_app(**limited.model_dump())) as url, over_http(f"{url}/mcp", token()) as agent:

        def primer():
            return httpx2.get(f"{url}/api/agent/primer", headers=bearer, trust_env=False, verify=False)

        assert agent.call("list_files", nonsense=1)["error"] == "invalid_arguments"
        agent.save("a.md", "x")
        agent.ok("read_batch", items=[{"kind": "saved", "file_name": "a.md"}] * 2)
        assert primer().status_code == 200

        refused, response = agent.call("save_file", file_name="b.md", code="x"), primer()
        assert (refused["error"], refused["limit_per_minute"]) == ("rate_limited", 4)
        assert 1 <= refused["retry_after_seconds"] <= 60
        assert (response.status_code, response.json()["error"]) == (429, "rate_limited")
        assert int(response.headers["retry-after"]) == response.json()["retry_after_seconds"]
        assert agent.portal.call(agent.client.list_tools).tools
    with Keeper(**limited.model_dump()) as keeper:
        assert keeper.call("list_files")["total"] == 1
