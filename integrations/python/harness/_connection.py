"""One `harness embed` subprocess, and the JSON-RPC messages to and from it.

The program ends when its stdin closes, and takes its own subprocesses with it. That also happens if
this process is killed, so nothing is ever left behind.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import subprocess
import threading
import weakref
from collections.abc import Mapping
from queue import Empty, SimpleQueue
from typing import IO, TYPE_CHECKING, Any, TypeAlias, cast

from ._errors import ProgramError, UsageError
from ._program import check_greeting, find_program

if TYPE_CHECKING:
    from logging import Logger

Json: TypeAlias = dict[str, Any]
Inbox: TypeAlias = "SimpleQueue[Json | BaseException]"
"""Gets the messages for one request, up to its response, or the error that takes their place."""

_MAX_MESSAGE_MIB = 80
_GREETING_TIMEOUT_SECONDS = 30
_CLOSE_TIMEOUT_SECONDS = 15

_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


def logger() -> Logger:
    # This import is slow, and most runs log nothing.
    import logging

    return logging.getLogger("harness")


def encode(value: object) -> bytes:
    """Returns a value as JSON. Paths become strings, and lone surrogates question marks."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=os.fspath)
    return text.encode(errors="replace")


class Connection:
    """A running program. Any thread may use it."""

    def __init__(self, cwd: str, env: Mapping[str, str], *, uses_terminal: bool = False) -> None:
        program = find_program()
        try:
            self._process = subprocess.Popen(
                [program, "embed"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=cwd,
                env=env,
                # Ctrl+C is then for Python alone, which cancels the turn and keeps the agent.
                start_new_session=not uses_terminal,
            )
        except OSError as error:
            raise ProgramError(f"the harness program cannot be started: {error}") from error
        self._input = cast("IO[bytes]", self._process.stdin)
        self._output = cast("IO[bytes]", self._process.stdout)
        self.session: str | None = None
        self.is_open = True
        self._is_inherited = False
        self._ids = itertools.count(1)
        # The program serves requests in order, so whatever it sends belongs to the first of these.
        self._inboxes: dict[int, Inbox] = {}
        self._unclaimed: list[Json] = []
        self._routing = threading.Lock()
        self._writing = threading.RLock()
        _connections.add(self)

        greetings: SimpleQueue[Json | None] = SimpleQueue()
        self._reader = threading.Thread(target=self._read, args=[greetings], daemon=True)
        self._reader.start()
        try:
            check_greeting(program, _first(greetings))
        except BaseException:
            self._process.kill()
            self.close()
            raise

    def request(self, method: str, params: Json, inbox: Inbox) -> int:
        """Sends a request, and returns its id."""
        with self._writing:
            request = next(self._ids)
            line = _line({"id": request, "method": method, "params": params})
            with self._routing:
                if not self.is_open:
                    raise self._ended()
                self._inboxes[request] = inbox
                # A background process may have asked for permission since the last request.
                while self._unclaimed:
                    inbox.put(self._unclaimed.pop(0))
            self._write(line)
        return request

    def send(self, message: Json) -> None:
        """Sends a notification or a response."""
        self._write(_line(message))

    def close(self) -> None:
        """Has the program end its turn and its commands, and waits until it has."""
        if self._is_inherited:
            return
        self.is_open = False
        with self._writing, contextlib.suppress(OSError):
            self._input.close()
        try:
            # The garbage collector may call this on any thread.
            if threading.current_thread() is not self._reader:
                self._reader.join(_CLOSE_TIMEOUT_SECONDS)
            self._process.wait(timeout=1)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self._process.kill()
            self._process.wait()

    def _write(self, line: bytes) -> None:
        with self._writing:
            try:
                self._input.write(line)
                self._input.flush()
            except (OSError, ValueError):
                # The program has ended, which the reader reports.
                pass
            except BaseException:
                # Half a message may have been sent.
                self.close()
                raise

    def _read(self, greetings: SimpleQueue[Json | None]) -> None:
        with self._output:
            try:
                match json.loads(self._output.readline()):
                    case {"method": "hello", "params": dict(greeting)}:
                        greetings.put(greeting)
                        for line in self._output:
                            self._route(json.loads(line))
            except ValueError:
                # The program was killed within a message, or is some other program.
                pass
        greetings.put(None)
        self._process.wait()
        with self._routing:
            self.is_open = False
            while self._inboxes:
                self._inboxes.popitem()[1].put(self._ended())

    def _route(self, message: Json) -> None:
        if message.get("method") == "event":
            self._note(message["params"])
        with self._routing:
            if "method" not in message:
                self._inboxes.pop(message["id"]).put(message)
            elif self._inboxes:
                next(iter(self._inboxes.values())).put(message)
            elif message["method"] != "event":
                self._unclaimed.append(message)

    def _note(self, event: Json) -> None:
        match event["type"]:
            case "session_opened":
                self.session = event["session"]
            case "notice":
                logger().warning("%s", event["message"])
            case "sub_agent" if event["event"]["type"] == "notice":
                self._note(event["event"])

    def _ended(self) -> ProgramError:
        code = self._process.returncode
        if not code:
            return ProgramError("the agent was closed")
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return ProgramError(
            f"the harness program {how}\nThe conversation is stored, and the next call resumes it."
        )

    def _disown(self) -> None:
        """Lets go of the parent's program, whose stdin a forked child would otherwise hold open."""
        self.is_open = False
        self._is_inherited = True
        self._writing = threading.RLock()
        self._routing = threading.Lock()
        if not self._input.closed:
            with open(os.devnull, "wb") as nothing:
                os.dup2(nothing.fileno(), self._input.fileno(), inheritable=False)


def _line(message: Json) -> bytes:
    line = encode({"jsonrpc": "2.0", **message}) + b"\n"
    if len(line) > _MAX_MESSAGE_MIB << 20:
        raise UsageError(f"a message has more than {_MAX_MESSAGE_MIB} MiB\nPut it in a file.")
    return line


def _first(greetings: SimpleQueue[Json | None]) -> Json | None:
    with contextlib.suppress(Empty):
        return greetings.get(timeout=_GREETING_TIMEOUT_SECONDS)
    return None


def _disown_all() -> None:
    for connection in _connections:
        connection._disown()


os.register_at_fork(after_in_child=_disown_all)
