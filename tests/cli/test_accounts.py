import pytest

from codekeeper.core.actors import token_actor

pytestmark = pytest.mark.database("sqlite")


def test_a_new_user_has_files_of_their_own(cli):
    cli.put("mine.txt", "x")
    cli.ok("user", "add", "דנה")
    cli.put("hers.txt", "y", "--user", "דנה")
    assert (cli.names(), cli.names("--user", "דנה")) == (["mine.txt"], ["hers.txt"])
    assert [(user["name"], user["admin"]) for user in cli.json("user", "list")] == [("owner", True), ("דנה", False)]
    assert "(user_exists)" in cli.refused("user", "add", "דנה")
    assert "(user_not_found)" in cli.refused("ls", "--user", "nobody")


def test_disabling_a_user_ends_their_tokens(cli, runtime):
    cli.ok("user", "add", "dana")
    secret = cli.ok("token", "create", "--user", "dana").decode().strip()
    assert token_actor(runtime, secret).user.name == "dana"
    cli.ok("user", "disable", "dana")
    assert token_actor(runtime, secret) is None


def test_the_last_admin_cannot_be_disabled(cli):
    assert "(last_admin)" in cli.refused("user", "disable", "owner")
    cli.ok("user", "add", "dana", "--admin")
    cli.ok("user", "disable", "owner")
    assert "(last_admin)" in cli.refused("user", "disable", "dana")


def test_a_token_is_printed_alone_and_works_as_asked_until_revoked(cli, runtime):
    printed = cli.ok("token", "create", "--write", "--max-bytes", 9000, "--expires", 2, "--name", "laptop").decode()
    secret = printed.removesuffix("\n")
    caller = token_actor(runtime, secret)
    assert (caller.via, caller.can_write, caller.budget) == ("laptop", True, 9000)
    (listed,) = cli.json("token", "list")
    assert listed["expires_at"] > listed["created_at"]
    assert secret.encode() not in cli.ok("token", "list") + cli.ok("token", "list", "--json")
    cli.ok("token", "revoke", listed["id"])
    assert token_actor(runtime, secret) is None
    assert b"revoked" in cli.ok("token", "list")
    assert "(token_not_found)" in cli.refused("token", "revoke", listed["id"])


def test_a_token_only_reads_by_default(cli, runtime):
    assert not token_actor(runtime, cli.ok("token", "create").decode().strip()).can_write


@pytest.mark.parametrize("option", [("--max-bytes", 10), ("--expires", 0), ("--expires", "nan"), ("--expires", "inf")])
def test_no_token_is_made_with_an_impossible_limit(cli, option):
    assert "(invalid_" in cli.refused("token", "create", *option)
    assert cli.json("token", "list") == []
