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
from string import punctuation
from typing import Any

from ._error import ToolError

# Only these follow a redirect to another origin. Any other header may be a credential.
_HARMLESS_HEADERS = {"accept", "accept-language", "content-type", "range", "user-agent"}
_REDIRECTS = {301, 302, 303, 307, 308}
_MAX_REDIRECTS = 10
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
        """The body in the charset that the server names or, if that is unknown, as UTF-8."""
        try:
            return self.body.decode(self.headers.get_content_charset("utf-8"), errors="replace")
        except LookupError:
            return self.body.decode(errors="replace")

    def json(self) -> Any:
        return _json.loads(self.body)

    def raise_for_status(self) -> "Response":
        """Raises `ToolError`, with the start of the body, unless the status is 2xx."""
        if not self.ok:
            raise ToolError(f"{self.url} answered {self.status}: {self.text[:_QUOTED_CHARS]}")
        return self


class _KeepRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_details: object, **_named: object) -> None:
        """`request` follows them, since urllib would pass every header on to another host."""


def request(
    method: str,
    url: str,
    *,
    params: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    data: bytes | str | Mapping[str, object] | None = None,
    timeout: float | None = None,
) -> Response:
    """Follows redirects. Raises `ToolError` if no response comes, but not for a status like 404.

    A mapping in `data` is sent as a form. In it and in `params`, a value of `None` is left out. In
    the sandbox the host's own time limit applies, and not `timeout`.
    """
    method = method.upper()
    sent = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        data = _json.dumps(json)
        sent.setdefault("content-type", "application/json")
    elif isinstance(data, Mapping):
        data = _encode_form(data)
    body = data.encode() if isinstance(data, str) else data
    url = _with_query(url, _encode_form(params or {}))
    for _ in range(_MAX_REDIRECTS + 1):
        response = _send(urllib.request.Request(url, body, sent, method=method), timeout)
        if response.status not in _REDIRECTS or "location" not in response.headers:
            return response
        # A header's bytes were read as Latin-1.
        location = urllib.parse.quote(response.headers["location"], punctuation, "latin-1")
        onward = _with_query(urllib.parse.urljoin(url, location), "")
        if urllib.parse.urlsplit(onward)[:2] != urllib.parse.urlsplit(url)[:2]:
            sent = {name: value for name, value in sent.items() if name in _HARMLESS_HEADERS}
        is_see_other = response.status == 303 and method != "HEAD"
        if is_see_other or (response.status < 303 and method == "POST"):
            method, body = "GET", None
            sent.pop("content-type", None)
        url = onward
    raise ToolError(f"{url} redirects more than {_MAX_REDIRECTS} times.")


def get(url: str, **options: Any) -> Response:
    """Takes the options of `request`."""
    return request("GET", url, **options)


def post(url: str, **options: Any) -> Response:
    """Takes the options of `request`."""
    return request("POST", url, **options)


def _encode_form(values: Mapping[str, object]) -> str:
    given = {name: value for name, value in values.items() if value is not None}
    return urllib.parse.urlencode(given, doseq=True)


def _with_query(url: str, added: str) -> str:
    """Also encodes spaces and letters beyond ASCII. What is encoded already stays so."""
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ToolError(f"{url} is not an http or https URL.")
    path, query = (urllib.parse.quote(it, safe="!$%&'()*+,/:;=?@[]") for it in parts[2:4])
    return parts._replace(path=path, query="&".join(filter(None, [query, added]))).geturl()


def _send(outgoing: urllib.request.Request, timeout: float | None) -> Response:
    try:
        answer = urllib.request.build_opener(_KeepRedirects).open(outgoing, timeout=timeout)
    except urllib.error.HTTPError as error:
        answer = error
    except urllib.error.URLError as error:
        raise ToolError(str(error.reason)) from None
    with answer:
        return Response(outgoing.full_url, answer.status, answer.read(), answer.headers)
