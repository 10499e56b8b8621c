from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.agents import over_http
from tests.servers import wait_until


@pytest.mark.database("postgresql")
def test_a_database_that_is_down_is_said_to_be_and_the_server_recovers(cluster, url, token, agent):
    secret = token()
    agent.save("a.md", "x")
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    bearer = {"Authorization": f"Bearer {secret}"}
    with httpx2.Client(base_url=url, headers=bearer, trust_env=False, verify=False) as http:
        assert http.get("/api/agent/primer").status_code == 200
        cluster.stop()
        try:
            health = http.get("/healthz")
            responses = [
                http.post("/mcp", json=call),
                http.get("/api/agent/primer"),
                http.get("/api/agent/download?file_name=a.md"),
                http.put("/api/agent/upload", content=b"x"),
            ]
            answers = [agent.call("get_file", file_name="a.md"), agent.call("save_file", file_name="b.md", code="x")]
        finally:
            cluster.start()
        assert (health.status_code, health.json()) == (503, {"status": "storage_unavailable"})
        assert {(each.status_code, each.json()["error"]) for each in responses} == {(503, "storage_unavailable")}
        assert [answer["error"] for answer in answers] == ["storage_unavailable"] * 2
        assert http.get("/healthz").json() == {"status": "ok"}
    with over_http(f"{url}/mcp", secret) as remote:
        assert remote.text("a.md") == "x"
        assert remote.save("b.md", "x")["version"] == 1


@pytest.mark.database("postgresql")
def test_a_write_whose_connection_is_lost_midway_is_not_acknowledged(runtime, agent):
    agent.save("a.md", "x")
    waiting = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as pool, runtime.store.transaction() as another_process:
        another_process.exec_driver_sql("SELECT 1 FROM users FOR UPDATE")
        append = pool.submit(agent.call, "append_file", file_name="a.md", content="y")
        with runtime.store.connect() as connection:
            wait_until(lambda: connection.exec_driver_sql(waiting).all())
    assert append.result()["error"] == "storage_unavailable"
    assert agent.text("a.md") == "x"


@pytest.mark.database("postgresql")
def test_a_connection_that_dies_after_its_last_query_fails_nothing(runtime, agent):
    with runtime.store.connect() as doomed, runtime.store.connect() as other:
        pid = doomed.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        doomed.exec_driver_sql("BEGIN")
        assert other.exec_driver_sql(f"SELECT pg_terminate_backend({pid}, 5000)").scalar()
    assert runtime.store.engine.pool.checkedout() == 0
    assert agent.ok("list_files")["files"] == []
