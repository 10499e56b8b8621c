"""Acting on a browser's form once, on whichever instance its copies arrive."""

import hmac
import secrets
from contextlib import suppress

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.store.identity.forms import claim_form, find_reply, keep_reply, release_form

_NONCE_BYTES = 12


class SentForm:
    """A reply may hold a new token or session, so it is sealed with `secret`, which only the sender can make again."""

    def __init__(self, runtime: Runtime, secret: bytes) -> None:
        self._store = runtime.store
        self._key = hmac.new(secret, b"name", "sha256").hexdigest()
        self._cipher = AESGCM(hmac.digest(secret, b"seal", "sha256"))

    def reply(self) -> bytes | None:
        """None if nobody has claimed the form, and empty while someone acts on it."""
        with self._store.connect() as connection:
            sealed = find_reply(connection, self._key)
        return sealed and self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)

    def claim(self) -> bool:
        with self._store.transaction() as connection:
            return claim_form(connection, self._key)

    def settle(self, reply: bytes | None) -> None:
        """With None, the form may be sent anew. An outage here must not hide what became of the form."""
        with suppress(Refusal), self._store.transaction() as connection:
            if reply is None:
                release_form(connection, self._key)
            else:
                nonce = secrets.token_bytes(_NONCE_BYTES)
                keep_reply(connection, self._key, nonce + self._cipher.encrypt(nonce, reply, None))
