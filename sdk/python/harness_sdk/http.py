"""Web requests. Needs the `hosts` capability.

The host checks the address, adds the package's secrets, and bounds the response's size and time.
"""

import json as _json
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.message import Message
from typing import Any

from ._error import ToolError

# Only these follow a redirect. Any other header may be a credential.
_HARMLESS_HEADERS = {"accept", "accept-language", "range", "user-agent"}
_QUOTED_CHARS = 300


@dataclass
class Response:
    """A whole response. `url` is where it came from, after any redirects."""

    url: str
    status: int
    body: bytes = b""
    headers: Message = field(default_factory=Message)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.body.decode(self.headers.get_content_charset("utf-8"), errors="replace")

    def json(self) -> Any:
        return _json.loads(self.body)

    def raise_for_status(self) -> "Response":
        """Raises `ToolError`, with the start of the body, unless the status is 2xx."""
        if not self.ok:
            raise ToolError(f"{self.url} answered {self.status}: {self.text[:_QUOTED_CHARS]}")
        return self


def request(
    method: str,
    url: str,
    *,
    params: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    data: bytes | None = None,
) -> Response:
    """Follows redirects. Raises `ToolError` if no response comes, but not for a status like 404."""
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ToolError(f"{url} is not an http or https URL.")
    added = urllib.parse.urlencode(params or {}, doseq=True)
    # Spaces and letters beyond ASCII are encoded, and what is encoded already stays so.
    path, query = (urllib.parse.quote(it, safe="!$%&'()*+,/:;=?@[]") for it in parts[2:4])
    url = parts._replace(path=path, query="&".join(filter(None, [query, added]))).geturl()
    if json is not None:
        data = _json.dumps(json).encode()
        headers = {"Content-Type": "application/json", **(headers or {})}
    outgoing = urllib.request.Request(url, data, method=method.upper())
    for name, value in (headers or {}).items():
        if name.lower() in _HARMLESS_HEADERS:
            outgoing.add_header(name, value)
        else:
            outgoing.add_unredirected_header(name, value)
    try:
        answer = urllib.request.urlopen(outgoing)
    except urllib.error.HTTPError as error:
        answer = error
    except urllib.error.URLError as error:
        raise ToolError(str(error.reason)) from None
    with answer:
        return Response(answer.url, answer.status, answer.read(), answer.headers)


def get(url: str, **options: Any) -> Response:
    """Takes the options of `request`."""
    return request("GET", url, **options)


def post(url: str, **options: Any) -> Response:
    """Takes the options of `request`."""
    return request("POST", url, **options)
