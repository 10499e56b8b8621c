import pytest

from codekeeper.refusal import Refusal
from codekeeper.text.secrets import SecretPaths, parse_patterns


@pytest.mark.parametrize(
    "path",
    [
        ".env",
        "app/.ENV.local",
        "tls/Server.PEM",
        "id_rsa.pub",
        "Credentials/a.txt",
        "a/secrets.d/b/c",
        "a\nb.key",
        "secrets/a.txt",
    ],
)
def test_a_match_on_any_part_hides_the_path(path):
    assert SecretPaths().hides(path)


@pytest.mark.parametrize("path", ["", "env", "a.env.md", "keys/a.py", "a.key.md", "my_secrets.py"])
def test_a_path_that_only_resembles_a_secret_is_shown(path):
    assert not SecretPaths().hides(path)


def test_own_patterns_replace_the_defaults():
    secrets = SecretPaths(["CAFÉ.*", "סוד*"])
    assert secrets.hides("a/cafe\u0301.txt")
    assert secrets.hides("סודות/a")
    assert not secrets.hides(".env")


def test_no_patterns_hide_nothing():
    assert not SecretPaths([]).hides(".env")


@pytest.mark.parametrize("pattern", ["config/prod.yml", ""])
def test_a_pattern_that_could_never_match_is_refused(pattern):
    with pytest.raises(Refusal, match="invalid_pattern"):
        SecretPaths([pattern])


@pytest.mark.parametrize(
    "typed", ["*.vault *.sqlite", "*.vault, *.sqlite", "*.{vault,sqlite}", "*.{vault, sqlite}", " '*.vault';*.sqlite "]
)
def test_a_list_hides_what_each_item_does_whether_it_is_new_or_stored(typed):
    for secrets in (SecretPaths([typed]), SecretPaths(parse_patterns([typed]))):
        assert list(filter(secrets.hides, ["a.vault", "b/c.sqlite", "a.txt"])) == ["a.vault", "b/c.sqlite"]


@pytest.mark.parametrize("typed", ["Private notes", "Private *", "private notes*"])
def test_a_name_with_a_space_stays_one_pattern(typed):
    assert list(filter(SecretPaths(parse_patterns([typed])).hides, ["Private notes/a", "notes", "Private"])) == [
        "Private notes/a"
    ]


@pytest.mark.parametrize("typed", ["vault *.db", "!a.key", r".*\.db$", "*.{db,vault", ",", "a\tb", "{a,b}" * 40])
def test_a_new_pattern_that_is_unclear_is_refused(typed):
    with pytest.raises(Refusal, match="invalid_pattern"):
        parse_patterns([typed])


def test_an_allowed_path_lets_that_file_alone_through():
    secrets = SecretPaths(allowed=["auth/credentials.py"])
    paths = ["auth/credentials.py", "auth/Credentials.py", "b/auth/credentials.py", "auth/credentials.py/a"]
    assert list(filter(secrets.hides, paths)) == paths[1:]
