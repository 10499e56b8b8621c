"""What a browser may do with a response of ours."""

from starlette.responses import Response

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; "
    "frame-ancestors 'none'; form-action 'self'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def secured(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def allow_form_action(response: Response, source: str) -> Response:
    """Let the page's forms end in a redirect to `source`: an origin, or a scheme such as `cursor:`."""
    if not source.isascii() or not source.isprintable() or any(mark in source for mark in " ;,'"):
        raise ValueError("not a Content-Security-Policy source")
    response.headers["Content-Security-Policy"] = f"{_POLICY} {source}"
    return response
