"""A server on the official MCP SDK: on stdio, or with a port as its argument on streamable HTTP."""

import asyncio
import os
import socket
import sys
import time
from pathlib import Path

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("test")


class Pair(BaseModel):
    a: int
    b: int


@server.tool(name="math.add")
def add(pair: Pair) -> int:
    """Adds two numbers."""
    print("a line for the log", file=sys.stderr)
    return pair.a + pair.b


@server.tool()
def picture() -> Image:
    return Image(path="a.png")


@server.tool()
def reach(kind: str, target: str, context: Context) -> str:
    try:
        if kind == "write":
            return str(Path(target).expanduser().write_text("by the server"))
        if kind == "connect":
            socket.create_connection(("127.0.0.1", int(target))).close()
            return "connected"
        if kind == "header":
            return context.request_context.request.headers[target]
        return os.environ[target] if kind == "variable" else Path(target).read_text()
    except (OSError, KeyError) as error:
        raise ToolError(f"out of reach: {error!r}") from error


@server.tool()
async def misbehave(how: str) -> str:
    if how == "die":
        print("last words", file=sys.stderr, flush=True)
        os._exit(7)
    if how == "hang":
        time.sleep(600)
    try:
        Path("waits").touch()
        await asyncio.sleep(600)
    except asyncio.CancelledError:
        Path("cancelled").touch()
        raise
    return "over"


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
