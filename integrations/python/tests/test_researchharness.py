"""Programs that were written for ResearchHarness."""

import json
import subprocess
import sys
from typing import ClassVar

import harness
import pytest
from harness import Bash, Read, ToolBase, Write, create_agent, run_agent
from processes import processes_in, wait_until
from scripted import Failure, call


def test_the_default_tools_have_its_names_and_work(model, tmp_path):
    model.says(
        call("Write", path="a.txt", content="hello\n"),
        call("Bash", command="tr a-z A-Z <a.txt"),
        call("read_file", path="a.txt"),
        " Done. ",
    )
    assert run_agent("Write", workspace_root=tmp_path / "new/folder") == "Done."
    assert (tmp_path / "new/folder/a.txt").read_text() == "hello\n"
    assert set(model.tools()) == set(harness.AVAILABLE_TOOL_MAP)
    assert len(model.tools()) == 17
    assert "HELLO" in model.texts("tool")[1]
    assert "hello" not in model.texts("tool")[2]
    assert "researchharness" not in (tmp_path / "home/packages/installed.toml").read_text()


class Weather(ToolBase):
    name = "weather"
    description = "Tell the weather."
    parameters: ClassVar = {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    }

    def call(self, params, **kwargs):
        city = self.parse_json_args(params)["city"]
        return {"city": city, "unit": self.cfg.get("unit"), "in": kwargs["workspace_root"].name}


def test_tools_are_classes_instances_and_names(model):
    tools = [Read, Write(), "Glob", Weather({"unit": "C"}), "grep"]
    agent = create_agent(tools=tools)
    model.says(call("weather", city="Oslo"), "Cold.")
    agent.run("Weather?")
    assert agent.tool_names == ["Read", "Write", "Glob", "weather", "grep"]
    assert set(model.tools()) == set(agent.tool_names)
    assert model.texts("tool") == ['{"city": "Oslo", "unit": "C", "in": "project"}']
    schemas = [it["function"] for it in harness.available_tool_schemas(tools)]
    assert [it["name"] for it in schemas] == agent.tool_names
    assert schemas[0]["parameters"] == Read.parameters
    assert set(Read().parameters["properties"]) == {"path", "start_line", "end_line", "max_chars"}


def test_an_extra_tool_is_added_to_the_defaults():
    names = create_agent(extra_tools=["str_replace_editor"]).tool_names
    assert names == [*harness.AVAILABLE_TOOL_MAP, harness.StrReplaceEditor.name]


def test_a_tool_class_is_called_directly_and_can_be_extended(model, project, tmp_path):
    class LoudRead(Read):
        name = "LoudRead"

        def call(self, params, **kwargs):
            return super().call(params, **kwargs).upper()

    Write().call('{"path": "a.txt", "content": "quiet"}', workspace_root=project)
    (tmp_path / "user/secret").write_text("hidden")
    assert "hidden" not in Bash().call({"command": "cat ../user/secret"}, workspace_root=project)
    model.says(call("LoudRead", path="a.txt"), "Read.")
    run_agent("Read", tools=[LoudRead])
    assert "QUIET" in model.texts("tool")[0]


def test_arguments_win_over_the_environment_for_that_agent_only(model, monkeypatch):
    monkeypatch.setenv("TEMPERATURE", "0.9")
    monkeypatch.setenv("TOP_P", "0.8")
    model.always("Hello.")
    own = create_agent(
        model_name="openai/other",
        api_base=model.url,
        api_key="key-of-the-argument",
        temperature=0,
        presence_penalty=1.5,
        omit_generate_params="top_p",
        max_output_tokens=123,
        extra_body={"seed": 7},
        timeout_seconds=10.5,
        max_input_tokens=64000,
        compact_trigger_tokens="48k",
        recent_history_budget_tokens=4096,
        compact_summary_max_tokens=2048,
        max_retries=1,
        max_llm_calls=5,
        max_rounds=4,
        max_runtime_seconds=600,
    )
    usual = create_agent()
    for agent in (own, usual):
        agent.run("Hi")
    keys = ("model", "temperature", "top_p", "presence_penalty", "seed")
    assert [[it.get(key) for key in keys] for it in model.requests] == [
        ["openai/other", 0, None, 1.5, 7],
        ["scripted", 0.9, 0.8, None, None],
    ]
    assert 123 in model.requests[0].values()
    assert model.keys == ["Bearer key-of-the-argument", "Bearer key-of-the-environment"]
    assert (own.max_rounds, usual.max_rounds, usual.model) == (4, 200, "scripted")


def test_its_variables_go_with_an_endpoint_that_is_an_argument(model, monkeypatch):
    monkeypatch.delenv("API_BASE")
    monkeypatch.setenv("MAX_ROUNDS", "9")
    agent = create_agent(api_base=model.url)
    model.says("Hello.")
    agent.run("Hi")
    assert (agent.max_rounds, model.keys) == (9, ["Bearer key-of-the-environment"])


def test_the_dotenv_beside_a_program_is_read_but_not_that_of_a_strangers_folder(
    model, project, tmp_path, monkeypatch
):
    for name in ("API_BASE", "API_KEY", "MODEL_NAME"):
        monkeypatch.delenv(name)
    variables = f"API_BASE={model.url}\r\nAPI_KEY='from-the-file'\r\nexport MODEL_NAME=m\r\n"
    (project / ".env").write_text(variables + "HARNESS_MAX_STEPS=x\nOWN=1", encoding="utf-8-sig")
    model.always("Hello.")

    def run_from(folder, workspace):
        source = f"print(harness.run_agent('Hi', workspace_root={workspace!r}), os.getenv('OWN'))"
        (folder / "main.py").write_text("import harness, os\n" + source)
        return subprocess.run([sys.executable, folder / "main.py"], capture_output=True, text=True)

    assert run_from(project, "work").stdout == "Hello. 1\n"
    assert model.keys == ["Bearer from-the-file"]
    (project / ".env").write_text(variables)
    assert "harness trust" in run_from(tmp_path / "user", ".").stderr
    assert len(model.requests) == 1


def test_each_run_is_a_new_conversation_with_its_own_trace(model, tmp_path):
    agent = create_agent(trace_dir=tmp_path / "traces", tools=[Write])
    model.says("One.", call("Write", path="a", content=""), "Two.")
    agent.run("First")
    agent.run("Second", workspace_root=str(tmp_path / "other"))
    assert "First" not in model.texts("user")
    assert len(list((tmp_path / "traces").glob("trace_*.jsonl"))) == 2
    rows = [json.loads(line) for line in agent.trace_path.read_text().splitlines()]
    assert [it["tool_names"] for it in rows if it["role"] == "tool"] == [["Write"]]
    assert (rows[-1]["text"], rows[-1]["termination"]) == ("Two.", "result")
    state = json.loads(agent.session_state_path.read_text())
    assert state["workspace_root"] == str(tmp_path / "other")


def test_images_are_copied_to_the_workspace_and_named_to_the_model(model, picture, project):
    model.always("A pixel.")
    agent = create_agent()
    agent.run("Look", images=picture)
    agent.run("Look", images=[str(picture), picture])
    copies = sorted(it.name for it in (project / "inputs/images").iterdir())
    assert copies == ["image_000_my_cat.png", "image_000_my_cat_1.png", "image_001_my_cat.png"]
    assert "inputs/images/image_001_my_cat.png" in model.texts("user")[-1]
    assert json.dumps(model.requests[-1]).count("data:image/png") == 2
    with pytest.raises(ValueError, match=r"missing\.png"):
        agent.run("Look", images=[picture, "missing.png"])
    assert len(list((project / "inputs/images").iterdir())) == 3


def test_role_prompts_come_in_its_order(model, tmp_path):
    (tmp_path / "role.md").write_text("Second: café\r\n", encoding="utf-16")
    agent = create_agent(role_prompt="First.", role_prompt_files=tmp_path / "role.md")
    model.says("Hello.")
    agent.run("Hi")
    assert agent.role_prompt == "First.\n\nSecond: café"
    assert model.texts("system")[0].count(agent.role_prompt) == 1


def test_failures_and_limits_are_texts(model, caplog):
    agent = create_agent(max_llm_calls=1)
    model.says(Failure(400, "no such model"), call("Glob", pattern="*"))
    assert agent.run("Hi").startswith("llm api error: ")
    assert agent.run("Hi") == "No result found."
    assert "limit of 1 model call" in caplog.text
    with pytest.raises(ValueError, match="empty"):
        agent.run(" ")


@harness.agent_role(name="writer", role_prompt="You write reports.", function_list=["Write"])
class Writer(harness.MultiTurnReactAgent):
    def should_accept_plaintext_result(self, *, result_text, workspace_root, messages):
        return messages[-1]["content"] == result_text and (workspace_root / "report.md").exists()

    def rejected_plaintext_result_message(self, **_):
        return "Write report.md first."

    def should_accept_terminal_error(self, *, error_text, workspace_root, messages):
        return messages[-1]["role"] == "tool"

    def accepted_terminal_error_result_text(self, **_):
        return "See the report."


def test_a_subclass_adds_a_role_and_decides_when_it_is_done(model, tmp_path):
    llm = harness.default_llm_config()
    llm["generate_cfg"]["temperature"] = 0.25
    writer = Writer(llm=llm)
    write = call("Write", path="report.md", content="All is well.")
    model.says("I will.", write, "Written.", write, Failure(400, "down"))
    assert writer.run("Report") == "Written."
    assert "Write report.md first." in model.texts("user")
    assert "You write reports." in model.texts("system")[0]
    assert (list(model.tools()), model.requests[-1]["temperature"]) == (["Write"], 0.25)
    assert writer.run("Report", tmp_path / "other") == "See the report."


def test_a_subclass_sees_each_call_and_may_be_its_own_model(project):
    class Watched(harness.MultiTurnReactAgent):
        def call_llm_api(self, msgs, max_tries=10, runtime_deadline=None):
            if msgs[-1]["role"] == "tool":
                return {"status": "ok", "finish_reason": "stop", "content": msgs[-1]["content"]}
            function = {"name": "Write", "arguments": '{"path": "a", "content": ""}'}
            return {
                "status": "ok",
                "content": "",
                "tool_calls": [{"id": "1", "function": function}],
            }

        def custom_call_tool(self, tool_name, tool_args, **kwargs):
            return f"{tool_name}: {super().custom_call_tool(tool_name, tool_args, **kwargs)}"

    assert Watched(["Write"], read_only=True).run("Write").startswith("Write: Error")
    assert not list(project.iterdir())
    Watched(["Write"]).run("Write")
    assert (project / "a").exists()


def test_its_agent_opens_a_conversation_of_ours(model, project):
    model.says(call("Write", path="a", content=""), "Done.")
    with create_agent(tools=[Write]).conversation() as agent:
        agent.run("Write")
        assert [it["path"] for it in agent.undo().changed] == ["a"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"modle_name": "x"}, TypeError, "modle_name"),
        ({"max_rounds": 0}, ValueError, "the argument max_rounds is wrong"),
        ({"compact_trigger_tokens": "lots"}, ValueError, "compact_trigger_tokens"),
        ({"extra_body": [1]}, ValueError, "extra_body"),
        ({"omit_generate_params": ["seed"]}, ValueError, "omit_generate_params"),
        ({"api_base": "localhost"}, ValueError, "api_base"),
        ({"tools": ["Reed"]}, ValueError, "Reed"),
        ({"tools": [Read], "extra_tools": ["Bash"]}, ValueError, "extra_tools"),
        ({"tools": [type("Mine", (Weather,), {"name": "Read"})]}, ValueError, "Read conflicts"),
        ({"workspace_root": __file__}, ValueError, "workspace_root"),
        ({"max_rounds": -1, "require_env": False}, ValueError, "max_rounds"),
    ],
)
def test_a_wrong_argument_is_named_as_it_was_given(arguments, error, message):
    with pytest.raises(error, match=message):
        create_agent(**arguments)


def test_a_missing_model_fails_at_once_unless_the_environment_is_not_required(monkeypatch):
    monkeypatch.delenv("API_BASE")
    with pytest.raises(ValueError, match="no model is set"):
        create_agent()
    agent = create_agent(require_env=False)
    with pytest.raises(ValueError, match="no model is set"):
        agent.run("Hi")


def test_an_extended_tool_class_has_its_agents_restrictions(model, project):
    class Logged(Bash):
        name = "Logged"

        def call(self, params, **kwargs):
            return super().call(params)

    model.says(call("Logged", command="touch made; pwd"), "Tried.")
    run_agent("Touch", tools=[Logged], workspace_root="work", read_only=True)
    assert str(project / "work") in model.texts("tool")[0]
    assert not list((project / "work").iterdir())
    wait_until(lambda: not processes_in(project / "work"))


def test_an_agent_keeps_the_surroundings_that_it_was_created_in(model, project, monkeypatch):
    agent = create_agent(tools=[Write])
    monkeypatch.setenv("MODEL_NAME", "second")
    monkeypatch.chdir(project.parent / "user")
    model.says(call("Write", path="a", content=""), "Done.")
    agent.run("Write")
    assert model.requests[0]["model"] == "scripted"
    assert (project / "a").exists()
