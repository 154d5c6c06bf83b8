"""The sandboxed tools with no model."""

import asyncio

import harness
import pytest
from scripted import call


@pytest.fixture
def tools(monkeypatch):
    monkeypatch.delenv("API_BASE")
    with harness.Tools() as opened:
        yield opened


def test_a_call_gives_the_whole_result_and_a_model_gets_it_truncated(tools):
    result = tools.call("run_command", command="seq 20000; exit 3")
    assert result.failed
    assert "\n10000\n" in result.text
    assert "\n10000\n" not in tools["run_command"](command="seq 20000")


def test_the_sandbox_holds(tools, tmp_path):
    (tmp_path / "user/secret").write_text("hidden")
    with pytest.raises(harness.ToolError, match="outside"):
        tools.call("read_file", path=tmp_path / "user/secret")
    assert tools.call_for_model("read_file", {"path": "../user/secret"}).startswith("Error: ")
    assert "hidden" not in tools.call("run_command", command="cat ../user/secret").text


def test_mistakes_name_their_cause(tools):
    with pytest.raises(ValueError, match="Did you mean read_file"):
        tools.call("read_fil")
    with pytest.raises(harness.ToolError, match="path"):
        tools.call("read_file")
    assert "not a JSON object" in tools.call_for_model("glob", "[]")
    assert "Error" not in tools.call_for_model("glob", '{"pattern": "*"}')
    assert "Did you mean read_file" in tools.call_for_model("read_fil", {})


def test_the_tools_describe_themselves(tools):
    schemas = {it["function"]["name"]: it for it in tools.schemas()}
    assert schemas["grep"]["function"]["parameters"]["required"] == ["pattern"]
    assert "spawn_agent" not in schemas
    assert tools["grep"].read_only
    assert [it.name for it in harness.Tools(tools=["glob"])] == ["glob"]


def test_read_only_holds_and_a_call_can_be_awaited(project):
    (project / "a.txt").write_text("old")
    tools = harness.Tools(read_only=True)
    with pytest.raises(harness.ToolError, match="read-only"):
        asyncio.run(tools.acall("write_file", path="b.txt", content="new"))
    assert "old" in asyncio.run(tools.acall("read_file", path="a.txt")).text


def test_an_agents_tool_is_called_unseen_by_its_model_and_whatever_its_mode(model, project):
    agent = harness.Agent(mode="plan")
    agent.call_tool("write_file", path="mine.txt", content="by hand")
    model.says(call("write_file", path="its.txt", content=""), "I cannot.")
    agent.run("Write")
    assert [it.name for it in project.iterdir()] == ["mine.txt"]
    assert "by hand" not in str(model.requests)
