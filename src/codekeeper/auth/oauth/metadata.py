"""What a client says of itself (RFC 7591), in a registration or in a metadata document."""

import re

from pydantic import BaseModel, Field, ValidationError

from codekeeper import limits
from codekeeper.auth.oauth import redirects
from codekeeper.refusal import Refusal
from codekeeper.store.clients import Client
from codekeeper.text.names import as_label

# Left in a name, these would reorder the words around it.
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Metadata(BaseModel):
    """Any other field is ignored, as the protocol asks."""

    client_id: str | None = None
    client_name: str | None = None
    redirect_uris: list[str] = Field(min_length=1, max_length=limits.REDIRECT_URIS)
    token_endpoint_auth_method: str | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None

    def as_client(self, client_id: str, secret_sha256: str | None = None) -> Client:
        name = as_label(" ".join(_DIRECTION_CONTROLS.sub("", self.client_name or "").split()))
        return Client(client_id, name or "Unnamed client", tuple(self.redirect_uris), secret_sha256)


def parse_metadata(data: bytes) -> Metadata:
    try:
        metadata = Metadata.model_validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        field = problem["loc"][0] if problem["loc"] else "The client's metadata"
        raise Refusal("invalid_client_metadata", f"{field}: {problem['msg']}.") from None
    if not all(map(redirects.is_allowed, metadata.redirect_uris)):
        raise Refusal(
            "invalid_redirect_uri",
            "A redirect URI uses https, http on a loopback host, or an app's own scheme. It has no fragment or "
            f"credentials, and at most {limits.OAUTH_URL_CHARS} ASCII characters.",
        )
    return metadata
