"""The official ACP SDK against `harness acp`. Arguments: the command of an MCP server."""

import asyncio
import base64
import os
import sys
from pathlib import Path
from typing import Any

import acp
from acp import schema

FOLDER = str(Path.cwd())


class Editor:
    def __init__(self) -> None:
        self.updates: list[Any] = []
        self.requests: list[Any] = []
        self.choice: str | None = None

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self.updates.append(update)

    async def request_permission(self, tool_call: Any, options: list[Any], **_: Any) -> Any:
        self.requests.append(tool_call)
        while self.choice is None:
            await asyncio.sleep(0.02)
        chosen = [option.option_id for option in options if option.kind == self.choice]
        outcome = {"outcome": "selected", "optionId": chosen[0]} if chosen else None
        return schema.RequestPermissionResponse(outcome=outcome or {"outcome": "cancelled"})

    def of(self, kind: str) -> list[Any]:
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind: str = "agent_message_chunk") -> str:
        return "".join(getattr(update.content, "text", "") for update in self.of(kind))


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def start(editor: Editor) -> Any:
    return acp.spawn_agent_process(editor, os.environ["PROGRAM"], "acp", env=os.environ)


async def until(holds: Any) -> None:
    async with asyncio.timeout(120):
        while not holds():
            await asyncio.sleep(0.02)


async def converse(editor: Editor, agent: Any) -> str:
    hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
    assert hello.protocol_version == 1 and hello.agent_capabilities.load_session
    server = schema.McpServerStdio(name="its own", command=sys.argv[1], args=sys.argv[2:], env=[])
    session = (await agent.new_session(cwd=FOLDER, mcp_servers=[server])).session_id
    await until(lambda: editor.of("available_commands_update"))
    commands = editor.of("available_commands_update")[0].available_commands
    assert {"undo", "review"} <= {command.name for command in commands}

    async def prompt(text: str, *more: Any) -> str:
        editor.updates.clear()
        blocks = [text_block(text), *more]
        return (await agent.prompt(session_id=session, prompt=blocks)).stop_reason

    edit = 'edit_file {"path": "paint.txt", "old_str": "white", "new_str": "blue"}'
    assert await prompt(edit) == "end_turn" and "Edited paint.txt" in editor.text()
    (call,), (end,) = editor.of("tool_call"), editor.of("tool_call_update")
    assert (call.kind, call.status, call.title) == ("edit", "in_progress", "edit_file paint.txt")
    assert (end.tool_call_id, end.status) == (call.tool_call_id, "completed")
    diff = end.content[-1]
    assert (diff.path, diff.old_text, diff.new_text) == (f"{FOLDER}/paint.txt", "white\n", "blue\n")
    await prompt("/undo")
    assert Path("paint.txt").read_text() == "white\n" and "restored paint.txt" in editor.text()

    def touch(name: str) -> Any:
        return prompt(f'run_command {{"command": "touch {name}", "network": true}}')

    waiting = asyncio.create_task(touch("unanswered"))
    await until(lambda: editor.requests)
    assert editor.requests[0].tool_call_id == editor.of("tool_call")[0].tool_call_id
    assert "touch unanswered" in editor.requests[0].content[0].content.text
    await agent.cancel(session_id=session)
    editor.choice = "none of them"
    assert await waiting == "cancelled"
    for editor.choice in ["reject_once", "allow_once", "allow_always", "reject_always"]:
        assert await touch(editor.choice) == "end_turn"
    assert len(editor.requests) == 4

    waiting = asyncio.create_task(prompt('glob {"pattern": "*"} stall'))
    await until(lambda: editor.of("tool_call") and editor.of("tool_call")[0].kind == "read")
    await agent.cancel(session_id=session)
    assert await waiting == "cancelled"
    try:
        await prompt("fail")
        raise AssertionError("a failed turn had a stop reason")
    except acp.RequestError as error:
        assert "the script says no" in str(error)

    await prompt('its_own__reach {"kind": "read", "target": "paint.txt"}')
    assert editor.text() == "white\n", editor.updates
    picture = base64.b64encode(Path("a.png").read_bytes()).decode()
    unsaved = schema.TextResourceContents(uri=f"file://{FOLDER}/new%20one#L2", text="unsaved")
    await prompt(
        "/review",
        schema.ResourceContentBlock(
            type="resource_link", name="", uri=f"file://{FOLDER}/paint.txt"
        ),
        schema.EmbeddedResourceContentBlock(type="resource", resource=unsaved),
        schema.ImageContentBlock(type="image", data=picture, mime_type="image/png"),
    )
    assert editor.text().startswith("You said: Look over")
    return session


async def main() -> None:
    editor = Editor()
    async with start(editor) as (agent, _):
        session = await converse(editor, agent)

    editor = Editor()
    async with start(editor) as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        (listed,) = (await agent.list_sessions(cwd=FOLDER)).sessions
        assert (listed.session_id, listed.cwd) == (session, FOLDER)
        await agent.load_session(cwd=FOLDER, session_id=session, mcp_servers=[])
        assert editor.text("user_message_chunk").startswith("edit_file")
        assert editor.of("tool_call_update")[0].content[-1].new_text == "blue\n"
        assert "You said: Look over" in editor.text()
        await agent.prompt(session_id=session, prompt=[text_block("Later")])
        assert editor.text().endswith("You said: Later")


asyncio.run(main())
