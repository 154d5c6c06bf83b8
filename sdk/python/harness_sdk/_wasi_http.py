"""Sends one request by `wasi:http`. The host checks its address, adds secrets and speaks TLS."""

from contextlib import suppress
from urllib.error import URLError

from wit_world.imports import outgoing_handler, types

from ._host import Err

Headers = list[tuple[str, bytes]]

# This is the most that WASI takes in one blocking write.
_WRITE_BYTES = 4096
_READ_BYTES = 1 << 20
_NO_HOSTS = "Refused: this package was granted no hosts. It declares them as `hosts`."


def exchange(
    method: str, is_https: bool, authority: str, path: str, headers: Headers, body: bytes
) -> tuple[int, Headers, bytes]:
    """Returns the status, the headers and the whole body. Raises `URLError` if none comes."""
    try:
        request = types.OutgoingRequest(_fields_of(headers))
        request.set_method(types.Method_Other(method))
        request.set_scheme(types.Scheme_Https() if is_https else types.Scheme_Http())
        request.set_authority(authority)
        request.set_path_with_query(path)
        outgoing = request.body()
        pending = outgoing_handler.handle(request, None)
        # A refusal also breaks the write, and the response is the better account of it.
        with suppress(Err):
            _write(outgoing, body)
        with pending.subscribe() as ready:
            ready.block()
        outcome = getattr(pending.get(), "value", None)
        if outcome is None or isinstance(outcome, Err):
            raise outcome or Err(None)
    except Err as error:
        raise URLError(_explain(error.value)) from None
    with outcome.value as response:
        with response.headers() as fields:
            received = fields.entries()
        return response.status(), received, _read(response)


def _fields_of(headers: Headers) -> types.Fields:
    fields = types.Fields()
    for name, value in headers:
        try:
            fields.append(name, value)
        except Err as error:
            # Headers such as Host and Connection are the host's to set.
            if not isinstance(error.value, types.HeaderError_Forbidden):
                raise URLError(f"The header {name} is not valid.") from None
    return fields


def _write(outgoing: types.OutgoingBody, body: bytes) -> None:
    with outgoing.write() as stream:
        for start in range(0, len(body), _WRITE_BYTES):
            stream.blocking_write_and_flush(body[start : start + _WRITE_BYTES])
    types.OutgoingBody.finish(outgoing, None)


def _read(response: types.IncomingResponse) -> bytes:
    """The host has the whole body in memory, so the only error is the end of the stream."""
    content = bytearray()
    with response.consume() as body, body.stream() as stream, suppress(Err):
        while True:
            content += stream.blocking_read(_READ_BYTES)
    return bytes(content)


def _explain(code: object) -> str:
    match code:
        case types.ErrorCode_InternalError(str() as message):
            return message
        case types.ErrorCode_HttpRequestDenied():
            return _NO_HOSTS
        case None:
            return "The request's method or URL is not valid."
        case _:
            return f"The request failed: {type(code).__name__.removeprefix('ErrorCode_')}."
