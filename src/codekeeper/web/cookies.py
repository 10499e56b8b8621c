"""The web app's cookies. No script can read them, and no other site's form can send them."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from codekeeper import limits


@dataclass(frozen=True)
class Cookie:
    name: str
    max_age: int | None = None

    def read(self, request: Request) -> str:
        return request.cookies.get(self._full_name(request), "")

    def write(self, request: Request, response: Response, value: str) -> None:
        """An empty value removes it."""
        response.set_cookie(
            self._full_name(request),
            value,
            max_age=self.max_age if value else 0,
            secure=_is_https(request),
            httponly=True,
            samesite="lax",
        )

    def _full_name(self, request: Request) -> str:
        # With the prefix, a neighbouring subdomain cannot plant the cookie.
        return f"__Host-{self.name}" if _is_https(request) else self.name


SESSION = Cookie("codekeeper_session", limits.SESSION_SECONDS)
# What the forms of someone who is not signed in are tied to.
VISITOR = Cookie("codekeeper_visitor")
FLASH = Cookie("codekeeper_flash", 60)


def _is_https(request: Request) -> bool:
    return str(request.app.state.runtime.settings.public_url).startswith("https:")
