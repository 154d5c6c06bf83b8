"""A server that does what no SDK would, in an older revision. Its argument says how it pages."""

import json
import os
import sys
from pathlib import Path

DRAFT_4 = {
    "type": "object",
    "properties": {
        "size": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "required": True},
        "pair": {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]},
    },
}
TOOLS = [
    {"name": "old", "inputSchema": DRAFT_4},
    {"name": "broken", "inputSchema": {"properties": {"a": {"$ref": "#/nowhere"}}}},
    {"name": "bare"},
    {"inputSchema": {}},
]
# After a restart it has another tool.
if Path("restarted").exists():
    TOOLS[2] = {"name": "fresh"}


def page(cursor: str | None) -> dict | None:
    if sys.argv[1] == "one-by-one":
        at = int(cursor or 0)
        tools = TOOLS + [{"name": f"more_{it}"} for it in range(60)]
        return {"tools": [tools[at]], "nextCursor": at + 1 if at + 1 < len(tools) else None}
    if sys.argv[1] == "fails" and cursor:
        return None
    cursors = {"empty": "", "same": "a", "fails": "a", "endless": f"{cursor}a"}
    return {"tools": TOOLS, "nextCursor": cursors.get(sys.argv[1])}


def answer(method: str, params: dict) -> dict | None:
    if method == "initialize":
        about = {"name": "odd", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return page(params.get("cursor"))
    if method != "tools/call":
        return None
    arguments = params["arguments"]
    if arguments.get("die"):
        Path("restarted").touch()
        os._exit(1)
    text = arguments.get("text", json.dumps(arguments))
    return {
        "content": [{"type": "text", "text": text}],
        "structuredContent": arguments.get("data"),
        "isError": arguments.get("fail", False),
    }


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = answer(request["method"], request.get("params") or {})
        body = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
