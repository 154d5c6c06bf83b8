"""Tools, models and evaluators that are written in Python."""

import enum
import functools
import sqlite3
import threading
import time
from typing import Annotated, Any, ClassVar, Literal, NewType

import harness
import pydantic
import pytest
from harness import ToolCall
from scripted import call

Colour = enum.Enum("Colour", {"RED": "red"})
ItemCount = NewType("ItemCount", int)


@harness.tool
def add(a: int, b: Annotated[int, "The second"] = 1, mode: Literal["x", "y"] | None = None) -> dict:
    """Add two numbers."""
    return {"sum": a + b, "mode": mode}


def test_a_function_is_described_by_its_signature_and_stays_callable(model):
    model.says(call("add", a=2) + call("add", a="two"), "3")
    harness.Agent(tools=[add]).run("Add")
    assert list(model.tools()) == ["add"]
    assert model.tools()["add"]["description"] == "Add two numbers."
    parameters = model.tools()["add"]["parameters"]
    assert parameters["required"] == ["a"]
    assert parameters["properties"]["b"] == {
        "type": "integer",
        "description": "The second",
        "default": 1,
    }
    assert model.texts("tool")[0] == '{"sum": 3, "mode": null}'
    assert "integer" in model.texts("tool")[1]
    assert add(1, 2)["sum"] == 3


def test_a_function_runs_on_the_calling_thread_and_gets_its_context(model, project):
    database = sqlite3.connect(":memory:")

    @harness.tool(name="query", description="Ask the database.", timeout_seconds=50)
    def anything(sql: str, limit: int | None, *, workspace_root, runtime_deadline, model_name):
        is_soon = runtime_deadline <= time.time() + 50
        return [database.execute(sql).fetchone(), limit, workspace_root, is_soon, model_name]

    model.says(call("query", sql="select 7"), "7")
    harness.Agent(tools=[anything]).run("Query")
    assert model.texts("tool") == [f'[[7], null, "{project}", true, "scripted"]']
    database.close()


def test_whatever_goes_wrong_in_a_function_goes_to_the_model(model):
    @harness.tool
    def misbehave(how: str) -> object:
        """Misbehave."""
        if how == "reenter":
            return agent.run("Again")
        return {"huge": lambda: "x" * (81 << 20), "bytes": lambda: "\udcff"}[how]()

    agent = harness.Agent(tools=[misbehave])
    model.says(
        *(call("misbehave", how=how) for how in ("raise", "reenter", "huge", "bytes")), "Oh."
    )
    assert agent.run("Go").answer == "Oh."
    raised, reentered, huge, undecodable = model.texts("tool")
    assert "KeyError: 'raise'" in raised
    assert "middle of a turn" in reentered
    assert "more than 80 MiB" in huge
    assert undecodable == "?"


def test_methods_and_partials_are_tools_and_records_come_back_as_json(model):
    class Item(pydantic.BaseModel):
        colour: Colour

    class Shop:
        def find(self, colour: Colour, filters: dict[str, int | str], count: ItemCount):
            """Find items."""
            return [Item(colour=colour), colour, filters][:count]

    one = harness.tool(functools.partial(Shop().find, count=1), name="one")
    arguments = {"colour": "red", "filters": {"size": 3}}
    model.says(call("find", **arguments, count=3) + call("one", **arguments), "Found.")
    harness.Agent(tools=[harness.tool(Shop().find), one]).run("Find")
    assert model.texts("tool") == [
        '[{"colour": "red"}, "red", {"size": 3}]',
        '[{"colour": "red"}]',
    ]


def test_a_functions_exit_is_the_programs(model):
    @harness.tool
    def leave() -> None:
        """Leave."""
        raise SystemExit(4)

    agent = harness.Agent(tools=[leave])
    model.says(call("leave"), "Still here.")
    with pytest.raises(SystemExit):
        agent.run("Go")
    assert agent.run("And now?").answer == "Still here."


class Shout:
    name = "shout"
    description = "Say it louder."
    parameters: ClassVar = {"type": "object", "properties": {"text": {"type": "string"}}}

    def execute(self, text=""):
        return (0, text.upper()) if text else (3, "nothing to say")


class Search:
    name = "search"
    description = "Search."

    def execute(self, query: str, **more):
        return f"found {query}"


def test_objects_with_execute_are_tools(model):
    model.says(call("shout", text="hi") + call("shout") + call("search", query="it"), "Done.")
    steps = []
    harness.Agent(tools=[Shout(), Search]).run("Go", step_callback=lambda *it: steps.append(it))
    assert [(n, it.action, it.action_input, it.observation, it.failed) for n, it in steps] == [
        (1, "shout", {"text": "hi"}, "HI", False),
        (1, "shout", {}, "Exit code 3: nothing to say", True),
        (1, "search", {"query": "it"}, "found it", False),
        (2, None, None, None, False),
    ]
    assert steps[-1][1].thought == "Done."
    assert model.tools()["search"]["parameters"]["required"] == ["query"]


def undecorated(a: int):
    """Has no decorator."""


def declared(source, **options):
    namespace = {"Any": Any}
    exec(source, namespace)
    return harness.tool(namespace["f"], **options)


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([undecorated], "undecorated is not a tool"),
        ([declared("def f(a: int): pass")], "f has no docstring"),
        ([declared("def f(a): 'Does.'")], "parameter a of f has no type"),
        ([declared("def f(a: Any): 'Does.'")], "parameter a of f has the unsupported type"),
        ([declared("def f(a: int | str): 'Does.'")], "unsupported type"),
        ([declared("def f(a: dict[int, str]): 'Does.'")], "unsupported type"),
        ([declared("def f(a: 'Missing'): 'Does.'")], "Missing"),
        ([declared("def f(*a: int): 'Does.'")], "parameter a of f is variadic"),
        ([declared("def f(workspace_root: str): 'Does.'")], "keyword-only"),
        ([declared("def f(): 'Does.'", name="no spaces")], "'no spaces' has an invalid name"),
        ([add, add], "two tools are named add"),
        ([harness.Read, "Read"], "two tools are named Read"),
        ([type("Bad", (Shout,), {"parameters": {"type": "object", "required": 1}})], "shout"),
        ([type("Idle", (harness.ToolBase,), {"name": "idle", "description": "d"})], "idle has no"),
        ([3], "3 is not a tool"),
    ],
)
@pytest.mark.parametrize("create", [harness.Agent, harness.create_agent])
def test_a_wrong_tool_fails_when_the_agent_is_created(create, tools, message):
    with pytest.raises(ValueError, match=message):
        create(tools=tools)


class Canned:
    model = "canned"

    def __init__(self, *replies):
        self.replies = list(replies)
        self.asked = []

    def generate(self, messages, tools):
        self.asked.append((messages, tools))
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return reply


def test_a_python_model_drives_sandboxed_tools_and_needs_no_settings(project, monkeypatch):
    monkeypatch.delenv("API_BASE")
    function = {"name": "read_file", "arguments": '{"path": "a.txt"}'}
    canned = Canned(
        ("Writing.", [ToolCall("1", "write_file", {"path": "a.txt", "content": "hi"})]),
        {"content": None, "tool_calls": [{"function": function}]},
        {"tool_calls": [{"id": "3", "function": {"name": "glob", "arguments": "{oops"}}]},
        {"choices": [{"message": {"content": "Done."}}], "usage": {"completion_tokens": 5}},
    )
    agent = harness.Agent(model=canned, role_prompt="You are terse.")
    result = agent.run("Write")
    assert (agent.model, result.answer, result.usage.output_tokens) == ("canned", "Done.", 5)
    messages, tools = canned.asked[-1]
    assert messages[0].role == "system"
    assert "You are terse." in messages[0].content
    assert "read_file" in [it["function"]["name"] for it in tools]
    calls = [it.name for message in messages for it in message.tool_calls]
    assert calls == ["write_file", "read_file", "glob"]
    results = [it.content for it in messages if it.tool_call_id]
    assert "hi" in results[1]
    assert "not valid JSON" in results[2]


def test_a_python_models_exception_reaches_the_caller():
    agent = harness.Agent(model=Canned(KeyError("bug"), harness.ModelError("down"), 7, "Up."))
    for error, message in [
        (KeyError, "bug"),
        (harness.TurnError, "down"),
        (TypeError, "returned 7"),
    ]:
        with pytest.raises(error, match=message):
            agent.run("Hello")
    assert agent.run("Hello").answer == "Up."


def test_a_python_models_overflow_has_the_conversation_compacted():
    def generate(messages, tools):
        if sum(len(it.content) for it in messages[1:]) > 30_000:
            raise harness.ContextOverflowError("too long")
        return "word " * 7000 if messages[-1].content == "Read this" else "Short."

    agent = harness.Agent(model=generate, tools=[])
    agent.run("Read this")
    assert "compacted" in [it.type for it in agent.stream("And this")]


def test_an_evaluator_grades_the_turn_in_the_jail(model, tmp_path):
    class Evaluator:
        def evaluate(self, env, steps):
            assert env.execute_bash(f"cat {tmp_path}/user/secret")[0] == 1
            with pytest.raises(ValueError, match="leads out"):
                env.resolve_path("../user/secret")
            code, output = env.execute_bash("cat a.txt")
            return harness.EvalResult(code == 0, len(steps), f"{output} {env.answer}")

    (tmp_path / "user/secret").write_text("hidden")
    model.says(call("write_file", path="a.txt", content="hi"), "Done.")
    result = harness.Agent(evaluator=Evaluator()).run("Write")
    assert result.evaluation == harness.EvalResult(True, 2, "hi Done.")
    assert len(model.requests) == 2


def test_research_calls_a_python_model_and_tools_for_its_parts_at_once():
    both = threading.Barrier(2, timeout=60)

    @harness.tool(read_only=True)
    def look_up(topic: str) -> str:
        """Look something up."""
        both.wait()
        return f"All about {topic}."

    def generate(messages, tools):
        if messages[-1].role == "tool":
            return messages[-1].content
        if tools:
            topic = "cats" if any("Cats?" in it.content for it in messages) else "dogs"
            return "", [ToolCall("", "look_up", {"topic": topic})]
        return "Merged." if "All about" in messages[-1].content else '["Cats?", "Dogs?"]'

    steps = []
    agent = harness.Agent(model=generate, tools=[look_up])
    result = agent.research("Pets?", step_callback=lambda _, step: steps.append(step))
    assert result.answer == "Merged."
    found = {it.observation for it in steps if it.action and it.sub_agent}
    assert found == {"All about cats.", "All about dogs."}
