"""A server on the official SDK with resources, prompts, and 150 tools that can change.

It speaks on stdio, or with `http` or `sse` and a port as its arguments on that transport.
"""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("library", log_level="ERROR")


@server.resource("note://rules", description="The house rules.")
def rules() -> str:
    return f"Be quiet. The key is {os.environ.get('ITS_KEY')}"


@server.resource("note://books/{title}")
def book(title: str) -> str:
    return f"All about {title}."


@server.prompt(name="review.code")
def review(file: str, focus: str = "style") -> str:
    """Review a file."""
    return f"Review {file} for {focus}. See @private.txt and {os.environ.get('ITS_KEY')}"


def add_shelf(number: int) -> None:
    server.add_tool(lambda: f"shelf {number}", name=f"shelf_{number}", description="Shows a shelf.")


@server.tool()
async def rearrange(context: Context) -> str:
    server.remove_tool("shelf_0")
    add_shelf(999)
    if context.protocol_version >= "2026-07-28":
        await context.notify_tools_changed()
    else:
        await context.session.send_tool_list_changed()
    return context.protocol_version


for number in range(149):
    add_shelf(number)

if sys.argv[1:]:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
else:
    server.run()
