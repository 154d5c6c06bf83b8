"""Turns, events, undo, permissions and typed answers."""

import dataclasses
import enum
import json
import logging
import threading
from typing import Literal, TypedDict

import harness
import pydantic
import pytest
from scripted import STALL, Failure, call


def test_a_turn_uses_sandboxed_tools_and_the_next_goes_on_from_it(agent, model, project):
    (project / "a.txt").write_text("forty-two")
    model.says(call("read_file", path="a.txt"), "It is 42.", "Yes.")
    first = agent.run("What is in a.txt?")
    assert (first.status, str(first), first.steps) == ("done", "It is 42.", 2)
    assert first.usage.output_tokens == 14
    assert agent.run("Sure?").session == first.session == agent.session
    assert "forty-two" in model.texts("tool")[0]
    assert [it.content for it in agent.messages() if it.role == "assistant"][-2:] == [
        "It is 42.",
        "Yes.",
    ]


def test_a_stored_session_goes_on_in_another_agent(agent, model):
    model.says("Noted.", "Blue.")
    agent.run("My colour is blue.")
    agent.close()
    with pytest.raises(harness.UsageError, match="is closed"):
        agent.run("Hello?")
    harness.Agent(session=agent.session).run("Which colour?")
    assert "My colour is blue." in model.texts("user")


def test_the_task_is_text_and_neither_a_command_nor_an_attachment(agent, model, project):
    (project / "private.txt").write_text("not for the model")
    model.says("Fine.")
    agent.run("/review @private.txt \udcff")
    assert model.texts("user")[-1] == "/review @private.txt ?"
    assert "not for the model" not in json.dumps(model.requests)


def test_events_stream_and_end_in_the_result(agent, model):
    model.says(call("glob", pattern="*"), "Nothing here.")
    events = list(agent.stream("Look"))
    assert "".join(it.text for it in events if it.type == "text_delta") == "Nothing here."
    assert [it.name for it in events if it.type == "call_finished"] == ["glob"]
    assert events[-1].type == "turn_result"
    assert events[-1]["answer"] == agent.last_result.answer == "Nothing here."


def test_leaving_a_stream_cancels_its_turn(agent, model):
    model.says(STALL, "Here.")
    stream = agent.stream("Wait")
    next(it for it in stream if it.type == "step_started")
    model.is_stalling.wait()
    with pytest.raises(harness.UsageError, match="middle of a turn"):
        agent.run("Too early")
    stream.close()
    assert agent.run("Again").answer == "Here."


def test_a_cancel_frees_the_thread_of_a_stream_that_is_kept(agent, model):
    model.says(STALL, "Here.")
    stream = agent.stream("Wait")
    next(stream)
    model.is_stalling.wait()
    agent.cancel()
    assert agent.run("Again").answer == "Here."
    with pytest.raises(harness.ArgumentError, match="no argument image\n"):
        agent.run("Look", image="a.png")


def test_another_thread_cancels_a_turn(agent, model):
    model.says(STALL, "Here.")
    threading.Thread(target=lambda: (model.is_stalling.wait(), agent.cancel())).start()
    assert agent.run("Wait").status == "cancelled"
    assert agent.run("Again").answer == "Here."


def test_a_failure_and_a_limit_raise_with_their_result(model):
    agent = harness.Agent(max_steps=1)
    model.says(Failure(400, "no such model"), call("glob", pattern="*"), "So far, nothing.")
    with pytest.raises(harness.TurnError, match="no such model"):
        agent.run("One")
    with pytest.raises(harness.LimitError, match="1 step") as caught:
        agent.run("Two")
    assert caught.value.result.limit == {"kind": "steps"}
    assert caught.value.result.answer == "So far, nothing."


def test_undo_takes_back_a_turn_and_what_its_python_functions_wrote(model, project):
    @harness.tool
    def stamp() -> None:
        """Stamp the project."""
        (project / "stamp").write_text("x")

    agent = harness.Agent(extra_tools=[stamp])
    model.says(call("write_file", path="a.txt", content="new") + call("stamp"), "Done.")
    assert agent.run("Write").receipt
    assert sorted(it["path"] for it in agent.undo().changed) == ["a.txt", "stamp"]
    assert not list(project.iterdir())
    agent.redo()
    assert (project / "a.txt").read_text() == "new"


def test_the_permission_callback_sees_each_change_and_decides(model, project):
    seen = []

    def on_permission(request):
        seen.append(request)
        return request.changes[0]["path"] == "yes.txt" or harness.Refusal("Not that one.")

    writes = [call("write_file", path=name, content="hi") for name in ("no.txt", "yes.txt")]
    model.says(*writes, "Done.")
    harness.Agent(mode="ask", on_permission=on_permission).run("Write")
    assert [it.name for it in project.iterdir()] == ["yes.txt"]
    assert seen[0].changes == [{"path": "no.txt", "before": None, "after": "hi"}]
    assert seen[0].asker == {"package": "workspace", "tool": "write_file"}
    assert "Not that one." in json.dumps(model.requests[-1])


@pytest.mark.parametrize("on_permission", [None, lambda _: None, lambda _: "yes", lambda _: 1 / 0])
def test_nothing_but_a_clear_yes_allows(model, project, on_permission):
    model.says(call("write_file", path="a.txt", content="hi"), "Refused.")
    agent = harness.Agent(mode="ask", on_permission=on_permission)
    try:
        outcome = agent.run("Write").answer
    except (harness.UsageError, ZeroDivisionError) as error:
        outcome = str(error)
    assert outcome.startswith(("Refused.", "on_permission returned 'yes'", "division by zero"))
    assert not list(project.iterdir())


def test_the_models_questions_go_to_a_callback(model):
    model.says(call("ask_user", question="Which?", options=["a", "b"]), "Thanks.")
    harness.Agent(on_question=lambda question, options: f"{question} {options[1]}").run("Ask")
    assert "Which? b" in model.texts("tool")[0]


class Severity(enum.Enum):
    LOW = "low"
    HIGH = "high"


class Place(TypedDict):
    file: str
    lines: tuple[int, int]


@dataclasses.dataclass
class Review:
    verdict: Literal["approve", "reject"]
    places: list[Place]
    severity: Severity | None = None


class Order(pydantic.BaseModel):
    severity: Severity
    count: int

    @pydantic.field_validator("count")
    @classmethod
    def is_even(cls, count):
        if count % 2:
            raise ValueError("it must be even")
        return count


def test_an_answer_is_corrected_until_it_is_of_its_type(agent, model):
    right = {"verdict": "reject", "places": [{"file": "a", "lines": [1, 2]}], "severity": "high"}
    model.says('{"verdict": "maybe"}', f"Here:\n```json\n{json.dumps(right)}\n```")
    review = agent.run("Review", output_schema=Review).value
    assert review == Review("reject", [{"file": "a", "lines": (1, 2)}], Severity.HIGH)
    assert "/verdict" in model.texts("user")[-1]


def test_a_pydantic_models_own_validators_hold_too(agent, model):
    model.says(*(json.dumps([{"severity": "low", "count": count}]) for count in (1, 2)))
    assert agent.run("Order", output_schema=list[Order]).value == [Order(severity="low", count=2)]
    assert "it must be even" in model.texts("user")[-1]


def test_a_schema_may_be_json_and_holds_for_one_turn(agent, model):
    model.says("7", "Prose.")
    assert agent.run("Count", output_schema={"type": "integer"}).value == 7
    assert agent.run("Talk").value is None
    with pytest.raises(harness.UsageError, match="schema"):
        agent.run("Count", output_schema={"type": "whole"})


def test_a_check_and_a_command_send_an_answer_back(agent, model):
    model.says(
        "Short.", "Long enough.", call("write_file", path="done", content=""), "Finished it."
    )
    result = agent.run(
        "Go", until="test -f done", check=lambda answer, _: len(answer) > 6 or "Say more."
    )
    assert result.answer == "Finished it."
    assert "Say more." in model.texts("user")


def test_pictures_are_sent_and_not_copied(agent, model, picture, project):
    model.says("A pixel.")
    agent.run("What is it?", images=picture)
    assert "data:image/png;base64," in json.dumps(model.requests[0])
    assert not list(project.iterdir())


@pytest.mark.parametrize("config", ["", "base_url = 'http://127.0.0.1:1/v1'"])
def test_a_key_is_that_of_the_models_provider(model, monkeypatch, tmp_path, config):
    monkeypatch.delenv("API_BASE")
    monkeypatch.setenv("GROQ_API_KEY", "another-account")
    (tmp_path / "home/config.toml").write_text(config)
    model.says("Hello.")
    providers = {"groq": {"base_url": model.url}}
    harness.Agent(model="groq/small", api_key="the-argument", providers=providers).run("Hi")
    assert model.keys == ["Bearer the-argument"]


def test_notices_are_logged(agent, model, caplog):
    model.says("")
    agent.run("Say nothing")
    assert ("harness", logging.WARNING, "The model ended its turn with an empty answer.") in (
        caplog.record_tuples
    )


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"max_step": 3}, TypeError, "max_step is not a setting\nDid you mean max_steps"),
        ({"max_steps": 0}, ValueError, "the argument max_steps is wrong: 0 is less than 1"),
        ({"max_steps": "many"}, ValueError, "the argument max_steps is wrong"),
        ({"temperature": float("nan")}, TypeError, "temperature"),
        ({"read_only": "yes"}, TypeError, "read_only"),
        ({"folder": "missing"}, ValueError, "missing"),
        ({"env": {"A": 1}}, TypeError, "env"),
        ({"folder": 3}, TypeError, "folder must be a path"),
        (
            {"tools": ["read_fil"]},
            ValueError,
            "the argument tools is wrong.*Did you mean read_file",
        ),
        ({"tools": "read_file"}, TypeError, "tools must be a list"),
        ({"tools": [], "extra_tools": ["grep"]}, ValueError, "extra_tools"),
        ({"role_prompt_files": "missing.md"}, ValueError, "missing.md"),
        ({"model": 3}, TypeError, "model is 3"),
        ({"on_permission": True}, TypeError, "on_permission must be a function"),
        ({"session": "nonsense"}, harness.HarnessError, "nonsense"),
        ({"output_schema": {}}, TypeError, "Pass output_schema to `run`"),
        ({"packages": {"web": {"searxng_ur": "x"}}}, ValueError, "searxng_url"),
    ],
)
def test_a_wrong_argument_fails_when_the_agent_is_created(arguments, error, message, tmp_path):
    with pytest.raises(error, match=message):
        harness.Agent(**arguments)
    assert not list(tmp_path.glob("home/sessions/*"))
