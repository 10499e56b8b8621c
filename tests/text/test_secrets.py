import pytest

from codekeeper.refusal import Refusal
from codekeeper.text.secrets import SecretPaths


@pytest.mark.parametrize(
    "path",
    [".env", "app/.ENV.local", "tls/Server.PEM", "id_rsa.pub", "Credentials/a.txt", "a/secrets.d/b/c", "a\nb.key"],
)
def test_a_match_on_any_part_hides_the_path(path):
    assert SecretPaths().hides(path)


@pytest.mark.parametrize("path", ["", "env", "a.env.md", "keys/a.py", "a.key.md", "my_secrets.py", "secrets/a.txt"])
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
