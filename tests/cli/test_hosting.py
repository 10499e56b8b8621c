import socket
from contextlib import closing

import pytest
from sqlalchemy import text

from codekeeper.cli import serving
from codekeeper.clock import now
from codekeeper.core.actors import active_user
from codekeeper.settings import Settings
from codekeeper.store.admin.schema import open_store
from codekeeper.store.identity.credentials import add_link
from codekeeper.store.identity.users import OWNER
from tests.receivers import receiving

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture
def unheard():
    """A port on loopback that is ours, and takes no connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"database_url": "mysql://keeper:s3cret@127.0.0.1/x"}, "CODEKEEPER_DATABASE_URL"),
        ({"database_url": "postgresql://keeper:s3cret@127.0.0.1:{port}/x"}, "Cannot open the store"),
        ({"rate_limit_per_minute": "-1"}, "CODEKEEPER_RATE_LIMIT_PER_MINUTE"),
        ({"log_level": "loud"}, "CODEKEEPER_LOG_LEVEL"),
        ({"posthog_key": "s3cret"}, "CODEKEEPER_POSTHOG_HOST"),
    ],
)
def test_a_wrong_setting_stops_serve_with_one_line(cli, setting, cause, unheard):
    line = cli.refused("serve", "--port", 0, **{name: value.format(port=unheard) for name, value in setting.items()})
    assert cause in line
    assert "s3cret" not in line


def test_a_port_in_use_stops_serve_with_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Address already in use" in cli.refused("serve", "--port", taken.getsockname()[1])


@pytest.mark.parametrize(("address", "warned"), [("0.0.0.0", True), ("127.0.0.1", False)])
def test_serving_beyond_loopback_without_a_public_url_is_explained(runtime, capsys, address, warned):
    serving._announce(runtime, address, 8765)
    printed = capsys.readouterr().out
    assert "http://127.0.0.1:8765/mcp" in printed
    assert ("will get 421" in printed) == warned


def test_instructions_are_set_from_a_file_as_people_save_it(cli, user):
    user("dana")
    cli.ok("instructions", "set", "-", input="ענה בעברית.\r\nBe brief.\r\n".encode("utf-16"))
    assert "0xe9" in cli.refused("instructions", "set", "-", input=b"caf\xe9")
    assert cli.ok("instructions", "show").decode() == "ענה בעברית.\nBe brief.\n"
    assert cli.ok("instructions", "show", "--user", "dana") == b""
    cli.ok("instructions", "set", "-", input=b"")
    assert cli.ok("instructions", "show") == b""


def test_a_target_is_added_tested_and_removed_without_its_url_being_shown(cli, user):
    user("dana")
    with receiving() as hook:
        url = f"json://{hook.address}/s3cret"
        target = cli.ok("notify", "add", "-", input=f"{url}\n").decode().strip()
        cli.ok("notify", "test", target)
        assert hook.messages(1)[0].startswith("This is a test")
        hook.status = 500
        said = {
            "not_delivered": cli.refused("notify", "test", target),
            "target_exists": cli.refused("notify", "add", url),
            "invalid_target": cli.refused("notify", "add", "pigeon://s3cret"),
            "target_not_found": cli.refused("notify", "remove", target, "--user", "dana"),
            target: cli.ok("notify", "list").decode(),
        }
    assert all(expected in line and "s3cret" not in line for expected, line in said.items())
    cli.ok("notify", "remove", target)
    assert target not in cli.ok("notify", "list").decode()


def test_a_backup_restores_into_a_store_that_has_only_been_served(cli, tmp_path):
    backup, new = tmp_path / "גיבוי", tmp_path / "new"
    cli.put("a.md", "text")
    assert b"files: 1" in cli.ok("backup", "create", backup)
    assert "file_exists" in cli.refused("backup", "create", backup)
    assert "No such file or directory" in cli.refused("backup", "create", tmp_path / "missing" / "x")
    cli.ok("backup", "create", backup, "--force")
    with closing(open_store(Settings(home=new))) as store, store.transaction() as connection:
        add_link(connection, active_user(connection, OWNER).id, "hash", now())
    cli.ok("backup", "restore", backup, home=new)
    assert cli.ok("cat", "a.md", home=new) == b"text"
    assert "store_not_empty" in cli.refused("backup", "restore", backup, home=new)


def test_check_names_the_damage_and_exits_with_1(cli, runtime):
    cli.put("a.md", "text")
    assert cli.ok("check") == b"No damage found.\n"
    with runtime.store.transaction() as connection:
        connection.execute(text("UPDATE versions SET frame = x'00'"))
    result = cli.run("check")
    assert (result.exit_code, result.stdout) == (1, "owner: a.md: version 1 does not have its recorded hash and size\n")
