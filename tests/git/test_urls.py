from pathlib import Path

import pytest

from codekeeper.git import checked_url, without_credentials
from codekeeper.refusal import Refusal


@pytest.mark.parametrize(
    "url",
    ["https://host.test/@scope/a.git", "ssh://git@host.test:22/a", "git@host.test:a/b.git", "file:///a", "/a/b:c@d:e"],
)
def test_an_ordinary_url_is_accepted_and_shown_as_it_is(url):
    assert checked_url(url) == without_credentials(url) == url


def test_a_relative_path_becomes_absolute():
    assert checked_url("a/b") == str(Path.cwd() / "a/b")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "-utrue",
        "--upload-pack=true",
        "ext::true",
        "fd::1",
        "ftp://host.test/a",
        "ssh://-oOption/a",
        "ssh://-oOption@host.test/a",
        "host.test:-a",
        "https://host.test/a\nb",
        "https://dana:hunter2%0Ahost=other@host.test/a",
        "https://dana:hunter2/x@host.test/a",
        "https://host.test/a?token=hunter2",
        "ssh://dana:hunter2@host.test/a",
        "dana:hunter2@host.test:a",
    ],
)
def test_a_url_that_git_could_misread_is_refused_without_an_echo(url):
    with pytest.raises(Refusal, match="invalid_url") as refusal:
        checked_url(url)
    assert "hunter2" not in f"{refusal.value} {without_credentials(url)}"


@pytest.mark.parametrize("userinfo", ["token", "dana:pw", "dana:p@s/s#?", "dana:123/x", ":pw"])
def test_credentials_are_removed_even_when_not_encoded(userinfo):
    assert without_credentials(f"https://{userinfo}@host.test:8443/a.git") == "https://host.test:8443/a.git"
