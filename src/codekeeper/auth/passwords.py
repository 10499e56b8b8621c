"""This module sets passwords, and checks them no faster than the limits on attempts allow."""

import secrets
import threading
import unicodedata
from datetime import timedelta

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from codekeeper import limits
from codekeeper.auth.sessions import start_session
from codekeeper.auth.tokens import digest
from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.store.database import Store
from codekeeper.store.identity.credentials import (
    add_attempt,
    count_attempts,
    forget_attempts,
    remove_attempt,
    sign_out_everywhere,
)
from codekeeper.store.identity.users import User, find_user, folded_name, password_hash, update_user

_hasher = PasswordHasher()
# Each hash takes 64 MiB.
_hashing = threading.BoundedSemaphore(2)


def set_password(store: Store, user: User, password: str) -> None:
    """Set a password, end the user's sessions and sign-in links, and forget the wrong guesses at the old one."""
    if not limits.MIN_PASSWORD_CHARS <= len(password) <= limits.MAX_PASSWORD_CHARS:
        hint = f"A password has from {limits.MIN_PASSWORD_CHARS} to {limits.MAX_PASSWORD_CHARS} characters."
        raise Refusal("invalid_password", hint)
    with _hashing:
        hashed = _hasher.hash(_as_typed_anywhere(password))
    with store.transaction() as connection:
        update_user(connection, user.id, password_hash=hashed)
        sign_out_everywhere(connection, user.id)
        forget_attempts(connection, _name_digest(user.name))


def sign_in_by_password(store: Store, name: str, password: str, address: str) -> str:
    """Check a name and a password that came from this network address, and return a new session's secret."""
    user, hashed = check_password(store, name, password, address)
    return start_session(store, user, if_password_is=hashed)


def check_password(store: Store, name: str, password: str, address: str) -> tuple[User, str]:
    """Return the user with this name and password, and the password's hash, or refuse.

    An unknown name costs the same time, and gets the same answer, as a wrong password.
    """
    name = unicodedata.normalize("NFC", name.strip()[: limits.NAME_BYTES])
    attempt = _admit(store, _name_digest(name), address)
    with store.connect() as connection:
        user = find_user(connection, name)
        hashed = password_hash(connection, user.id if user else "")
    if not _matches(hashed, password) or user is None or hashed is None or user.disabled_at:
        raise Refusal("wrong_password", "The name or the password is wrong.")
    _withdraw(store, attempt)
    return user, hashed


def _name_digest(name: str) -> str:
    """Return what attempts are counted by, which no other spelling of the name escapes."""
    return digest(folded_name(name))


def _admit(store: Store, name_sha256: str, address: str) -> str:
    """Record an attempt and return its id, or refuse it if there have been too many.

    It is committed before it is counted, so that those made at once on many instances count each other.
    """
    window = timedelta(seconds=limits.PASSWORD_WINDOW_SECONDS)
    with store.transaction() as connection:
        attempt = add_attempt(connection, name_sha256, address, forget_before=now() - window)
    with store.connect() as connection:
        at_name, from_address = count_attempts(connection, name_sha256, address)
    if at_name > limits.PASSWORD_ATTEMPTS_PER_NAME or from_address > limits.PASSWORD_ATTEMPTS_PER_ADDRESS:
        _withdraw(store, attempt)
        hint = f"Too many attempts. Wait {window.seconds // 60} minutes, or use a link from `codekeeper login`."
        raise Refusal("too_many_attempts", hint)
    return attempt


def _withdraw(store: Store, attempt: str) -> None:
    with store.transaction() as connection:
        remove_attempt(connection, attempt)


def _matches(hashed: str | None, password: str) -> bool:
    """Tell whether a password has this hash. Without a hash, take as long to say no."""
    with _hashing:
        if hashed is None:
            _hasher.hash(secrets.token_bytes())
            return False
        try:
            return _hasher.verify(hashed, _as_typed_anywhere(password[: limits.MAX_PASSWORD_CHARS + 1]))
        except VerifyMismatchError:
            return False


def _as_typed_anywhere(password: str) -> bytes:
    """Return a password in one normal form, since keyboards compose accents and vowel points differently."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
