"""What an `Agent` and `Tools` share: their settings, and the program that serves them."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ._concurrency import Scope, calling_scopes, running_loop, without_blocking
from ._connection import Connection, Json, encode
from ._errors import ArgumentError, ToolError, UsageError
from ._exchange import Exchange, finish
from ._permissions import OnPermission, decide
from ._results import ToolResult, from_json
from ._toolset import Toolset, refuse_both

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    from typing_extensions import Self

StrPath: TypeAlias = "str | os.PathLike[str]"

# The command takes these settings, but here they belong to a turn, or to the caller.
_NOT_FOR_AGENTS = ("output", "output_schema")


class Renamed(NamedTuple):
    """A setting's value that the caller gave under another name, which messages then use."""

    name: str
    value: object


class Surroundings(NamedTuple):
    """The current folder and the environment as they were at one moment."""

    cwd: str
    env: dict[str, str]

    @classmethod
    def now(cls) -> Surroundings:
        return cls(os.getcwd(), dict(os.environ))


class Client:
    """Owns one program at a time. If that dies, the next call starts another on its session."""

    def __init__(
        self,
        spec: Json,
        *,
        folder: StrPath | None = None,
        tools: Iterable[object] | None = None,
        extra_tools: Iterable[object] | None = None,
        on_permission: OnPermission | None = None,
        read_only: bool = False,
        scratch: bool = False,
        trust: bool = False,
        offline: bool = False,
        packages: Mapping[str, Mapping[str, object]] | None = None,
        env: Mapping[str, str] | None = None,
        dotenv_folder: StrPath | None = None,
        _surroundings: Surroundings | None = None,
        **settings: object,
    ) -> None:
        if scratch and folder is not None:
            raise UsageError("scratch and folder both choose the project\nLeave out one.")
        # The folder is ours and not the program's, so that it outlasts a restart of that.
        self._scratch = _new_scratch_folder() if scratch else None
        folder = self._scratch.name if self._scratch else folder
        refuse_both(tools, extra_tools)
        self._toolset = (
            Toolset.of(extra_tools or [], "extra_tools") if tools is None else Toolset.of(tools)
        )
        self._spec: Json = spec | {
            "folder": optional_path("folder", folder),
            "extra_tools" if tools is None else "tools": self._toolset.sandboxed,
            "functions": self._toolset.describe_functions(),
            "first_party_packages": self._toolset.packages(),
            "read_only": read_only,
            "trust": trust,
            "offline": offline,
            "package_settings": _checked("packages", packages or {}),
            "own_dotenv_folder": optional_path("dotenv_folder", dotenv_folder),
            "settings": [it for pair in settings.items() if (it := _setting(*pair))],
        }
        self._on_permission = checked_callback("on_permission", on_permission)
        if not all(isinstance(value, str | os.PathLike) for value in (env or {}).values()):
            raise ArgumentError("each value in env must be a text")
        around = _surroundings or Surroundings.now()
        self._surroundings = Surroundings(around.cwd, {**around.env, **(env or {})})
        self._connecting = threading.RLock()
        self._connection: Connection | None = None
        self._is_closed = False
        self._scopes: list[Scope] = []
        # The scopes whose request has no response yet, each with the thread that waits for it.
        self._waiting: dict[Scope, int] = {}
        self._connect()

    @property
    def folder(self) -> Path:
        """The project's folder."""
        return Path(self._opened["folder"])

    @property
    def session(self) -> str | None:
        """The id of the stored session, once there is one."""
        current = self._connection.session if self._connection else None
        return current or self._spec.get("session")

    def cancel(self) -> None:
        """Stops what is running, and what waits to. Any thread or callback may call this."""
        for scope in list(self._scopes):
            scope.cancel()

    def close(self) -> None:
        """Ends the program and its commands. Garbage collection and Python's exit do so too."""
        self._is_closed = True
        self._disconnect()
        if self._scratch:
            self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await without_blocking(lambda _: self.close())

    def _open_params(self) -> Json:
        return {"agent": self._spec, "answers_permissions": self._on_permission is not None}

    def _handlers(self) -> dict[str, Callable[[Json], Any]]:
        on_permission = self._on_permission
        return {"permission": lambda it: decide(on_permission, it)} if on_permission else {}

    def _start_program(self, *, uses_terminal: bool = False) -> Connection:
        if self._is_closed:
            raise UsageError(f"this {type(self).__name__} is closed")
        self._disconnect()
        connection = Connection(
            self._surroundings.cwd, self._surroundings.env, uses_terminal=uses_terminal
        )
        self._connection = connection
        self._finalizer = weakref.finalize(self, connection.close)
        return connection

    def _connect(self) -> Connection:
        with self._connecting:
            if self._connection and self._connection.is_open:
                return self._connection
            connection = self._start_program()
            try:
                opening = Exchange(Scope()).run(connection, "open", self._open_params())
                self._opened: Json = finish(opening)
            except BaseException:
                self._disconnect()
                raise
            return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._spec["session"] = self.session
            self._finalizer()
            self._connection = None

    @contextlib.contextmanager
    def _cancellable(self, scope: Scope) -> Iterator[None]:
        """Has `cancel` reach a scope."""
        outer, scope.client = scope.client, self
        self._scopes.append(scope)
        try:
            yield
        finally:
            self._scopes.remove(scope)
            scope.client = outer

    def _carry_out(
        self, exchange: Exchange, method: str, params: Json, *, uses_terminal: bool = False
    ) -> Generator[Json, None, Any]:
        """Yields the events of a request, and returns its result."""
        self._refuse_deadlock()
        exchange.handlers |= self._handlers()
        self._waiting[exchange.scope] = threading.get_ident()
        try:
            with self._cancellable(exchange.scope):
                # A program in the background cannot use the terminal, so another takes its place.
                program = (
                    self._start_program(uses_terminal=True) if uses_terminal else self._connect()
                )
                return (yield from exchange.run(program, method, params))
        finally:
            del self._waiting[exchange.scope]

    def _refuse_deadlock(self) -> None:
        """Raises if a new request would wait for one that cannot go on until it has returned."""
        loop = running_loop()
        for scope, thread in list(self._waiting.items()):
            is_held_up = thread == threading.get_ident() or scope in calling_scopes()
            if not scope.is_cancelled and (is_held_up or (loop and loop is scope.loop)):
                raise UsageError(
                    "the agent is in the middle of a turn that this call would wait for\n"
                    "Finish, close or cancel that first. In a callback, use another Agent or Tools."
                )

    def _request(self, method: str, params: Json, scope: Scope | None = None) -> Any:
        return finish(self._carry_out(Exchange(scope or Scope()), method, params))

    def _call_tool(
        self, tool: str, arguments: Json, scope: Scope | None = None, *, for_model: bool = False
    ) -> ToolResult:
        arguments = {name: _checked(name, value) for name, value in arguments.items()}
        params = {"tool": tool, "arguments": arguments, "for_model": for_model}
        response = self._request("call", params, scope)
        result = from_json(ToolResult, response)
        if response["is_error"]:
            raise ToolError(result.text)
        return result


def optional_path(argument: str, path: StrPath | None) -> Path | None:
    return None if path is None else absolute_path(argument, path)


def absolute_path(argument: str, path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"{argument} must be a path, and not {path!r:.100}")
    return Path(path).expanduser().absolute()


def absolute_paths(argument: str, paths: StrPath | Iterable[StrPath] | None) -> list[Path]:
    """Reads an argument that is one path, or several."""
    is_several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    listed: Any = paths if is_several else [] if paths is None else [paths]
    return [absolute_path(argument, path) for path in listed]


def checked_callback(argument: str, callback: Any) -> Any:
    if callback is not None and not callable(callback):
        raise ArgumentError(f"{argument} must be a function, and not {callback!r:.100}")
    return callback


def _new_scratch_folder() -> TemporaryDirectory[str]:
    # This import is slow, and seldom needed.
    from tempfile import TemporaryDirectory

    return TemporaryDirectory(prefix="harness-scratch-")


def _setting(key: str, value: object) -> Json | None:
    name, value = (value.name, value.value) if isinstance(value, Renamed) else (key, value)
    if key in _NOT_FOR_AGENTS:
        raise ArgumentError(f"{key} is not an argument of an agent\nPass output_schema to `run`.")
    if value is None:
        return None
    return {"key": key, "value": _checked(name, value), "name": f"the argument {name}"}


def _checked(argument: str, value: object) -> object:
    try:
        encode(value)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"the argument {argument} cannot be written as JSON") from error
    return value
