import signal
import time

import pytest

from tests.reliability.scribes import Scribes

pytestmark = pytest.mark.slow


def test_a_killed_server_loses_no_acknowledged_write_and_leaves_none_half_made(
    settings, database, serve, cli, chance, times
):
    server, agent = serve(settings)
    scribes = Scribes(agent, chance)
    for _ in range(times(2, 200) if database == "sqlite" else times(1, 50)):
        with scribes.writing(at_least=chance.randint(1, 20)):
            time.sleep(chance.uniform(0, 0.05))
            assert server.kill() == -signal.SIGKILL
        # No other process has the store open, so it is this one that recovers it.
        server.start()
        scribes.settle()
        cli.ok("check")
    scribes.audit()


@pytest.mark.database("postgresql")
def test_a_database_that_stops_under_load_loses_no_acknowledged_write(settings, cluster, serve, cli, chance, times):
    _, agent = serve(settings)
    scribes = Scribes(agent, chance)
    for mode in ["fast", "immediate"] * times(1, 10):
        with scribes.writing(at_least=chance.randint(1, 20)):
            cluster.stop(mode)
        cluster.start()
        scribes.settle()
        cli.ok("check")
    scribes.audit()
