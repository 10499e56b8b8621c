from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from codekeeper import limits
from codekeeper.auth import sessions
from codekeeper.auth.passwords import check_password, set_password, sign_in_by_password
from codekeeper.refusal import Refusal
from codekeeper.store.admin.schema import open_store

PASSWORD = "caf\u00e9 and more"


def refusal_of(store, name, password, address="127.0.0.1"):
    with pytest.raises(Refusal) as caught:
        sign_in_by_password(store, name, password, address)
    return caught.value


@pytest.mark.database("sqlite")
def test_an_unknown_name_is_refused_like_a_wrong_password(runtime, user):
    set_password(runtime.store, user(), PASSWORD)
    user("passwordless")
    assert len({str(refusal_of(runtime.store, name, "")) for name in ("owner", "nobody\0", "passwordless")}) == 1


def test_a_new_password_ends_sessions_links_and_sign_ins_under_way(runtime, user):
    store = runtime.store
    set_password(store, user(), PASSWORD)
    owner, checked = check_password(store, "owner", "cafe\u0301 and more", "")
    secret = sessions.start_session(store, owner, if_password_is=checked)
    key = sessions.issue_link(store, owner, "").partition("=")[2]
    assert sessions.session_credential(store, secret).name == "web"
    set_password(store, owner, "another password")
    assert sessions.session_credential(store, secret) is None
    with pytest.raises(Refusal, match="invalid_link"):
        sessions.sign_in_by_link(store, key)
    with pytest.raises(Refusal, match="wrong_password"):
        sessions.start_session(store, owner, if_password_is=checked)


def test_guesses_made_at_once_on_two_instances_share_one_throttle(runtime, settings, monkeypatch):
    monkeypatch.setattr(limits, "PASSWORD_ATTEMPTS_PER_NAME", 2)
    with closing(open_store(settings)) as other, ThreadPoolExecutor(6) as threads:
        refusals = list(threads.map(lambda store: refusal_of(store, "owner", "guess"), [runtime.store, other] * 3))
    assert [refusal.code for refusal in refusals].count("too_many_attempts") >= 4


@pytest.mark.database("sqlite")
def test_an_address_is_throttled_until_the_window_passes(runtime, monkeypatch):
    monkeypatch.setattr(limits, "PASSWORD_ATTEMPTS_PER_ADDRESS", 1)
    assert [refusal_of(runtime.store, name, "x").code for name in "ab"] == ["wrong_password", "too_many_attempts"]
    monkeypatch.setattr(limits, "PASSWORD_WINDOW_SECONDS", 0)
    assert refusal_of(runtime.store, "b", "x").code == "wrong_password"


@pytest.mark.database("sqlite")
def test_sessions_and_links_expire(runtime, user, monkeypatch):
    monkeypatch.setattr(limits, "SESSION_SECONDS", 0)
    monkeypatch.setattr(limits, "SIGN_IN_LINK_SECONDS", 0)
    assert sessions.session_credential(runtime.store, sessions.start_session(runtime.store, user())) is None
    with pytest.raises(Refusal, match="invalid_link"):
        sessions.link_user(runtime.store, sessions.issue_link(runtime.store, user(), "").partition("=")[2])
