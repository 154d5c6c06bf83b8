"""However either side ends, no process is left. And the two sides must fit."""

import gc
import os
import pty
import select
import signal
import threading

import harness
import pytest
from processes import PATIENCE_SECONDS, processes_in, start_python, wait_until
from scripted import call

SLEEP = "sleep 4321"


def wait_for_sleep(project):
    wait_until(lambda: processes_in(project, SLEEP))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_python_ends_the_program_and_its_command(model, project, how):
    model.says(call("run_command", command=SLEEP))
    python = start_python("harness.Agent().run('Sleep')")
    wait_for_sleep(project)
    os.killpg(python.pid, how)
    errors = python.communicate(timeout=PATIENCE_SECONDS)[1]
    assert errors.endswith("KeyboardInterrupt\n") == (how == signal.SIGINT)
    wait_until(lambda: not processes_in(project))


def test_ctrl_c_stops_the_command_and_the_conversation_goes_on(agent, model, project):
    model.says(call("run_command", command=SLEEP), "Awake.")
    main = threading.get_ident()
    threading.Thread(
        target=lambda: (wait_for_sleep(project), signal.pthread_kill(main, signal.SIGINT))
    ).start()
    with pytest.raises(KeyboardInterrupt):
        agent.run("Sleep")
    wait_until(lambda: not processes_in(project, SLEEP))
    assert agent.run("Wake up").answer == "Awake."


def test_pythons_exit_waits_until_a_background_process_is_gone(model, project):
    model.says(call("start_process", command=SLEEP), "Started.")
    python = start_python("agent = harness.Agent(); print(agent.run('Start'))")
    assert python.communicate(timeout=PATIENCE_SECONDS)[0] == "Started.\n"
    assert "p1" in model.texts("tool")[0]
    assert not processes_in(project, SLEEP) + processes_in(project, " embed")


def test_an_agent_that_is_forgotten_or_was_never_made_leaves_nothing(project):
    harness.Agent()
    harness.create_agent()
    with pytest.raises(ValueError, match="nonsense"):
        harness.Agent(tools=["nonsense"])
    gc.collect()
    assert not processes_in(project)


def test_a_forked_child_neither_keeps_nor_ends_its_parents_program(model, project):
    model.says("Before.", "After.")
    python = start_python("""
import os, sys, time
agent = harness.Agent()
agent.run("One")
if not (child := os.fork()):
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
answer = agent.run("Two")
if not os.fork():
    print(answer, flush=True)
time.sleep(600)
""")
    with python:
        try:
            assert python.stdout.readline() == "After.\n"
            python.kill()
            wait_until(lambda: not processes_in(project, " embed"))
        finally:
            os.killpg(python.pid, signal.SIGKILL)


def test_a_crash_of_the_program_raises_and_loses_nothing(agent, model, project):
    def crash():
        wait_for_sleep(project)
        os.kill(processes_in(project, " embed")[0], signal.SIGKILL)

    model.says(call("run_command", command=SLEEP), "Back.")
    threading.Thread(target=crash).start()
    with pytest.raises(harness.ProgramError, match="killed by signal 9"):
        agent.run("Sleep well")
    wait_until(lambda: not processes_in(project))
    assert agent.run("Again").answer == "Back."
    assert "Sleep well" in model.texts("user")


def test_a_scratch_folder_outlasts_a_crash_but_not_its_agent(model, project):
    with harness.Agent(scratch=True) as agent:
        agent.call_tool("write_file", path="a.txt", content="kept")
        os.kill(processes_in(project, " embed")[0], signal.SIGKILL)
        wait_until(lambda: not agent._connection.is_open)
        assert "kept" in agent.call_tool("read_file", path="a.txt").text
    assert not agent.folder.exists()


def greeting(protocol, version):
    return (
        f"""echo '{{"method":"hello","params":{{"protocol":{protocol},"version":"{version}"}}}}'"""
    )


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('[ "$1" = --version ] && echo harness 0.1.0 || exit 2', "is harness 0.1.0, and does not"),
        (greeting(2, "3.0.0") + "; exec cat", "is harness 3.0.0, with protocol 2"),
        (greeting(1, "0.1.9") + "; exec cat", "is harness 0.1.9, which is older"),
        ("echo Hello; exec cat", "gives no version of harness"),
    ],
)
def test_a_program_that_does_not_fit_is_named(script, message, tmp_path, monkeypatch, project):
    program = tmp_path / "other"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("HARNESS_BINARY", str(program))
    with pytest.raises(harness.VersionMismatchError, match=message) as caught:
        harness.Agent()
    assert f"library is {harness.__version__}" in str(caught.value)
    assert not processes_in(project)


def test_a_missing_program_is_named(monkeypatch):
    monkeypatch.setenv("HARNESS_BINARY", "/missing/harness")
    with pytest.raises(harness.ProgramError, match="/missing/harness"):
        harness.Agent()


def test_the_library_has_the_programs_version():
    python = start_python("import os; os.execl(harness.find_program(), 'harness', '--version')")
    assert python.communicate()[0] == f"harness {harness.__version__}\n"


CHAT = """
import fcntl, struct, termios, harness
fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))

@harness.tool
def secret() -> str:
    "Tell the secret."
    return "swordfish"

def generate(messages, tools):
    last = messages[-1]
    if last.role == "tool":
        return "It-is-" + last.content
    if last.content == "Tell":
        return "", [harness.ToolCall("", "secret")]
    return "+".join(it.content for it in messages if it.role == "user")

agent = harness.Agent(model=generate, tools=[secret])
agent.run("Before")
agent.chat("Tell")
print(agent.run("After"))
"""


def test_the_chat_opens_on_an_agent_with_its_model_tools_and_conversation(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal, its_end = pty.openpty()
    become_its = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0)"
    python = start_python(become_its + CHAT, stdin=its_end)
    screen = b""
    while b"It-is-swordfish" not in screen:
        assert select.select([terminal], [], [], PATIENCE_SECONDS)[0], screen
        screen += os.read(terminal, 1 << 16)
    os.write(terminal, b"/exit\r")
    assert python.communicate(timeout=PATIENCE_SECONDS)[0] == "Before+Tell+After\n"
    assert not processes_in(project)
    os.close(terminal)
    os.close(its_end)


def test_the_chat_says_that_it_needs_a_terminal():
    errors = start_python("harness.Agent().chat()").communicate(timeout=PATIENCE_SECONDS)[1]
    assert "UsageError: a chat needs a terminal" in errors
