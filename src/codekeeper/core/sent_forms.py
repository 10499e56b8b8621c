"""This module sees that a browser's form is acted on once, on whichever instance its copies arrive."""

import hmac
import secrets
from contextlib import suppress

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.store.identity.forms import claim_form, find_reply, keep_reply, release_form

_NONCE_BYTES = 12


class SentForm:
    """This is the store's record of one form that was sent, and of the reply that it got.

    A reply may hold a new token or session, so it is sealed with `secret`, which only the sender can make again.
    """

    def __init__(self, runtime: Runtime, secret: bytes) -> None:
        self._store = runtime.store
        self._key = hmac.new(secret, b"name", "sha256").hexdigest()
        self._cipher = AESGCM(hmac.digest(secret, b"seal", "sha256"))

    def reply(self) -> bytes | None:
        """Return the kept reply. It is None if nobody has claimed the form, and empty while someone acts on it."""
        with self._store.connect() as connection:
            sealed = find_reply(connection, self._key)
        if not sealed:
            return sealed
        return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)

    def claim(self) -> bool:
        """Try to become the one who acts on the form, and tell whether that worked."""
        with self._store.transaction() as connection:
            return claim_form(connection, self._key)

    def settle(self, reply: bytes | None) -> None:
        """Keep the reply for later copies of the form, or with None let the form be sent anew.

        A failure is ignored, since an outage here must not hide what became of the form.
        """
        with suppress(Refusal), self._store.transaction() as connection:
            if reply is None:
                release_form(connection, self._key)
            else:
                nonce = secrets.token_bytes(_NONCE_BYTES)
                keep_reply(connection, self._key, nonce + self._cipher.encrypt(nonce, reply, None))
