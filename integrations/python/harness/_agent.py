"""An agent: one conversation in one project."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import signal
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, overload

from ._client import Client, StrPath, absolute_paths, checked_callback, optional_path
from ._concurrency import Scope, call_on_loop, in_thread, then, without_blocking
from ._connection import Json
from ._errors import ArgumentError, LimitError, TurnError
from ._evaluation import Environment, Evaluator, EvaluatorFunction
from ._events import Event, Step, StepBuilder
from ._exchange import Exchange, NotStartedError, finish
from ._functions import result_text
from ._models import Message, Model, ModelFunction, PythonModel
from ._permissions import OnPermission
from ._results import Result, Reversal, ToolResult, Value, from_json
from ._tools import Tools
from ._toolset import RESEARCHHARNESS_TOOLS
from ._turn import StepCallback, Turn, TurnOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

OnQuestion: TypeAlias = Callable[[str, list[str]], str | Awaitable[str | None] | None]

# With no limit on a turn's time, a function that asks for its deadline is told this much.
_DEFAULT_DEADLINE_SECONDS = 3 * 3600


class Agent(Client):
    """A conversation with a model that has tools. Each turn goes on from the last.

    `model` is a name or an object of your own. `tools` is the complete set, and `extra_tools` adds
    to the default one. Any key of `config.toml` is a keyword argument too, such as `max_steps=20`.
    What is not given comes from the user's settings. A wrong argument or tool raises `UsageError`.
    """

    def __init__(
        self,
        folder: StrPath | None = None,
        *,
        model: str | Model | ModelFunction | None = None,
        role_prompt: str | None = None,
        role_prompt_files: StrPath | Iterable[StrPath] | None = None,
        tools: Iterable[object] | None = None,
        extra_tools: Iterable[object] | None = None,
        on_permission: OnPermission | None = None,
        on_question: OnQuestion | None = None,
        evaluator: Evaluator | EvaluatorFunction | None = None,
        session: str | None = None,
        trace_dir: StrPath | None = None,
        **options: Any,
    ) -> None:
        if role_prompt is not None and not isinstance(role_prompt, str):
            raise ArgumentError("role_prompt must be a text\nFor a file, use role_prompt_files.")
        self._on_question = checked_callback("on_question", on_question)
        self._evaluate = checked_callback("evaluator", getattr(evaluator, "evaluate", evaluator))
        self._own_model = None if model is None or isinstance(model, str) else PythonModel(model)
        if self._own_model:
            options.setdefault("context_tokens", self._own_model.context_tokens())
        else:
            options.setdefault("model", model)
        self.last_result: Result[Any] | None = None
        """The result of the latest turn, however that ended."""
        self._own_sandbox: Tools | None = None
        self._opening_sandbox = threading.Lock()
        spec = {
            "own_model": self._own_model and self._own_model.name,
            "role_prompts": [role_prompt] if role_prompt else [],
            "role_prompt_files": absolute_paths("role_prompt_files", role_prompt_files),
            "session": session,
            "trace_dir": optional_path("trace_dir", trace_dir),
        }
        super().__init__(
            spec,
            folder=folder,
            tools=tools,
            extra_tools=extra_tools,
            on_permission=on_permission,
            **options,
        )
        self._sandbox_options = options | {
            "scratch": False,
            "extra_tools": RESEARCHHARNESS_TOOLS,
            "on_permission": on_permission,
            "_surroundings": self._surroundings,
        }

    @property
    def model(self) -> str:
        """The model's name."""
        return str(self._opened["model"])

    @overload
    def run(
        self, task: str, *, output_schema: type[Value], **options: Unpack[TurnOptions]
    ) -> Result[Value]: ...
    @overload
    def run(
        self, task: str, *, output_schema: object = None, **options: Unpack[TurnOptions]
    ) -> Result[Any]: ...
    def run(
        self, task: str, *, output_schema: object = None, **options: Unpack[TurnOptions]
    ) -> Result[Any]:
        """Runs a turn. Raises `TurnError` if it fails, and `LimitError` if it stops at a limit.

        With `output_schema`, a type or a JSON Schema, the result's `value` is the answer as that.
        """
        return self._run(Turn.of(task, output_schema, options), Scope())

    @overload
    async def arun(
        self, task: str, *, output_schema: type[Value], **options: Unpack[TurnOptions]
    ) -> Result[Value]: ...
    @overload
    async def arun(
        self, task: str, *, output_schema: object = None, **options: Unpack[TurnOptions]
    ) -> Result[Any]: ...
    async def arun(
        self, task: str, *, output_schema: object = None, **options: Unpack[TurnOptions]
    ) -> Result[Any]:
        """Like `run`. Cancelling the task cancels the turn."""
        turn = Turn.of(task, output_schema, options)
        return await without_blocking(functools.partial(self._run, turn))

    def stream(
        self, task: str, *, output_schema: object = None, **options: Unpack[TurnOptions]
    ) -> Generator[Event, None, Result[Any]]:
        """Like `run`, but yields the events. Closing the generator cancels the turn."""
        turn = Turn.of(task, output_schema, options)
        return self._take_turn(turn, Scope(), yields_events=True)

    async def astream(
        self, task: str, *, output_schema: object = None, **options: Unpack[TurnOptions]
    ) -> AsyncGenerator[Event, None]:
        """Like `stream`."""
        import asyncio

        turn = Turn.of(task, output_schema, options)
        loop = asyncio.get_running_loop()
        scope = Scope(loop)
        events: asyncio.Queue[Event | None] = asyncio.Queue()

        def put(event: Event | None) -> None:
            call_on_loop(loop, lambda: events.put_nowait(event))

        def produce() -> None:
            for event in self._take_turn(turn, scope, yields_events=True):
                put(event)

        producing = in_thread(produce)
        producing.add_done_callback(lambda _: put(None))
        try:
            while event := await events.get():
                yield event
            producing.result()
        finally:
            if not producing.done():
                scope.cancel()

    def research(self, question: str, *, step_callback: StepCallback | None = None) -> Result[None]:
        """Has up to four sub-agents research the parts of a question at once.

        They get the read-only tools. Your own tools and model are called from several threads.
        """
        return self._run(Turn(task=question, research=True, step_callback=step_callback), Scope())

    async def aresearch(
        self, question: str, *, step_callback: StepCallback | None = None
    ) -> Result[None]:
        """Like `research`."""
        turn = Turn(task=question, research=True, step_callback=step_callback)
        return await without_blocking(functools.partial(self._run, turn))

    def undo(self, *, partly: bool = False, git: bool = False) -> Reversal:
        """Takes back the last turn's changes to the project, as `harness undo` does."""
        return from_json(Reversal, self._request("undo", {"partly": partly, "git": git}))

    def redo(self, *, partly: bool = False) -> Reversal:
        """Reverses the last undo."""
        return from_json(Reversal, self._request("redo", {"partly": partly}))

    def call_tool(self, tool: str, /, **arguments: Any) -> ToolResult:
        """Calls one of the agent's tools, unseen by the model. Raises `ToolError` if it fails."""
        return self._call_tool(tool, arguments)

    def messages(self) -> list[Message]:
        """Returns the conversation as the model gets it."""
        return [Message(message) for message in self._request("messages", {})]

    def chat(self, task: str | None = None) -> None:
        """Opens the terminal chat on this conversation, and returns when the user leaves it.

        The chat asks the user itself, and so uses neither `on_permission` nor `on_question`.
        """
        # This comes first, since leaving the block below ends the program and any turn of it.
        self._refuse_deadlock()
        params = {"agent": self._spec, "task": task}
        with self._connecting, _ignoring_ctrl_c():
            try:
                ended = finish(
                    self._carry_out(Exchange(Scope()), "chat", params, uses_terminal=True)
                )
            finally:
                self._disconnect()
            self._spec["session"] = ended["session"]

    def close(self) -> None:
        if self._own_sandbox:
            self._own_sandbox.close()
        super().close()

    def _sandbox(self) -> Tools:
        """Returns tools with this agent's settings, which its functions can call during a turn."""
        with self._opening_sandbox:
            if self._own_sandbox is None:
                self._own_sandbox = Tools(self.folder, **self._sandbox_options)
            return self._own_sandbox

    def _open_params(self) -> Json:
        return super()._open_params() | {"answers_questions": self._on_question is not None}

    def _handlers(self) -> dict[str, Callable[[Json], Any]]:
        start = time.time()

        def call_function(call: Json) -> object:
            seconds = self._opened["max_seconds"] or _DEFAULT_DEADLINE_SECONDS
            result = self._toolset.functions[call["name"]].call(
                call["arguments"],
                workspace_root=self.folder,
                runtime_deadline=start + seconds,
                model_name=self.model,
            )
            return then(result, result_text)

        def ask(it: Json) -> object:
            answer = self._on_question(it["question"], it["options"])
            return then(answer, lambda text: None if text is None else str(text))

        handlers = super()._handlers() | {"function": call_function, "question": ask}
        return handlers | ({"model": self._own_model.reply} if self._own_model else {})

    def _run(self, turn: Turn, scope: Scope) -> Result[Any]:
        result: Result[Any] = finish(self._take_turn(turn, scope, yields_events=False))
        return result

    def _take_turn(
        self, turn: Turn, scope: Scope, *, yields_events: bool
    ) -> Generator[Event, None, Result[Any]]:
        needs_steps = bool(turn.step_callback or self._evaluate)
        params = turn.params() | {"all_events": yields_events or needs_steps}
        result = turn.not_started(self.session)
        builder = StepBuilder()
        steps: list[Step] = []

        def keep(response: Json) -> None:
            nonlocal result
            self.last_result = result = turn.result(response)

        handlers = {"check": turn.objection}
        exchange = Exchange(scope, handlers, parallel=turn.research, on_result=keep)
        events = self._carry_out(exchange, "run", params)
        with contextlib.closing(events), contextlib.suppress(NotStartedError):
            for event in events:
                if needs_steps and (step := builder.add(event)):
                    steps.append(step)
                    if turn.step_callback:
                        scope.call(turn.step_callback, step.iteration, step)
                yield Event(event)

        if self._evaluate and result.status != "cancelled":
            run_command = functools.partial(self._request, "command", scope=scope)
            environment = Environment(self.folder, result.answer, run_command)
            with self._cancellable(scope):
                evaluation = scope.call(self._evaluate, environment, steps)
            self.last_result = result = dataclasses.replace(result, evaluation=evaluation)
        if result.status in ("failed", "limit"):
            raise LimitError(result) if result.status == "limit" else TurnError(result)
        return result


@contextlib.contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Leaves Ctrl+C to the chat. A child would inherit SIG_IGN, so a handler does nothing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
