"""Has `http.client`, and so `urllib.request`, send through the host. There are no sockets."""

import encodings.idna  # noqa: F401
import http.client
import io
import urllib.request
from typing import Any

from ._wasi_http import exchange


class HostSocket:
    """Collects the bytes of one request, and sends it when its response is asked for."""

    def __init__(self, connection: http.client.HTTPConnection) -> None:
        self._is_https = connection.default_port == http.client.HTTPS_PORT
        host = connection.host.encode("idna").decode()
        self._authority = f"[{host}]" if ":" in host else host
        if connection.port != connection.default_port:
            self._authority += f":{connection.port}"
        self._request = io.BytesIO()

    def sendall(self, data: bytes) -> None:
        self._request.write(data)

    def makefile(self, _mode: str) -> io.BytesIO:
        self._request.seek(0)
        method, path, _ = self._request.readline().decode().split(" ")
        fields = http.client.parse_headers(self._request)
        is_chunked = fields.get("Transfer-Encoding") == "chunked"
        body = _read_chunks(self._request) if is_chunked else self._request.read()
        sent = [(name, value.encode("latin-1")) for name, value in fields.raw_items()]
        status, headers, content = exchange(
            method, self._is_https, self._authority, path, sent, body
        )
        head = [f"HTTP/1.1 {status} {http.client.responses.get(status, '')}".encode()]
        head += [name.encode() + b": " + value for name, value in headers]
        return io.BytesIO(b"\r\n".join([*head, b"Connection: close", b"", content]))

    def settimeout(self, _seconds: float | None) -> None:
        """The host's own timeout applies."""

    def close(self) -> None:
        """There is nothing to release."""


class HTTPSConnection(http.client.HTTPConnection):
    default_port = http.client.HTTPS_PORT

    def __init__(self, host: str, port: int | None = None, *_: Any, **_options: Any) -> None:
        """Options for TLS are ignored, since the host always checks the certificate."""
        super().__init__(host, port)


class HTTPSHandler(urllib.request.AbstractHTTPHandler):
    def __init__(self, debuglevel: int | None = None, *_: Any, **_options: Any) -> None:
        super().__init__(debuglevel or 0)

    def https_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(HTTPSConnection, request)

    https_request = urllib.request.AbstractHTTPHandler.do_request_


def connect(connection: http.client.HTTPConnection) -> None:
    connection.sock = HostSocket(connection)


def route_http_through_host() -> None:
    """This Python has no `ssl` module, and so lacks the classes for HTTPS."""
    vars(http.client)["HTTPSConnection"] = HTTPSConnection
    vars(urllib.request)["HTTPSHandler"] = HTTPSHandler
    type.__setattr__(http.client.HTTPConnection, "connect", connect)


def _read_chunks(stream: io.BytesIO) -> bytes:
    body = bytearray()
    while size := int(stream.readline(), 16):
        body += stream.read(size)
        stream.readline()
    return bytes(body)
