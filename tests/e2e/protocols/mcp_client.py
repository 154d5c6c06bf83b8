"""The official MCP SDK against `harness mcp`. Argument: how it is to agree on a revision."""

import asyncio
import os
import sys
from pathlib import Path

from mcp import Client, MCPError, StdioServerParameters


async def main() -> None:
    server = StdioServerParameters(command=os.environ["PROGRAM"], args=["mcp"], env={**os.environ})
    async with Client(server, mode=sys.argv[1]) as client:
        print(client.protocol_version)

        async def call(tool: str, fails: bool = False, **arguments: object) -> str:
            result = await client.call_tool(tool, arguments)
            assert result.is_error == fails, result
            return result.content[0].text

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert {"read_file", "run_command", "run_task"} <= tools.keys()
        assert not {"spawn_agent", "ask_user", "str_replace_editor"} & tools.keys()
        assert tools["grep"].annotations.read_only_hint
        assert not tools["write_file"].annotations.read_only_hint

        await call("write_file", path="made", content="by MCP")
        assert "by MCP" in await call("run_command", command="cat made")
        picture = await client.call_tool("read_image", {"path": "a.png"})
        assert "image" in [part.type for part in picture.content]
        assert len(await call("run_command", command="seq 100000")) < 40_000

        assert "s3cret" not in await call("read_file", fails=True, path=".env")
        assert "s3cret" not in await call("read_file", fails=True, path="../outside")
        assert "s3cret" not in await call("run_command", command="cat ../outside .env")
        assert "Invalid arguments" in await call("read_file", fails=True, path=3.5)
        try:
            await call("no_such")
            raise AssertionError("an unknown tool was called")
        except MCPError as error:
            assert error.code == -32602

        waiting = asyncio.create_task(call("run_command", command="touch waits; sleep 600"))
        while not Path("waits").exists():
            await asyncio.sleep(0.02)
        waiting.cancel()
        while "running" in await call("process_status"):
            await asyncio.sleep(0.02)

        steps = []

        async def note(progress: float, total: float | None, message: str | None) -> None:
            steps.append(message)

        task = {"task": 'read_file {"path": "made"}'}
        result = await client.call_tool("run_task", task, progress_callback=note)
        assert "by MCP" in result.content[0].text and "read_file" in steps
        session = result.structured_content["session"]
        assert await call("run_task", task="More", session=session) == "You said: More"
        assert "the script says no" in await call("run_task", fails=True, task="fail")


asyncio.run(main())
